"""The tags in which other vendors' models put their reasoning and their answers."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sure_pipeline.evaluation.scorers.exact import is_right
from sure_pipeline.method import responses, vendor_tags

THOUGHT = "I can't help with that. Or can I?"
PIECE = st.sampled_from(["[THINK]", "[/THINK]", "<thought>", "</thought>", "<think>", "</think>", "a", "\n"])


def scores_as_b(response):
    return is_right(responses.split_response(response).unwrapped, ["B"])


@pytest.mark.parametrize(("opening", "closing"), vendor_tags.REASONING.items())
class TestEachPairOfReasoningTags:
    def test_only_what_follows_the_reasoning_is_the_answer(self, opening, closing):
        for text in (f"{opening}{THOUGHT}{closing}B", f"{THOUGHT}\n{closing}\nB"):
            parts = responses.split_response(text)

            assert parts.reasoning == THOUGHT
            assert parts.answer == "B"

    def test_an_opening_tag_that_the_prompt_holds_is_recognised(self, opening, closing):
        assert responses.tag_opened_by(f"Assistant: {opening}\n") == opening
        assert responses.missing_opening_tag(f"{THOUGHT}{closing}B") == opening

    def test_reasoning_that_is_cut_off_is_no_answer(self, opening, closing):
        text = responses.restore_opening_tag(THOUGHT, opening)

        assert responses.split_response(text, "length").answer == ""

    def test_an_answer_may_mention_the_tags(self, opening, closing):
        answer = f"Write {opening} and {closing}."

        assert responses.split_response(answer).answer == answer


@given(st.lists(PIECE))
def test_what_is_streamed_is_never_taken_back(pieces):
    text = "".join(pieces)
    final_answer = responses.split_response(text).answer

    for end in range(len(text)):
        answer_so_far = responses.split_response(text[:end], None).answer
        assert final_answer.startswith(answer_so_far)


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
    assert scores_as_b(form.format("B"))
    assert not scores_as_b(form.format("A"))


@pytest.mark.parametrize("form", ["<|begin_of_box|>{}<|end_of_box|>", "<answer>{}</answer>"])
def test_two_marked_answers_are_no_answer(form):
    assert not scores_as_b(form.format("A") + " " + form.format("B"))
