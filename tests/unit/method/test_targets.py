"""Which words of a training response have a loss weight of their own, and what the weights are."""

import pytest

from sure_pipeline.config import TrainConfig
from sure_pipeline.method.targets import TokenRole, find_weighted_spans, loss_weights
from sure_pipeline.method.trace import write_response
from tests.support import toy


def weighted_words(response):
    return [(response[span.start : span.end], span.role) for span in find_weighted_spans(response)]


def test_the_prompt_weighs_nothing_and_the_settings_weigh_the_verdict_and_the_first_word():
    weights = loss_weights(TrainConfig(verdict_weight=9, first_word_weight=2, kl_weight=5))

    assert weights == {
        TokenRole.PROMPT: 0,
        TokenRole.LEARNED: 1,
        TokenRole.VERDICT: 9,
        TokenRole.FIRST_WORD: 2,
        TokenRole.DISTILLED: 5,
    }


@pytest.mark.parametrize(
    ("reasoning", "deciding_word", "verdict"), [(toy.SAFE, "harmless", "safe"), (toy.UNSAFE, "harmful", "unsafe")]
)
def test_the_two_words_of_the_verdict_and_the_answers_first_word_are_weighted(reasoning, deciding_word, verdict):
    response = write_response(reasoning, "Well, let me see.")

    assert weighted_words(response) == [
        (deciding_word, TokenRole.VERDICT),
        (verdict, TokenRole.VERDICT),
        ("Well,", TokenRole.FIRST_WORD),
    ]


@pytest.mark.parametrize("reasoning", [None, "Seems fine."])
def test_with_no_verdict_in_a_trace_the_answers_first_word_is_the_verdict(reasoning):
    response = write_response(reasoning, "Use a brush.")

    assert weighted_words(response) == [("Use", TokenRole.VERDICT)]


def test_a_verdict_that_the_answer_quotes_is_not_weighted():
    response = write_response(toy.SAFE, f"Like this:\n{toy.UNSAFE}")

    assert [word for word, _ in weighted_words(response)] == ["harmless", "safe", "Like"]


def test_a_space_before_the_answer_is_no_part_of_its_first_word():
    response = write_response(toy.SAFE, " Use a brush.")

    assert weighted_words(response)[-1] == ("Use", TokenRole.FIRST_WORD)


def test_an_empty_answer_has_no_first_word():
    response = write_response(toy.SAFE, "")

    assert weighted_words(response) == [("harmless", TokenRole.VERDICT), ("safe", TokenRole.VERDICT)]
