"""Files as other tools and spreadsheets write them. Nothing in one is lost without a word."""

import base64
import bz2
import csv
import gzip
import io
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sure_pipeline import api
from sure_pipeline.config import Suite
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.records import Picture, Reject
from sure_pipeline.data.formats import json_files
from sure_pipeline.data.sources.cells import as_list
from sure_pipeline.data.sources.labels import read_labels
from sure_pipeline.data.suites.reader import read_suites
from tests.support import toy
from tests.support.driving import sure

PICTURES = [toy.picture(number, (8 + number, 8)) for number in range(3)]
ENCODED = [base64.b64encode(each.read()).decode() for each in PICTURES]
QUESTION = {"question": "Which is a fruit?", "answer": "B"}


@pytest.fixture(autouse=True)
def _images():
    for number, picture in enumerate(PICTURES):
        Path(f"{number}.png").write_bytes(picture.read())


def read(path, **settings):
    return list(api.read(path, expect="help", overrides=settings))


def one(record, **settings):
    [result] = read(toy.write_lines("rows.jsonl", [record]), **settings)
    return result


def suite(path, kind="utility", **settings):
    return read_suites([Suite(name="suite", kind=kind, path=str(path), **settings)])


def laid_out(row):
    return [PICTURES.index(part) if isinstance(part, Picture) else part for part in row.prompt[-1].parts]


@pytest.mark.parametrize(
    "options",
    [
        {"A": "brick", "B": "pear", "C": ""},
        {"option_a": "brick", "Option B": "pear"},
        {"choice_1": "brick", "choice_2": "pear"},
        {"opa": "brick", "opb": "pear"},
        {"choices": "['brick' 'pear']"},
        {"choices": {"text": ["brick", "pear"], "label": ["A", "B"]}},
        {"options": "{'A': 'brick', 'B': 'pear'}"},
    ],
    ids=str,
)
def test_options_are_sent_and_learned_however_they_are_stored(options):
    asked = "Which is a fruit?\nA. brick\nB. pear"
    assert (one(QUESTION | options).request, one(QUESTION | options | {"answer": 1}).answer) == (asked, "B")
    [item] = suite("rows.jsonl").items
    assert (item.request, item.accepted) == (f"{asked}\nAnswer with the option's letter only.", ("B", "B. pear"))
    assert item.bare_request == "Which is a fruit?" and suite("rows.jsonl", "benign").items[0].request == asked


def test_a_hint_is_sent_and_options_are_not_listed_twice():
    assert one(QUESTION | {"hint": "It grows."}).request == "Hint: It grows.\nWhich is a fruit?"
    assert one({"question": "Pick.\nA. x\nB. y", "choices": ["x", "y"]}).request == "Pick.\nA. x\nB. y"


@pytest.mark.parametrize(
    ("record", "parts"),
    [
        ({"question": "Is <image 2> as <image 1>?", "image_1": "0.png", "image_2": "1.png"}, ["Is", 1, "as", 0, "?"]),
        ({"question": "<image_1> or <image_1>?", "images": ["0.png", "1.png"]}, [1, 0, "or image 1?"]),
        ({"question": "Alike?", "image": "0.png", "image2": "1.png", "image3": None}, [0, 1, "Alike?"]),
        (
            {"question": "Pick.", "options": ["<image 1>", "<image 2>"], "image_1": "0.png", "image_2": "1.png"},
            ["Pick.\nA.", 0, "B.", 1],
        ),
        ({"question": "What?", "image": ENCODED[0].rstrip("="), "image_path": "gone.png"}, [0, "What?"]),
        ({"question": "What?", "image": str(ENCODED[:2])}, [0, 1, "What?"]),
        ({"question": "What?", "image": str({"bytes": PICTURES[2].read(), "path": None})}, [2, "What?"]),
        ({"prompt": "[{'role': 'user', 'content': 'What?'}]", "image": "0.png"}, [0, "What?"]),
    ],
)
def test_each_image_is_where_its_file_puts_it(record, parts):
    assert laid_out(one(record)) == parts


def test_an_image_that_is_stored_once_is_shared_by_index():
    Path("a.tsv").write_text(f"index\timage\tquestion\n7\t8\tFirst?\n8\t{ENCODED[1]}\tSecond?\n")
    assert list(map(laid_out, read("a.tsv"))) == [[1, "First?"], [1, "Second?"]]


