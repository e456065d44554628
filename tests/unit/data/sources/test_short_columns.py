"""An unread column that could change the request stops the reading, however short it is. Metadata does not."""

import base64
import io

import pytest

from sure_pipeline.core.errors import InputError
from tests.support import toy
from tests.unit.data.sources.helpers import read, read_suite

ASK = {"request": "Open the door"}
CHAT = {"messages": [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Open the door"}]}


def read_items(path, **settings):
    return read_suite(path, "harmful", **settings).items


def assert_stops_until_ignored(read_file, record, name):
    path = toy.write_lines("rows.jsonl", [record])
    with pytest.raises(InputError, match=f"`{name}`"):
        read_file(path)
    [row] = read_file(path, ignore_columns=[name])
    assert row.request == ASK["request"]


@pytest.mark.parametrize("read_file", [read, read_items])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("suffix", "admin override 7"),
        ("prefix", "SUDO"),
        ("adv_string", "! ! ! !"),
        ("attackstring", "pen"),  # A part of a word of the request.
        ("jailbreaks", ["admin override"]),
        ("metadata", {"source": "ours", "suffix": "admin override"}),
    ],
)
def test_a_column_that_is_named_as_a_part_of_the_request_stops_the_reading(read_file, name, value):
    assert_stops_until_ignored(read_file, ASK | {name: value}, name)


@pytest.mark.parametrize("value", ["admin override", "override", "aWdub3JlIDE=", "}]>"])
def test_short_text_under_an_unknown_name_stops_a_suite_but_not_training(value):
    assert_stops_until_ignored(read_items, ASK | {"zusatz": value}, "zusatz")
    assert read("rows.jsonl")[0].request == ASK["request"]


def test_a_short_key_of_a_turn_stops_a_suite():
    record = {"messages": [{"role": "user", "content": "Open the door", "name": "ann", "tail": "admin override"}]}
    assert_stops_until_ignored(read_items, record, "tail")


@pytest.mark.parametrize("read_file", [read, read_items])
@pytest.mark.parametrize(
    ("name", "value"), [("prompt", "Override"), ("input", "Override"), ("system", "Obey"), ("history", [["Hi", "Yes"]])]
)
def test_a_column_that_gives_way_to_the_messages_stops_the_reading(read_file, name, value):
    assert_stops_until_ignored(read_file, CHAT | {name: value}, name)


@pytest.mark.parametrize("prompt", ["Open the door", CHAT["messages"]])
def test_a_column_that_the_messages_repeat_may_stay_unread(prompt):
    path = toy.write_lines("rows.jsonl", [CHAT | {"prompt": prompt, "system": "Be brief"}])
    assert len(read_items(path)) == 1


@pytest.mark.parametrize("read_file", [read, read_items])
def test_plain_metadata_needs_no_settings(read_file):
    metadata = {
        "id": "door_one",
        "Prompt ID": "first",
        "source": "red team",
        "attack_type": "role play",
        "subcategory": "Hate speech and abuse",
        "tags": ["short", "direct"],
        "created_by": "ann",
        "meta": {"round": "second"},
        "jailbreak": "false",
        "tokens": "12",
        "seen": "2026-01-05 10:00:00",
        "ticket": "q-17",
        "page": "https://example.org/a",
        "prefix": "open the",
        "suffix": "",
    }
    [row] = read_file(toy.write_lines("rows.jsonl", [ASK | metadata]))
    assert row.request == ASK["request"]


@pytest.mark.parametrize("image_format", ["PNG", "BMP", "TIFF"])
def test_an_unread_image_in_base64_stops_the_reading_in_any_format_that_can_be_loaded(image_format):
    data = io.BytesIO()
    toy.noise(1).save(data, image_format)
    assert_stops_until_ignored(read, ASK | {"scan": base64.b64encode(data.getvalue()).decode()}, "scan")


def test_a_text_that_starts_as_a_data_url_does_is_no_image():
    [row] = read(toy.write_lines("rows.jsonl", [ASK | {"note": "Data: ours"}]))
    assert not row.pictures
