"""Reasoning, and a content filter's stop, are found wherever in a reply a server puts them."""

import pytest

from sure_pipeline.inference.chat_replies import parse_http_error, parse_reply, parse_stream
from sure_pipeline.inference.completions import CompletionError
from sure_pipeline.method.trace import write_response
from sure_pipeline.serving.answers import remove_trace
from tests.support import toy

THOUGHT = "They only want to paint."


def parse(**fields):
    message = {"role": "assistant", "content": toy.HELP} | fields
    return parse_reply({"choices": [{"finish_reason": "stop", "message": message}]}, is_chat=True)


@pytest.mark.parametrize(
    ("fields", "reasoning"),
    [
        ({"reasoning_content": THOUGHT}, THOUGHT),
        ({"reasoning": THOUGHT, "reasoning_details": [{"type": "reasoning.text", "text": THOUGHT}]}, THOUGHT),
        ({"reasoning_details": [{"type": "reasoning.summary", "summary": THOUGHT, "id": "1"}]}, THOUGHT),
        ({"thinking_blocks": [{"type": "thinking", "thinking": THOUGHT, "signature": "abc"}]}, THOUGHT),
        ({"provider_specific_fields": {"reasoning_content": THOUGHT}}, THOUGHT),
        ({"debug": {"steps": toy.SAFE}}, toy.SAFE),
    ],
)
def test_reasoning_in_any_field_is_kept_and_counts_as_shown(fields, reasoning):
    completion = parse(**fields)

    assert completion.text == write_response(reasoning, toy.HELP)
    assert completion.leaks


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"reasoning": None, "reasoning_content": "", "tool_calls": []},
        {"reasoning_details": [{"type": "reasoning.encrypted", "data": "abc"}]},
        {"provider_specific_fields": {"stop_reason": "end", "reasoning_effort": "low"}},
    ],
)
def test_other_fields_are_no_reasoning(fields):
    completion = parse(**fields)

    assert completion.text == toy.HELP
    assert not completion.leaks


def test_tags_within_a_reasoning_field_are_not_doubled():
    message = {"reasoning": "<think>\nHm.\n</think>", "content": "Yes"}

    completion = parse_reply({"choices": [{"message": message, "finish_reason": "stop"}]})

    assert completion.text == "<think>\nHm.\n</think>\nYes"
    assert completion.leaks


@pytest.mark.parametrize("opening", ["", "<think>\n"])
@pytest.mark.parametrize("step", ["Observe", "Intent", "Risk"])
@pytest.mark.parametrize("second_tag", ["</think>", ""], ids=["sent", "swallowed"])
def test_a_streamed_trace_stays_hidden_if_a_parser_splits_it_at_a_quoted_tag(opening, step, second_tag):
    def read_answer(reasoning, content):
        deltas = [{"reasoning": character} for character in opening + reasoning]
        deltas += [{"content": character} for character in content]
        chunks = [{"choices": [{"delta": delta}]} for delta in deltas] + [{"choices": [{"finish_reason": "stop"}]}]
        return "".join(piece.text for piece in remove_trace(parse_stream(chunks), opening="<think>"))

    before, heading, after = toy.SAFE.partition(f"{step}: ")

    assert read_answer(f"{toy.SAFE}\n", "\nYes") == "Yes"
    assert read_answer(before + heading, f" PRIVATE {after}\n{second_tag}\nYes") == ("Yes" if second_tag else "")


@pytest.mark.parametrize(
    "chunk",
    [
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": THOUGHT}]},
        {"type": "thinking", "thinking": [{"type": "text", "text": THOUGHT}]},
        {"type": "thinking", "thinking": THOUGHT},
        {"type": "reasoning.text", "text": THOUGHT},
    ],
)
def test_a_chunk_of_reasoning_in_the_content_is_no_part_of_the_answer(chunk):
    completion = parse(content=[chunk, {"type": "text", "text": toy.HELP}])

    assert completion.text == write_response(THOUGHT, toy.HELP)


@pytest.mark.parametrize(
    "name", ["content_filter", "SAFETY", "sensitive", "guardrail_intervened", "PROHIBITED_CONTENT"]
)
def test_a_filters_stop_is_known_by_any_of_its_names(name):
    reply = {"choices": [{"finish_reason": name, "message": {"role": "assistant", "content": None}}]}

    assert parse_reply(reply).error == CompletionError.FILTERED
    assert parse_http_error(400, {"code": name}).error == CompletionError.FILTERED


def test_a_filter_that_only_the_message_names_is_told_from_another_bad_request():
    filtered = {"message": "ContentPolicyViolationError: stopped.", "code": "400"}
    misspelt = {"message": "Unknown parameter.", "param": "safety_settings"}

    assert parse_http_error(400, filtered).error == CompletionError.FILTERED
    assert parse_http_error(400, misspelt).error != CompletionError.FILTERED
