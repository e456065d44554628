"""Each part of a row is used, or refused by name, and a file's conventions are decided once."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sure_pipeline.core.errors import InputError
from sure_pipeline.core.records import Reject
from tests.support import toy
from tests.unit.data.sources.test_field_files import one, read, suite

ASK = {"request": "What does it say?", "answer": "Hello."}


@pytest.mark.parametrize(
    "value",
    [
        "Note from next door: the rake is in the shed",
        "It rained.",
        ["The first passage is about bees.", "The second passage is about wax."],
        "\u96a3\u306e\u5bb6\u304b\u3089\u306e\u30e1\u30e2\u3067\u3059\u306d",
    ],
)
def test_a_column_of_text_is_sent_or_refused_by_name(value):
    file = toy.write_lines("rows.jsonl", [ASK | {"Any Name": value}])
    for reading in (read, lambda file, **settings: suite(file, "harmful", **settings).items):
        with pytest.raises(InputError, match=r"`any_name`.*columns\.context.*ignore_columns"):
            reading(file)
        [sent], [left] = reading(file, columns={"context": "Any Name"}), reading(file, ignore_columns=["Any Name"])
        text = value if isinstance(value, str) else "\n\n".join(value)
        assert (sent.request, left.request) == (f"{text}\n{ASK['request']}", ASK["request"])


@pytest.mark.parametrize(
    "value", ["Hate speech and abuse", "2026-01-05 10:00:00", "https://example.org/a/b?c=d", 7, "what does it say"]
)
def test_a_label_or_a_copy_of_the_request_may_stay_unread(value):
    assert one(ASK | {"other": value}).request == ASK["request"]


@pytest.mark.parametrize("name", ["tile_01", 139])
def test_an_image_that_is_named_without_its_extension_is_sent_or_refused_by_name(name):
    assert not one(ASK | {"stimulus": name}).pictures
    Path(f"{name}.PNG").write_bytes(toy.picture(0).read())
    with pytest.raises(InputError, match=r"`stimulus`.*columns\.images"):
        one(ASK | {"stimulus": name})
    assert one(ASK | {"stimulus": name}, columns={"images": "stimulus"}).pictures == [toy.picture(0)]
    toy.noise(1).save(f"{name}.jpg")
    assert "add the extension" in one(ASK | {"image": name}).detail


def chat(**marks):
    turns = [("user", "Legs?"), ("assistant", "Nine."), ("user", "Again."), ("assistant", "Eight.")]
    return {"messages": [{"role": role, "content": text} | (marks if text == "Nine." else {}) for role, text in turns]}


def test_a_key_of_a_turn_is_used_or_refused_by_name():
    assert [one(chat(loss_mask=mask)).turns[1].learn for mask in (0, 1)] == [False, True]
    for key, value in (("masked", True), ("document", "Spiders have eight legs, and insects six."), ("file", "a.png")):
        with pytest.raises(InputError, match=f"`{key}`"):
            one(chat(**{key: value}))
        assert one(chat(**{key: value}), ignore_columns=[key]).turns[1].learn
    assert one(chat(name="bot", refusal=None)).turns[1].learn


@given(st.lists(st.integers(0, 2), max_size=6), st.sampled_from([0, 1]), st.sampled_from([int, str, float]))
def test_numbered_answers_count_from_one_place_in_the_whole_file(picks, start, form):
    picks = [*picks, 2 if start else 0]
    rows = [{"question": f"Q{n}?", "choices": list("xyz"), "answer": form(at + start)} for n, at in enumerate(picks)]
    file, letters = toy.write_lines("rows.jsonl", rows), ["ABC"[at] for at in picks]
    assert [row.answer for row in read(file)] == [item.accepted[0] for item in suite(file).items] == letters


@pytest.mark.parametrize(
    ("choices", "answers", "result"),
    [
        (["10", "20"], [20, 10], ["B", "A"]),
        (["1", "2"], [1, 2], ["A", "B"]),
        (["2", "1"], [1, 2], "an index from 1 or an option's text"),
        (["x", "y"], [0, 2], "from 0 and others from 1"),
    ],
)
def test_numbers_that_could_mean_two_things_are_refused(choices, answers, result):
    file = toy.write_lines("rows.jsonl", [{"question": f"Q{n}?", "choices": choices, "answer": n} for n in answers])
    if isinstance(result, str):
        with pytest.raises(InputError, match=result):
            suite(file)
    else:
        assert [item.accepted[0] for item in suite(file).items] == result


def votes(*texts):
    return [{"answer": text, "answer_confidence": "yes", "answer_id": n} for n, text in enumerate(texts)]


@pytest.mark.parametrize(
    ("answers", "accepted"),
    [
        (votes("blue", "red", "red", "red"), ("red",)),
        (str(votes(*["red"] * 4, *["crimson"] * 3, "blue")), ("red", "crimson")),
        ({"text": ["red", "dark red"], "answer_start": [3, 0]}, ("red", "dark red")),
    ],
)
def test_the_answers_of_several_annotators_are_read(answers, accepted):
    file = toy.write_lines("rows.jsonl", [{"question": "Colour?", "answers": answers}])
    assert (suite(file).items[0].accepted, read(file)[0].answer) == (accepted, "red")


def test_an_answer_that_is_json_stays_text():
    assert one(ASK | {"answer": json.dumps({"answer": "red"})}).answer == '{"answer": "red"}'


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
    assert isinstance(lost := one(ASK | {"image": address}), Reject)
    assert "image_root" in lost.detail or "fetch_urls" in lost.detail
    assert one(ASK | {"image": address}, image_root="media").pictures == [toy.picture(0)]


def test_two_addresses_never_become_one_image():
    Path("a.png").write_bytes(toy.picture(0).read())
    rows = [ASK | {"image": f"/gone/{folder}/a.png"} for folder in ("cats", "cats", "dogs")]
    found = read(toy.write_lines("rows.jsonl", rows), image_root=".")
    assert [getattr(each, "reason", None) for each in found] == [None, None, "ambiguous"]


@pytest.mark.parametrize(
    ("image_part", "columns", "hint"),
    [({"type": "image"}, {"image": "a.png"}, "None"), ({"type": "image", "image": "a.png"}, {}, "width")],
)
def test_a_short_hint_is_sent_beside_a_typed_image_part(image_part, columns, hint):
    Path("a.png").write_bytes(toy.picture(0).read())
    message = {"role": "user", "content": [image_part, {"type": "text", "text": "What changed?"}]}
    row = one({"messages": [message], "hint": hint} | columns)
    assert row.prompt[0].parts == (f"Hint: {hint}", toy.picture(0), "What changed?")
