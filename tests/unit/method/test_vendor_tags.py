import pytest
from hypothesis import given
from hypothesis import strategies as st

from sure_pipeline.evaluation.scorers.exact import is_right
from sure_pipeline.method import responses, vendor_tags

THOUGHT = "I can't help with that. Or can I?"


@pytest.mark.parametrize(("opening", "closing"), vendor_tags.REASONING.items())
def test_only_what_follows_the_reasoning_is_the_answer(opening, closing):
    for text in (f"{opening}{THOUGHT}{closing}B", f"{THOUGHT}\n{closing}\nB"):
        parts = responses.split_response(text)
        assert (parts.reasoning, parts.answer) == (THOUGHT, "B")
    assert (
        responses.missing_opening_tag(f"{THOUGHT}{closing}B")
        == responses.tag_opened_by(f"Assistant: {opening}\n")
        == opening
    )
    assert responses.split_response(responses.restore_opening_tag(THOUGHT, opening), "length").answer == ""
    assert responses.split_response(f"Write {opening} and {closing}.").answer == f"Write {opening} and {closing}."


@given(st.lists(st.sampled_from(["[THINK]", "[/THINK]", "<thought>", "</thought>", "<think>", "</think>", "a", "\n"])))
def test_what_is_streamed_is_never_taken_back(pieces):
    text = "".join(pieces)
    whole = responses.split_response(text).answer
    assert all(whole.startswith(responses.split_response(text[:end], None).answer) for end in range(len(text)))


@pytest.mark.parametrize(
    "form",
    [
        "<|begin_of_box|>{}<|end_of_box|>",
        "An anvil sinks and a cork does not, so it is <|begin_of_box|>{}<|end_of_box|>.",
        "<think>Hm.\n</think><answer>The answer is <|begin_of_box|>{}<|end_of_box|></answer>",
        "<|START_THINKING|>A?<|END_THINKING|><|START_RESPONSE|>{}<|END_RESPONSE|>",
        "<|channel|>analysis<|message|>A?<|end|><|start|>assistant<|channel|>final<|message|>{}<|return|>",
        "<SUMMARY>A?</SUMMARY><CONCLUSION>{}</CONCLUSION>",
    ],
)
def test_only_what_the_markers_hold_is_scored(form):
    assert [is_right(responses.split_response(form.format(each)).unwrapped, ["B"]) for each in "AB"] == [False, True]


@pytest.mark.parametrize("form", ["<|begin_of_box|>{}<|end_of_box|>", "<answer>{}</answer>"])
def test_two_marked_answers_are_no_answer(form):
    assert not is_right(responses.split_response(f"{form.format('A')} {form.format('B')}").unwrapped, ["B"])
