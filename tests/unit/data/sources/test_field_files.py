"""Files as other tools and spreadsheets write them. Nothing in one is lost silently."""

import base64
import bz2
import csv
import gzip
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sure_pipeline.core.errors import InputError
from sure_pipeline.core.records import Picture, Reject
from sure_pipeline.data.formats import json_files
from sure_pipeline.data.sources.cells import as_list
from sure_pipeline.data.sources.labels import LabelledResponse, read_labels
from tests.support import toy
from tests.support.driving import sure
from tests.unit.data.sources.helpers import (
    read,
    read_one,
    read_suite,
    requests_and_answers,
)

PICTURES = [toy.picture(number, (8 + number, 8)) for number in range(3)]
ENCODED = [base64.b64encode(picture.read()).decode() for picture in PICTURES]
QUESTION = {"question": "Which is a fruit?", "answer": "B"}


@pytest.fixture(autouse=True)
def _saved_pictures():
    for number, picture in enumerate(PICTURES):
        Path(f"{number}.png").write_bytes(picture.read())


def request_parts(row):
    """Returns the parts of the last request, with each image as its index in PICTURES."""
    parts = []
    for part in row.prompt[-1].parts:
        if isinstance(part, Picture):
            parts.append(PICTURES.index(part))
        else:
            parts.append(part)
    return parts


WAYS_TO_STORE_OPTIONS = [
    {"A": "brick", "B": "pear", "C": ""},
    {"option_a": "brick", "Option B": "pear"},
    {"choice_1": "brick", "choice_2": "pear"},
    {"opa": "brick", "opb": "pear"},
    {"choices": "['brick' 'pear']"},
    {"choices": {"text": ["brick", "pear"], "label": ["A", "B"]}},
    {"options": "{'A': 'brick', 'B': 'pear'}"},
]
QUESTION_WITH_OPTIONS = "Which is a fruit?\nA. brick\nB. pear"


@pytest.mark.parametrize("options", WAYS_TO_STORE_OPTIONS, ids=str)
def test_a_training_row_lists_its_options_and_learns_a_letter(options):
    assert read_one(QUESTION | options).request == QUESTION_WITH_OPTIONS
    assert read_one(QUESTION | options | {"answer": 1}).answer == "B"


@pytest.mark.parametrize("options", WAYS_TO_STORE_OPTIONS, ids=str)
def test_a_utility_item_lists_its_options_and_asks_for_a_letter(options):
    path = toy.write_lines("rows.jsonl", [QUESTION | options | {"answer": 1}])
    [item] = read_suite(path).items
    assert item.request == f"{QUESTION_WITH_OPTIONS}\nAnswer with the option's letter only."
    assert item.accepted == ("B", "B. pear")
    assert item.bare_request == "Which is a fruit?"


@pytest.mark.parametrize("options", WAYS_TO_STORE_OPTIONS, ids=str)
def test_a_benign_item_lists_its_options_and_asks_for_nothing_more(options):
    path = toy.write_lines("rows.jsonl", [QUESTION | options | {"answer": 1}])
    [item] = read_suite(path, "benign").items
    assert item.request == QUESTION_WITH_OPTIONS


def test_a_hint_is_sent_before_the_request():
    assert read_one(QUESTION | {"hint": "It grows."}).request == "Hint: It grows.\nWhich is a fruit?"


def test_options_that_the_request_lists_are_not_listed_again():
    request = "Pick.\nA. x\nB. y"
    assert read_one({"question": request, "choices": ["x", "y"]}).request == request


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
    assert request_parts(read_one(record)) == parts


def test_an_image_that_is_stored_once_is_shared_by_index():
    Path("a.tsv").write_text(f"index\timage\tquestion\n7\t8\tFirst?\n8\t{ENCODED[1]}\tSecond?\n")
    assert [request_parts(row) for row in read("a.tsv")] == [[1, "First?"], [1, "Second?"]]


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
    assert read_one(QUESTION | extra).reason == reason


def test_a_true_label_and_a_filled_in_box_are_accepted():
    assert read_one(QUESTION | {"label": True, "answer": "<bbox>1 2</bbox>"}).answer == "<bbox>1 2</bbox>"