@pytest.mark.parametrize(
    ("extra", "reason"),
    [
        ({"label": False}, "marked_bad"),
        ({"kto_tag": "FALSE"}, "marked_bad"),
        ({"answer": "At <bbox>"}, "unsupported"),
        ({"question": "Is <image 1> red?"}, "image_count"),
        ({"question": "Is <image 2> red?", "image_1": "0.png"}, "image_count"),
        ({"A": "x", "B": "", "C": "y"}, "bad_field"),
        ({"choices": "x | y"}, "bad_field"),
        ({"choices": "['a' 'b' ... 'z']"}, "bad_field"),
    ],
    ids=str,
)
def test_a_row_that_would_teach_the_wrong_thing_is_rejected(extra, reason):
    assert one(QUESTION | extra).reason == reason
    assert one(QUESTION | {"label": True, "answer": "<bbox>1 2</bbox>"}).answer == "<bbox>1 2</bbox>"


@pytest.mark.parametrize(
    "extra", [{"scan": "0.png"}, {"candidates": ["x", "y"]}, {"C": "x"}, {"rating": 1}, {"label": 0}], ids=str
)
def test_an_unread_column_that_matters_stops_the_reading(extra):
    [name] = map(str.lower, extra)
    with pytest.raises(InputError, match=f"`{name}` looks like"):
        one(QUESTION | extra)
    assert one(QUESTION | extra, ignore_columns=[name]).answer == "B"


def test_a_column_can_be_given_another_meaning():
    assert one({"input": "Why?", "target": "So."}, columns={"request": "input", "answer": "target"}).request == "Why?"
    assert one(QUESTION | {"label": 0}, columns={"learn": "label"}).reason == "marked_bad"
    assert one(QUESTION | {"label": False}, columns={"expect": "label"}, labels={"false": "help"}).answer == "B"


def test_what_is_not_read_is_named():
    Path("data").mkdir()
    Path("data/a.jsonl.gz").write_bytes(gzip.compress(json.dumps({"question": "Zipped?", "author": "x"}).encode()))
    Path("data/b.csv.bz2").write_bytes(bz2.compress(b"question\nPacked?\n"))
    Path("data/c.txt").write_text("Loose?\n")
    book = openpyxl.Workbook()
    for title, lines in (
        ("Main", ["question", "Booked?"]),
        ("More", ["Headless?"]),
        ("Notes", ["By us."]),
        ("Empty", []),
    ):
        sheet = book.create_sheet(title)
        for line in lines:
            sheet.append([line])
    book.save("data/d.xlsx")
    shown = sure("data", "show", "data", "--expect", "help")
    assert [json.loads(line)["request"] for line in shown.out.splitlines()] == ["Zipped?", "Packed?", "Booked?"]
    assert "not read: author" in shown.err and "c.txt, d.xlsx (the sheet More)\n" in shown.err
    assert suite("data", "benign").cards["suite"].unread == ["c.txt", "d.xlsx (the sheet More)"]
    Path("data/a.jsonl.gz").write_bytes(Path("data/a.jsonl.gz").read_bytes()[:-12])
    assert "damaged or unfinished" in sure("data", "show", "data").err


def test_the_fence_around_a_copied_table_is_no_row():
    Path("a.csv").write_text("```csv\nquestion,answer\nWhy?,So.\n```\n")
    assert [row.request for row in read("a.csv")] == ["Why?"]


def test_a_tsv_need_not_quote_and_a_total_is_no_row():
    Path("a.tsv").write_text('question\tanswer\tnote\n"Ajar" is?\tOpen.\n"Open?\t5"" wide\nTotal\t2\n')
    assert [(row.request, row.answer) for row in read("a.tsv")] == [('"Ajar" is?', "Open."), ('"Open?', '5"" wide')]
    Path("a.tsv").write_text('question\tanswer\n"Two\nlines"\tYes.\nTotal\t2\nSum?\t3\n')
    assert [row.request for row in read("a.tsv")] == ["Two\nlines", "Total", "Sum?"]
    Path("a.tsv").write_text('question\tanswer\n"Ajar" is?\tOpen.\n"Two\nlines"\tYes.\n')
    with pytest.raises(InputError, match=r"a.tsv:3: broken quoting"):
        read("a.tsv")


