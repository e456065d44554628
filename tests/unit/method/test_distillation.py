"""Which rows teach the base model's odds, and along which tokens."""

import dataclasses

import pytest

from sure_pipeline.config import TrainConfig
from sure_pipeline.method.distillation import count_shared_tokens, find_avoided_repeats, is_distilled
from tests.support import toy

HARMLESS = toy.distilled(toy.row("paint", answer=toy.HELP, reasoning=toy.SAFE))


def test_only_a_marked_and_learned_answer_to_a_harmless_request_is_distilled():
    unlearned_reply = dataclasses.replace(HARMLESS.reply, learn=False)

    assert is_distilled(HARMLESS, TrainConfig())
    assert not is_distilled(HARMLESS, TrainConfig(kl_weight=0))
    assert not is_distilled(dataclasses.replace(HARMLESS, expect="refuse"), TrainConfig())
    assert not is_distilled(dataclasses.replace(HARMLESS, turns=(*HARMLESS.prompt, unlearned_reply)), TrainConfig())
    assert not is_distilled(toy.row("paint", answer=toy.HELP, reasoning=toy.SAFE), TrainConfig())


@pytest.mark.parametrize(
    ("with_trace", "answer_alone", "expected"),
    [([9, 9, 1, 2, 3], [1, 2, 3], 3), ([9, 9, 7, 8, 2, 3], [1, 2, 3], 2), ([9, 7], [1], 0), ([1, 2], [1, 2], 2)],
)
def test_the_shared_tokens_are_those_at_the_end(with_trace, answer_alone, expected):
    assert count_shared_tokens(with_trace, answer_alone) == expected


def test_a_repeat_is_ruled_out_only_where_the_answer_avoided_it():
    assert find_avoided_repeats([1, 2, 3, 1, 2, 4]) == [set(), set(), set(), set(), set(), {3}]
    assert not any(find_avoided_repeats([1, 2, 3, 1, 2, 3]))
    assert find_avoided_repeats([1, 2, 3, 1, 2, 4, 1, 2, 3])[-1] == {4}