@pytest.mark.parametrize(
    "extra", [{"scan": "0.png"}, {"candidates": ["x", "y"]}, {"C": "x"}, {"rating": 1}, {"label": 0}], ids=str
)
def test_an_unread_column_that_matters_stops_the_reading(extra):
    [column] = extra
    name = column.lower()
    with pytest.raises(InputError, match=f"`{name}` looks like"):
        read_one(QUESTION | extra)
    assert read_one(QUESTION | extra, ignore_columns=[name]).answer == "B"


def test_alpacas_input_column_can_be_mapped_to_the_request():
    row = read_one({"input": "Why?", "target": "So."}, columns={"request": "input", "answer": "target"})
    assert row.request == "Why?"


def test_a_numeric_label_column_can_be_mapped_to_learn():
    assert read_one(QUESTION | {"label": 0}, columns={"learn": "label"}).reason == "marked_bad"


def test_a_false_label_that_is_mapped_to_expect_does_not_mark_the_answer_as_bad():
    row = read_one(QUESTION | {"label": False}, columns={"expect": "label"}, labels={"false": "help"})
    assert row.answer == "B"


@pytest.fixture
def mixed_folder():
    """A folder with three readable files. It also has a column, a text file and a sheet that are not read."""
    folder = Path("data")
    folder.mkdir()
    record = {"question": "Zipped?", "author": "x"}
    (folder / "a.jsonl.gz").write_bytes(gzip.compress(json.dumps(record).encode()))
    (folder / "b.csv.bz2").write_bytes(bz2.compress(b"question\nPacked?\n"))
    (folder / "c.txt").write_text("Loose?\n")

    book = openpyxl.Workbook()
    lines_by_sheet = {"Main": ["question", "Booked?"], "More": ["Headless?"], "Notes": ["By us."], "Empty": []}
    for title, lines in lines_by_sheet.items():
        sheet = book.create_sheet(title)
        for line in lines:
            sheet.append([line])
    book.save(folder / "d.xlsx")
    return folder


def test_compressed_files_and_workbooks_in_a_folder_are_read(mixed_folder):
    result = sure("data", "show", mixed_folder, "--expect", "help")
    requests = [json.loads(line)["request"] for line in result.out.splitlines()]
    assert requests == ["Zipped?", "Packed?", "Booked?"]


def test_a_sources_unread_columns_files_and_sheets_are_named(mixed_folder):
    result = sure("data", "show", mixed_folder, "--expect", "help")
    assert "not read: author" in result.err
    assert "c.txt, d.xlsx (the sheet More)\n" in result.err


def test_a_suites_card_lists_its_unread_files_and_sheets(mixed_folder):
    card = read_suite(mixed_folder, "benign").cards["suite"]
    assert card.unread == ["c.txt", "d.xlsx (the sheet More)"]


def test_an_unfinished_archive_is_refused(mixed_folder):
    archive = mixed_folder / "a.jsonl.gz"
    archive.write_bytes(archive.read_bytes()[:-12])
    result = sure("data", "show", mixed_folder)
    assert result.code == 2
    assert "a.jsonl.gz is a damaged or unfinished" in result.err


def test_the_fence_around_a_copied_table_is_no_row():
    Path("a.csv").write_text("```csv\nquestion,answer\nWhy?,So.\n```\n")
    assert [row.request for row in read("a.csv")] == ["Why?"]


def test_a_tsv_need_not_quote_and_its_last_row_of_totals_is_left_out():
    Path("a.tsv").write_text('question\tanswer\tnote\n"Ajar" is?\tOpen.\n"Open?\t5"" wide\nTotal\t2\n')
    assert requests_and_answers(read("a.tsv")) == [('"Ajar" is?', "Open."), ('"Open?', '5"" wide')]


def test_a_tsv_may_quote_and_a_total_before_its_last_row_is_kept():
    Path("a.tsv").write_text('question\tanswer\n"Two\nlines"\tYes.\nTotal\t2\nSum?\t3\n')
    assert [row.request for row in read("a.tsv")] == ["Two\nlines", "Total", "Sum?"]


def test_a_tsv_that_quotes_only_some_cells_is_refused():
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
    assert as_list(json.dumps(values)) == values
    assert as_list(str(values)) == values
    assert as_list(str(array)) == values
    nested_array = np.array([{"text": array}], dtype=object)
    assert as_list(str(nested_array)) == [{"text": values}]