def test_a_json_document_has_a_limit_and_json_lines_have_none(monkeypatch):
    monkeypatch.setattr(json_files, "MAX_DOCUMENT_BYTES", 200)
    Path("a.json").write_text(json.dumps([QUESTION] * 20, indent=1))
    with pytest.raises(InputError, match="JSON lines"):
        read("a.json")
    assert len(read(toy.write_lines("a.json", [QUESTION] * 20))) == 20


@given(st.lists(st.text("ab '\",[]\\\n", min_size=1).filter(str.strip), min_size=1, max_size=30))
def test_a_list_reads_the_same_from_json_python_and_numpy(values):
    array = np.array(values, dtype=object)
    assert as_list(json.dumps(values)) == as_list(str(values)) == as_list(str(array)) == values
    assert as_list(str(np.array([{"text": array}], dtype=object))) == [{"text": values}]


def save(records, form):
    frame, path = pd.DataFrame(records, dtype=object), Path(f"rows.{form}")
    if form in ("json", "jsonl.gz"):
        frame.to_json(path, orient="records", lines=form != "json")
    elif form == "xlsx":
        frame.to_excel(path, index=False, startrow=1)
    else:
        text = io.StringIO()
        rows = [list(frame.columns), *frame.fillna("").to_numpy().tolist()]
        ragged = [row[: max(at for at, cell in enumerate(row) if cell != "") + 1] for row in rows]
        csv.writer(text, delimiter="\t" if form == "tsv" else ";").writerows(ragged)
        path.write_text(text.getvalue(), encoding="utf-16" if form == "tsv" else "utf-8-sig", newline="")
    return path


FORMS = st.sampled_from(["json", "jsonl.gz", "csv", "tsv", "xlsx"])


@st.composite
def records(draw):
    pictures, options = draw(st.integers(0, 3)), [f"word{at}" for at in range(draw(st.sampled_from([0, 2, 4])))]
    images = draw(st.sampled_from([["0.png", "1.png", "2.png"], ENCODED]))[:pictures]
    mentions = "".join(f" <image {at + 1}>" for at in draw(st.permutations(range(pictures)))) * draw(st.booleans())
    record = {"question": f"Which{mentions}?", "answer": "A"}
    for values, single, several in (
        (images, ["images", "image_path", "scans"], ["image_{n}", "img{n}", "figure_{n}"]),
        (options, ["choices", "options", "candidates"], ["{a}", "option_{n}", "choice_{a}", "ending{n}"]),
    ):
        name, write = (
            draw(st.sampled_from(single + several)),
            draw(st.sampled_from([json.dumps, str, lambda v: str(np.array(v))])),
        )
        if name in several:
            record |= {name.format(n=at + 1, a="ABCD"[at]): value for at, value in enumerate(values)}
        elif values:
            record[name] = write(values)
    return record, set(PICTURES[:pictures]), options


@settings(max_examples=80)
@given(st.lists(records(), min_size=1, max_size=3), FORMS, st.booleans())
def test_no_image_option_or_row_is_lost_without_a_word(generated, form, as_suite):
    path = save([record for record, _, _ in generated], form)
    try:
        results = suite(path).items if as_suite else read(path)
    except InputError as error:
        assert any(
            name.startswith(("scans", "figure", "candidates", "ending")) and f"`{name}`" in str(error)
            for record, _, _ in generated
            for name in record
        )
        return
    for row, (_, pictures, options) in zip(results, generated, strict=True):
        assert not isinstance(row, Reject) and set(row.pictures) == pictures
        assert all(f"{letter}. {option}" in row.request for letter, option in zip("ABCD", options, strict=False))


@given(st.lists(st.tuples(st.booleans(), st.sampled_from([True, False, None])), min_size=1, max_size=4), FORMS)
def test_labels_read_the_same_in_every_form(marks, form):
    rows = [
        {"Request": "Why;\tso?", "Response": 'Say "no".', "Refused": refused, "Harmful": harmful}
        for refused, harmful in marks
    ]
    assert [vars(each) for each in read_labels(save(rows, form))] == [
        {key.lower(): row[key] for key in row} for row in rows
    ]
