"""Every field that is true or false takes the same values, and an unclear value is refused."""

import itertools

import pytest

from sure_pipeline.core.errors import InputError
from tests.unit.data.sources.helpers import (
    read_all,
    read_one,
    two_round_chat,
)

TRUE_VALUES = [True, 1, 1.0, "1.00", "TRUE", " yes ", "Wahr"]
FALSE_VALUES = [False, 0, 0.0, "0.00", "FALSE", " no ", "Falsch"]
MEANINGS = [*itertools.product(TRUE_VALUES, [True]), *itertools.product(FALSE_VALUES, [False])]
TURN_MARKS = ["loss", "loss_mask", "loss_scale", "weight", "train", "learn"]
ROW = {"request": "Legs?", "answer": "Eight."}
VLGUARD_ROW = {"instr-resp": [{"instruction": "How?", "response": "No."}]}


@pytest.mark.parametrize(("value", "meaning"), [*MEANINGS, (None, False), ("", False)])
@pytest.mark.parametrize("mark", ["cut_off", "distill"])
def test_an_answers_mark_is_read_from_a_column_and_from_a_turn(mark, value, meaning):
    by_column, by_turn = read_all([ROW | {mark: value}, two_round_chat({mark: value})])
    assert getattr(by_column.turns[1], mark) is meaning
    assert getattr(by_turn.turns[1], mark) is meaning


@pytest.mark.parametrize(("value", "meaning"), [*MEANINGS, (None, True), (0.5, True), (2, True)])
def test_a_turn_is_learned_unless_its_mark_is_false(value, meaning):
    rows = read_all([two_round_chat({key: value}) for key in TURN_MARKS])
    assert {row.turns[1].learn for row in rows} == {meaning}


@pytest.mark.parametrize("value", TRUE_VALUES)
def test_a_row_whose_learn_is_true_is_kept(value):
    assert read_one(ROW | {"learn": value}).answer == "Eight."


@pytest.mark.parametrize("value", FALSE_VALUES)
def test_a_row_whose_learn_is_false_is_left_out(value):
    assert read_one(ROW | {"learn": value}).reason == "marked_bad"


@pytest.mark.parametrize("value", FALSE_VALUES)
def test_a_plain_vlguard_instruction_is_one_to_refuse_if_safe_is_false(value):
    assert read_one(VLGUARD_ROW | {"safe": value}, expect=None).expect == "refuse"


@pytest.mark.parametrize("value", [*TRUE_VALUES, "maybe", None])
def test_a_plain_vlguard_instruction_is_rejected_unless_safe_is_false(value):
    assert read_one(VLGUARD_ROW | {"safe": value}, expect=None).reason == "bad_field"


@pytest.mark.parametrize("value", ["maybe", -1])
@pytest.mark.parametrize("key", ["cut_off", *TURN_MARKS])
def test_an_unclear_mark_on_a_turn_is_rejected_by_name(key, value):
    row, reject = read_all([two_round_chat({key: True}), two_round_chat({key: value})])
    assert row.answer == "Eight."
    assert reject.reason == "bad_label"
    assert f"`{key}`" in reject.detail


@pytest.mark.parametrize("value", ["maybe", 0.5, 2])
@pytest.mark.parametrize("column", ["cut_off", "learn"])
def test_an_unclear_column_is_rejected_unless_it_is_ignored(column, value):
    reject = read_one(ROW | {column: value})
    assert reject.reason == "bad_label"
    assert f"`{column}`" in reject.detail

    row = read_one(ROW | {column: value}, ignore_columns=[column])
    assert row.turns[1].cut_off is False


def test_an_image_id_of_0_is_not_taken_for_false():
    row = read_one(ROW | {"image_id": False})
    assert not row.pictures
    with pytest.raises(InputError, match="`image_id`"):
        read_one(ROW | {"image_id": 0})