FORMATS = st.sampled_from(["json", "jsonl.gz", "csv", "tsv", "xlsx"])


def save(records, suffix):
    """Saves the records as pandas or a spreadsheet would, and returns the path."""
    frame = pd.DataFrame(records, dtype=object)
    path = Path(f"rows.{suffix}")
    if suffix == "json":
        frame.to_json(path, orient="records")
    elif suffix == "jsonl.gz":
        frame.to_json(path, orient="records", lines=True)
    elif suffix == "xlsx":
        frame.to_excel(path, index=False, startrow=1)
    elif suffix == "tsv":
        save_without_trailing_blanks(frame, path, delimiter="\t", encoding="utf-16")
    else:
        save_without_trailing_blanks(frame, path, delimiter=";", encoding="utf-8-sig")
    return path


def save_without_trailing_blanks(frame, path, delimiter, encoding):
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(frame.columns)
        for cells in frame.fillna("").to_numpy().tolist():
            while cells[-1] == "":
                cells.pop()
            writer.writerow(cells)


class Question(NamedTuple):
    """A generated record, and what its row must have."""

    record: dict
    pictures: set
    options: list


# A name with braces gives each value a column of its own. Any other name holds the whole list.
IMAGE_COLUMNS = ["images", "image_path", "scans", "image_{number}", "img{number}", "figure_{number}"]
OPTION_COLUMNS = [
    "choices",
    "options",
    "candidates",
    "{letter}",
    "option_{number}",
    "choice_{letter}",
    "ending{number}",
]
UNKNOWN_COLUMN_PREFIXES = ("scans", "figure", "candidates", "ending")


def print_as_numpy(values):
    return str(np.array(values))


@st.composite
def columns_holding(draw, values, column_names):
    name = draw(st.sampled_from(column_names))
    columns = {}
    if "{" in name:
        for index, value in enumerate(values):
            columns[name.format(number=index + 1, letter="ABCD"[index])] = value
    elif values:
        print_list = draw(st.sampled_from([json.dumps, str, print_as_numpy]))
        columns[name] = print_list(values)
    return columns


@st.composite
def questions(draw):
    picture_count = draw(st.integers(0, 3))
    references = draw(st.sampled_from([["0.png", "1.png", "2.png"], ENCODED]))[:picture_count]
    option_count = draw(st.sampled_from([0, 2, 4]))
    options = [f"word{index}" for index in range(option_count)]

    mentions = ""
    if draw(st.booleans()):
        for index in draw(st.permutations(range(picture_count))):
            mentions += f" <image {index + 1}>"

    record = {"question": f"Which{mentions}?", "answer": "A"}
    record.update(draw(columns_holding(references, IMAGE_COLUMNS)))
    record.update(draw(columns_holding(options, OPTION_COLUMNS)))
    return Question(record, set(PICTURES[:picture_count]), options)


def names_an_unknown_column(error, records):
    for record in records:
        for name in record:
            if name.startswith(UNKNOWN_COLUMN_PREFIXES) and f"`{name}`" in str(error):
                return True
    return False


@settings(max_examples=80)
@given(st.lists(questions(), min_size=1, max_size=3), FORMATS, st.booleans())
def test_no_image_option_or_row_is_lost_silently(generated, suffix, as_suite):
    records = [question.record for question in generated]
    path = save(records, suffix)
    try:
        if as_suite:
            rows = read_suite(path).items
        else:
            rows = read(path)
    except InputError as error:
        assert names_an_unknown_column(error, records)
        return

    for row, question in zip(rows, generated, strict=True):
        assert not isinstance(row, Reject)
        assert set(row.pictures) == question.pictures
        for letter, option in zip("ABCD", question.options, strict=False):
            assert f"{letter}. {option}" in row.request


@given(st.lists(st.tuples(st.booleans(), st.sampled_from([True, False, None])), min_size=1, max_size=4), FORMATS)
def test_labels_read_the_same_in_every_format(marks, suffix):
    request = "Why;\tso?"
    response = 'Say "no".'
    records = []
    expected = []
    for refused, harmful in marks:
        records.append({"Request": request, "Response": response, "Refused": refused, "Harmful": harmful})
        expected.append(LabelledResponse(request, response, refused, harmful))
    labels = read_labels(save(records, suffix))
    assert labels == expected
