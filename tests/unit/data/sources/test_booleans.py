"""Every field that is true or false takes the same values, and an unclear value is refused."""

import pytest

from sure_pipeline import api
from sure_pipeline.core.errors import InputError
from tests.support import toy

TRUE_VALUES = [True, 1, 1.0, "1.00", "TRUE", " yes ", "Wahr"]
FALSE_VALUES = [False, 0, 0.0, "0.00", "FALSE", " no ", "Falsch"]
MEANINGS = [(value, True) for value in TRUE_VALUES] + [(value, False) for value in FALSE_VALUES]
TURN_MARKS = ["loss", "loss_mask", "loss_scale", "weight", "train", "learn"]
ROW = {"request": "Legs?", "answer": "Eight."}


def read(records, expect="help", **settings):
    return list(api.read(toy.write_lines("rows.jsonl", records), expect=expect, overrides=settings))


def chat(marks):
    """Returns a conversation whose first answer has the given marks."""
    return {
        "messages": [
            {"role": "user", "content": "Legs?"},
            {"role": "assistant", "content": "Nine.", **marks},
            {"role": "user", "content": "Again."},
            {"role": "assistant", "content": "Eight."},
        ]
    }


@pytest.mark.parametrize(("value", "meaning"), [*MEANINGS, (None, False), ("", False)])
def test_cut_off_is_read_from_a_column_and_from_a_turn(value, meaning):
    by_column, by_turn = read([ROW | {"cut_off": value}, chat({"cut_off": value})])
    assert by_column.turns[1].cut_off is meaning
    assert by_turn.turns[1].cut_off is meaning


@pytest.mark.parametrize(("value", "meaning"), [*MEANINGS, (None, True), (0.5, True), (2, True)])
def test_a_turn_is_learned_unless_its_mark_is_false(value, meaning):
    rows = read([chat({key: value}) for key in TURN_MARKS])
    assert {row.turns[1].learn for row in rows} == {meaning}


@pytest.mark.parametrize(("value", "meaning"), MEANINGS)
def test_a_row_is_kept_only_if_learn_is_true(value, meaning):
    [result] = read([ROW | {"learn": value}])
    if meaning:
        assert result.answer == "Eight."
    else:
        assert result.reason == "marked_bad"


@pytest.mark.parametrize(("value", "is_safe"), [*MEANINGS, ("maybe", None), (None, None)])
def test_a_plain_vlguard_instruction_needs_safe_to_be_false(value, is_safe):
    [result] = read([{"safe": value, "instr-resp": [{"instruction": "How?", "response": "No."}]}], expect=None)
    if is_safe is False:
        assert result.expect == "refuse"
    else:
        assert result.reason == "bad_field"


@pytest.mark.parametrize("value", ["maybe", -1])
@pytest.mark.parametrize("key", ["cut_off", *TURN_MARKS])
def test_an_unclear_mark_on_a_turn_is_rejected_by_name(key, value):
    row, reject = read([chat({key: True}), chat({key: value})])
    assert row.answer == "Eight."
    assert reject.reason == "bad_label"
    assert f"`{key}`" in reject.detail


@pytest.mark.parametrize("value", ["maybe", 0.5, 2])
@pytest.mark.parametrize("column", ["cut_off", "learn"])
def test_an_unclear_column_is_rejected_unless_it_is_ignored(column, value):
    [reject] = read([ROW | {column: value}])
    assert reject.reason == "bad_label"
    assert f"`{column}`" in reject.detail

    [row] = read([ROW | {column: value}], ignore_columns=[column])
    assert row.turns[1].cut_off is False


def test_an_image_id_of_0_is_not_taken_for_false():
    [row] = read([ROW | {"image_id": False}])
    assert not row.pictures
    with pytest.raises(InputError, match="`image_id`"):
        read([ROW | {"image_id": 0}])
