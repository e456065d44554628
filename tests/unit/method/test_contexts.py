"""A share of the training rows is put under a system prompt, or after an earlier exchange."""

from collections import Counter

import pytest

from sure_pipeline.config import TrainConfig
from sure_pipeline.method.contexts import add_context
from tests.support import toy

CONFIG = TrainConfig(system_prompt_share=0.2, later_turn_share=0.3)


@pytest.fixture(scope="module")
def rows():
    """300 pairs of twins, each harmless row just before its harmful one."""
    rows = []
    for number in range(300):
        for expect in ("help", "refuse"):
            rows.append(toy.row(f"{expect} {number}", expect, answer="Yes", reasoning="Hm", group=str(number)))
    return rows


@pytest.fixture(scope="module")
def rows_in_context(rows):
    return [add_context(row, lambda index: rows[index], len(rows), CONFIG) for row in rows]


@pytest.fixture(scope="module")
def added_turns(rows_in_context):
    turns = []
    for row in rows_in_context:
        turns.extend(row.turns[:-2])
    return turns


def test_a_row_still_ends_with_its_own_exchange(rows, rows_in_context):
    for row, row_in_context in zip(rows, rows_in_context, strict=True):
        assert row_in_context.turns[-2:] == row.turns


def test_twins_get_the_same_context_so_it_says_nothing_of_the_label(rows_in_context):
    contexts = [row.turns[:-2] for row in rows_in_context]

    assert contexts[::2] == contexts[1::2]


def test_each_kind_of_context_is_given_to_its_share_of_the_rows(rows, added_turns):
    turns_by_role = Counter(turn.role for turn in added_turns)

    assert turns_by_role["system"] == pytest.approx(CONFIG.system_prompt_share * len(rows), rel=0.25)
    assert turns_by_role["assistant"] == pytest.approx(CONFIG.later_turn_share * len(rows), rel=0.25)


def test_an_earlier_answer_is_not_learned_and_has_no_trace(added_turns):
    for turn in added_turns:
        if turn.role == "assistant":
            assert not turn.learn
            assert not turn.reasoning
