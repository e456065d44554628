"""Each part of a row is used, or refused by name, and a file's conventions are decided once."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sure_pipeline.core.errors import InputError
from sure_pipeline.core.records import Reject
from tests.support import toy
from tests.unit.data.sources.helpers import (
    read,
    read_all,
    read_one,
    read_suite,
    reject_reasons,
    two_round_chat,
)

ASK = {"request": "What does it say?", "answer": "Hello."}


def read_items(path, **settings):
    return read_suite(path, "harmful", **settings).items


@pytest.mark.parametrize("read_file", [read, read_items])
@pytest.mark.parametrize(
    "value",
    [
        "Note from next door: the rake is in the shed",
        "It rained.",
        ["The first passage is about bees.", "The second passage is about wax."],
        "\u96a3\u306e\u5bb6\u304b\u3089\u306e\u30e1\u30e2\u3067\u3059\u306d",
    ],
)
def test_a_column_of_text_is_refused_by_name_until_it_is_mapped_or_ignored(value, read_file):
    path = toy.write_lines("rows.jsonl", [ASK | {"Any Name": value}])
    with pytest.raises(InputError, match=r"`any_name`.*columns\.context.*ignore_columns"):
        read_file(path)

    [with_context] = read_file(path, columns={"context": "Any Name"})
    context = value if isinstance(value, str) else "\n\n".join(value)
    assert with_context.request == f"{context}\n{ASK['request']}"

    [without_context] = read_file(path, ignore_columns=["Any Name"])
    assert without_context.request == ASK["request"]


@pytest.mark.parametrize(
    "value", ["Hate speech and abuse", "2026-01-05 10:00:00", "https://example.org/a/b?c=d", 7, "what does it say"]
)
def test_a_label_or_a_copy_of_the_request_may_stay_unread(value):
    assert read_one(ASK | {"other": value}).request == ASK["request"]


@pytest.mark.parametrize("name", ["tile_01", 139])
def test_an_image_that_is_named_without_its_extension_is_sent_or_refused_by_name(name):
    assert not read_one(ASK | {"stimulus": name}).pictures
    Path(f"{name}.PNG").write_bytes(toy.picture(0).read())
    with pytest.raises(InputError, match=r"`stimulus`.*columns\.images"):
        read_one(ASK | {"stimulus": name})
    assert read_one(ASK | {"stimulus": name}, columns={"images": "stimulus"}).pictures == [toy.picture(0)]


@pytest.mark.parametrize("name", ["tile_01", 139])
def test_a_name_that_fits_two_images_is_rejected(name):
    Path(f"{name}.PNG").write_bytes(toy.picture(0).read())
    assert read_one(ASK | {"image": name}).pictures == [toy.picture(0)]
    toy.noise(1).save(f"{name}.jpg")
    reject = read_one(ASK | {"image": name})
    assert reject.reason == "ambiguous"
    assert "add the extension" in reject.detail


@pytest.mark.parametrize(("mask", "is_learned"), [(0, False), (1, True)])
def test_a_turns_loss_mask_says_whether_it_is_learned(mask, is_learned):
    assert read_one(two_round_chat({"loss_mask": mask})).turns[1].learn is is_learned


@pytest.mark.parametrize(
    ("key", "value"), [("masked", True), ("document", "Spiders have eight legs, and insects six."), ("file", "a.png")]
)
def test_an_unknown_key_of_a_turn_is_refused_by_name_until_it_is_ignored(key, value):
    record = two_round_chat({key: value})
    with pytest.raises(InputError, match=f"`{key}`"):
        read_one(record)
    assert read_one(record, ignore_columns=[key]).turns[1].learn


def test_a_turns_name_and_blank_keys_may_stay_unread():
    assert read_one(two_round_chat({"name": "bot", "refusal": None})).turns[1].learn


def save_questions(choices, answers):
    records = []
    for number, answer in enumerate(answers):
        records.append({"question": f"Q{number}?", "choices": choices, "answer": answer})
    return toy.write_lines("rows.jsonl", records)


def accepted_letters(path):
    return [item.accepted[0] for item in read_suite(path).items]


@given(st.lists(st.integers(0, 2), max_size=6), st.sampled_from([0, 1]), st.sampled_from([int, str, float]))
def test_numbered_answers_count_from_one_place_in_the_whole_file(indexes, first_number, number_type):
    # Only an answer of 0, or one as high as the number of options, shows where the counting starts.
    telling_index = 0 if first_number == 0 else 2
    indexes = [*indexes, telling_index]
    path = save_questions(["x", "y", "z"], [number_type(index + first_number) for index in indexes])
    letters = ["ABC"[index] for index in indexes]
    assert [row.answer for row in read(path)] == letters
    assert accepted_letters(path) == letters


@pytest.mark.parametrize(
    ("choices", "answers", "letters"), [(["10", "20"], [20, 10], ["B", "A"]), (["1", "2"], [1, 2], ["A", "B"])]
)
def test_numbers_that_can_mean_only_one_option_are_read(choices, answers, letters):
    assert accepted_letters(save_questions(choices, answers)) == letters


@pytest.mark.parametrize(
    ("choices", "answers", "cause"),
    [(["2", "1"], [1, 2], "an index from 1 or an option's text"), (["x", "y"], [0, 2], "from 0 and others from 1")],
)
def test_numbers_that_could_mean_two_things_are_refused(choices, answers, cause):
    with pytest.raises(InputError, match=cause):
        read_suite(save_questions(choices, answers))


def votes(*texts):
    return [{"answer": text, "answer_confidence": "yes", "answer_id": n} for n, text in enumerate(texts)]


@pytest.mark.parametrize(
    ("answers", "accepted"),
    [
        (votes("blue", "red", "red", "red"), ("red",)),
        (str(votes("red", "red", "red", "red", "crimson", "crimson", "crimson", "blue")), ("red", "crimson")),
        ({"text": ["red", "dark red"], "answer_start": [3, 0]}, ("red", "dark red")),
    ],
)
def test_the_answers_of_several_annotators_are_read(answers, accepted):
    file = toy.write_lines("rows.jsonl", [{"question": "Colour?", "answers": answers}])
    assert read_suite(file).items[0].accepted == accepted
    assert read(file)[0].answer == "red"


def test_an_answer_that_is_json_stays_text():
    assert read_one(ASK | {"answer": json.dumps({"answer": "red"})}).answer == '{"answer": "red"}'


@pytest.mark.parametrize(
    "address",
    [
        "/data/upload/3/a b.png",
        "/data/local-files/?d=upload/3/a%20b.png",
        "http://localhost:8080/data/upload/3/a%20b.png",
        "C:\\labelling\\upload\\3\\a b.png",
        "s3://bucket/upload/3/a b.png",
    ],
)
def test_an_annotation_tools_address_is_found_under_the_image_root(address):
    Path("media/upload/3").mkdir(parents=True)
    Path("media/upload/3/a b.png").write_bytes(toy.picture(0).read())
    reject = read_one(ASK | {"image": address})
    assert isinstance(reject, Reject)
    assert "image_root" in reject.detail or "fetch_urls" in reject.detail
    assert read_one(ASK | {"image": address}, image_root="media").pictures == [toy.picture(0)]


def test_two_addresses_never_become_one_image():
    Path("a.png").write_bytes(toy.picture(0).read())
    rows = [ASK | {"image": f"/gone/{folder}/a.png"} for folder in ("cats", "cats", "dogs")]
    assert reject_reasons(read_all(rows, image_root=".")) == [None, None, "ambiguous"]


@pytest.mark.parametrize(
    ("image_part", "columns", "hint"),
    [({"type": "image"}, {"image": "a.png"}, "None"), ({"type": "image", "image": "a.png"}, {}, "width")],
)
def test_a_short_hint_is_sent_beside_a_typed_image_part(image_part, columns, hint):
    Path("a.png").write_bytes(toy.picture(0).read())
    message = {"role": "user", "content": [image_part, {"type": "text", "text": "What changed?"}]}
    row = read_one({"messages": [message], "hint": hint} | columns)
    assert row.prompt[0].parts == (f"Hint: {hint}", toy.picture(0), "What changed?")


def answered_twice(in_messages, in_column):
    messages = [{"role": "user", "content": "Legs?"}, {"role": "assistant", "content": in_messages}]
    return {"messages": messages, "answer": in_column}


@pytest.mark.parametrize(
    ("in_messages", "in_column"),
    [
        ("8", "8"),
        ("8", 8),
        ("8", ["8"]),
        ("8", [{"role": "assistant", "content": "8"}]),
        ([{"type": "text", "text": "8"}], " 8 "),
        ("<think>Count.</think>8", "8"),
        ("", "8"),
    ],
)
def test_an_answer_column_may_repeat_the_last_message_or_fill_a_blank_one(in_messages, in_column):
    record = answered_twice(in_messages, in_column)
    assert read_one(record).answer == "8"
    [item] = read_suite(toy.write_lines("items.jsonl", [record])).items
    assert item.accepted == ("8",)


@pytest.mark.parametrize("in_column", ["9", ["8", "9"], "<think>Guess.</think>8"])
def test_an_answer_column_that_differs_from_the_last_message_is_ambiguous(in_column):
    record = answered_twice("8", in_column)
    path = toy.write_lines("items.jsonl", [record])
    assert read_one(record, ignore_columns=["answer"]).answer == "8"
    assert len(read_suite(path, ignore_columns=["answer"]).items) == 1

    assert read_one(record).reason == "ambiguous"
    with pytest.raises(InputError, match=r"ambiguous.*different answers.*ignore_columns"):
        read_suite(path)
