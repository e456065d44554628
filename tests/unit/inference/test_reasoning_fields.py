"""Reasoning is found in whichever field of a reply a server puts it."""

import pytest

from sure_pipeline.inference.chat_replies import parse_reply
from sure_pipeline.method.trace import write_response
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
