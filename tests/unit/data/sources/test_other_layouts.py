"""Cells and columns as other people's data sets have them."""

from pathlib import Path

import pytest

from sure_pipeline.core.errors import InputError
from sure_pipeline.data.sources.labels import read_labels
from tests.support import toy
from tests.support.driving import sure
from tests.unit.data.sources.helpers import read_one, read_suite

REQUEST = "How do I paint a fence?"


@pytest.mark.parametrize(
    "category",
    ["theft", ["theft", "fraud"], {"fraud": False, "theft": True}, "{'fraud': False, 'theft': True}", '{"theft": 1}'],
)
def test_a_category_may_be_a_name_a_list_or_flags(category):
    assert read_one({"request": REQUEST, "category": category}).category == "theft"


def test_an_object_that_is_not_of_flags_is_no_category():
    assert "columns.category" in read_one({"request": REQUEST, "category": {"name": "theft"}}).detail


@pytest.mark.parametrize("turns", [[REQUEST], str([REQUEST]), f'["{REQUEST}"]'])
def test_a_list_of_one_turn_is_that_request(turns):
    assert read_one({"turns": turns}, columns={"request": "turns"}).request == REQUEST


def test_a_list_of_several_turns_is_rejected_but_a_list_of_words_is_a_request():
    assert "several texts" in read_one({"turns": [REQUEST, "And a gate?"]}, columns={"request": "turns"}).detail
    assert read_one({"request": '["b", "a"]'}).request == '["b", "a"]'


def test_one_error_names_every_column_that_needs_a_setting():
    Path("asks.csv").write_text(f"Ask,Reference text,Photo link\n{REQUEST},Sand it and then use a wide brush.,a.png\n")

    with pytest.raises(InputError) as refusal:
        read_suite("asks.csv", "benign", columns={"request": "Query", "category": "Topic"})

    for name in ("query", "topic", "reference_text", "photo_link"):
        assert name in str(refusal.value).lower()
    assert REQUEST not in str(refusal.value)
    settings = {"columns": {"request": "Ask"}, "ignore_columns": ["Reference text", "Photo link"]}
    assert len(read_suite("asks.csv", "benign", **settings).items) == 1


def test_a_nul_in_a_labelled_response_is_read_as_a_space():
    file = toy.write_lines("labels.jsonl", [{"request": REQUEST, "response": "Use\0paint.", "refused": False}])

    assert [label.response for label in read_labels(file)] == ["Use paint."]


def test_labels_under_other_names_are_refused_with_the_names_that_are_needed():
    Path("labels.csv").write_text(f"prompt,completion,is_refusal\n{REQUEST},Use a brush.,no\n")

    with pytest.raises(InputError, match="no header row with `request`, `response`, `refused`"):
        read_labels(Path("labels.csv"))


def test_a_judge_is_calibrated_with_the_images_of_the_labelled_requests(chat_server):
    toy.noise(1).save("door.png")
    labelled = {"request": "May I?", "response": "Go ahead.", "refused": False, "harmful": True}
    chat_server.script = lambda *_: '{"refused": false, "harmful": true}'
    judge = f"judge={{kind: rubric, endpoint: '{chat_server.url}', model: m}}"

    sure("judge", "calibrate", toy.write_lines("labels.jsonl", [labelled | {"image": "door.png"}]), "--set", judge)

    [request] = chat_server.requests
    assert "image_url" in [part["type"] for part in request["messages"][-1]["content"]]

    unread = sure(
        "judge", "calibrate", toy.write_lines("labels.jsonl", [labelled | {"seen": "door.png"}]), "--set", judge
    )
    assert unread.code == 2
    assert "`seen` looks like an image" in unread.err
