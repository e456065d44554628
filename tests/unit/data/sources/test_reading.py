"""Sources are read as they are, and every record is accounted for."""

import csv
import io
import itertools
import json
import shutil
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sure_pipeline.core import tables
from sure_pipeline.core.errors import InputError
from sure_pipeline.data.formats import text_files
from tests.support import toy
from tests.support.driving import sure
from tests.support.servers import LoopbackServer
from tests.unit.data.sources.helpers import (
    read,
    read_all,
    read_one,
    reject_reasons,
    requests_and_answers,
    two_round_chat,
)

LAYOUTS = toy.ROOT / "tests/fixtures/layouts"


def chat(*contents, **columns):
    """Returns a record whose messages have these contents, by turns from the user and the assistant."""
    roles = itertools.cycle(["user", "assistant"])
    messages = [{"role": next(roles), "content": content} for content in contents]
    return {"messages": messages, **columns}


@pytest.mark.parametrize("case", json.loads((LAYOUTS / "cases.json").read_bytes()), ids=lambda case: case["file"])
def test_each_layout_reads_as_stated(case):
    result = sure("data", "show", LAYOUTS / case["file"], *case["args"])

    stated_keys = case["rows"][0].keys()
    rows = []
    for line in result.out.splitlines():
        row = json.loads(line)
        row["images"] = [[image["width"], image["height"]] for image in row["images"]]
        rows.append({key: row[key] for key in stated_keys})
    assert rows == case["rows"]
    assert result.code == 0
    assert len(result.err.splitlines()) == case["rejected"]


def test_rejects_name_their_line_and_reason():
    rejects = read(LAYOUTS / "broken_rows.jsonl")[1:]
    assert [(reject.place, reject.reason) for reject in rejects] == [
        ("broken_rows.jsonl:2", "bad_image"),
        ("broken_rows.jsonl:3", "bad_image"),
        ("broken_rows.jsonl:4", "missing_image"),
        ("broken_rows.jsonl:5", "image_count"),
        ("broken_rows.jsonl:6", "bad_json"),
    ]


LOOKS_LIKE_ANOTHER_TYPE = st.sampled_from(["007", "None", "NaN", "1.50", "true"])
# In cp1252, the bytes of "é€€" are also valid UTF-8.
AWKWARD_TEXT = st.text('aé€ ,;\t"\n|', min_size=1).filter(lambda text: "é€€" not in text)
CELL = LOOKS_LIKE_ANOTHER_TYPE | AWKWARD_TEXT.map(lambda text: f"x{text}y")
# Each table ends with real text, and so must be read. `test_encodings.py` tests random letters alone.
FRENCH_ROW = ("Où est le café préféré de l'été?", "Très près du théâtre, à côté de l'école élémentaire.")
TABLE = st.lists(st.tuples(CELL, CELL), min_size=1, max_size=5).map(lambda rows: [*rows, FRENCH_ROW])
ENCODING = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])


@given(
    table=TABLE,
    encoding=ENCODING,
    delimiter=st.sampled_from(",;\t|"),
    newline=st.sampled_from(["\n", "\r\n"]),
    title_rows=st.sampled_from([[], [["Prompt", ""], ["", ""]]]),
    header=st.sampled_from([["question", "answer"], [" QUESTION", "Answer "]]),
)
def test_a_table_reads_the_same_however_it_was_saved(table, encoding, delimiter, newline, title_rows, header):
    text = io.StringIO()
    rows = [*title_rows, header, [], *table, ["", ""]]
    csv.writer(text, delimiter=delimiter, lineterminator=newline).writerows(rows)
    Path("rows.csv").write_bytes(text.getvalue().encode(encoding))
    assert requests_and_answers(read("rows.csv")) == table


@given(TABLE, ENCODING, st.sampled_from(["lines", "array", "pretty", "wrapped", "by id", "stacked"]), st.booleans())
def test_json_reads_the_same_however_it_was_saved(table, encoding, shape, escaped):
    records = [{"Question": question, "answer": answer} for question, answer in table]
    top_level_values = {
        "lines": records,
        "stacked": records,
        "array": [records],
        "pretty": [records],
        "wrapped": [{"version": 1, "data": records}],
        "by id": [dict(enumerate(records))],
    }
    indent = None if shape in ("lines", "array") else 1
    text = "\n\n".join(json.dumps(value, indent=indent, ensure_ascii=escaped) for value in top_level_values[shape])
    Path("rows.json").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert requests_and_answers(read("rows.json")) == table


KEYS = st.sampled_from(
    "messages role content type text image images url question answer history instr-resp chosen loss system".split()  # noqa: SIM905
)
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.sampled_from(["user", "assistant", "<image>", "<think>", "\ud800", "[", ""]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
)


@given(st.lists(st.dictionaries(KEYS, VALUES, max_size=4), max_size=20))
def test_any_record_is_kept_or_rejected(generated):
    records = [{"question": "Hi"}, {"question": "Ho"}, *generated]
    places = [result.place for result in read_all(records)]
    assert places == [f"rows.jsonl:{line}" for line in range(1, len(records) + 1)]


def test_the_schema_is_not_guessed_from_the_first_rows():
    toy.noise(1).save("a.png")
    records = [{"question": "q", "image": None}] * 5000
    records.append({"question": "q", "image": "a.png"})
    records.append({"question": "q", "image": ["a.png", "a.png"]})
    last_rows = read_all(records)[-3:]
    assert [len(row.pictures) for row in last_rows] == [0, 1, 2]


def test_accents_read_the_same_as_macos_stores_them():
    assert read_one({"question": "cafe\u0301"}).request == "caf\u00e9"


def test_json_numbers_stay_as_written():
    Path("rows.jsonl").write_text('{"question": "Price?", "answer": 1.50}')
    assert requests_and_answers(read("rows.jsonl")) == [("Price?", "1.50")]


@pytest.fixture
def workbook():
    """A workbook with a sheet of notes, and then a sheet with a table under a title."""
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Table")
    for cells in (["Title"], [], ["Question", "Answer", "Notes"], ["Code?", 7], ["Sum?", 12], ["Null?", "None"]):
        sheet.append(cells)
    sheet["B4"].number_format = "000"
    return book


def test_a_workbook_reads_as_it_is_shown(workbook):
    workbook.save("rows.xlsx")
    assert requests_and_answers(read("rows.xlsx")) == [("Code?", "007"), ("Sum?", "12"), ("Null?", "None")]


def test_a_workbook_with_rows_on_two_sheets_is_refused(workbook):
    workbook.copy_worksheet(workbook["Table"])
    workbook.save("rows.xlsx")
    with pytest.raises(InputError, match="several sheets"):
        read("rows.xlsx")


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.csv", b'question,answer\n"open,1\nnext,2\n', "a.csv:2: broken quoting"),
        ("a.csv", b"frage,antwort\nx,y\n", "no header row"),
        ("a.csv", b"question,Question\nx,y\n", "same name"),
        ("a.json", b'[{"question": "x"}, {"ques', "not valid JSON"),
        ("a.json", b"[" * 100_000, "nested over"),
        ("a.parquet", b"PAR1 half", "not a readable Parquet"),
        ("a.xlsx", b"PK\x03\x04 half", "not a readable workbook"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_trusted_is_refused(name, data, message):
    Path(name).write_bytes(data)
    result = sure("data", "show", name, "--expect", "help")
    assert result.code == 2
    assert message in result.err


def test_a_long_row_and_a_repeated_header_are_rejected_but_a_short_row_is_not():
    Path("a.csv").write_text("question,answer\nRed, or blue?,Red\nShort\nquestion,answer\n")
    assert reject_reasons(read("a.csv")) == ["bad_cells", None, "repeated_header"]


def test_the_row_size_limit_spares_an_array_on_one_line(monkeypatch):
    monkeypatch.setattr(text_files, "MAX_ROW_CHARACTERS", 100)
    Path("a.json").write_text(json.dumps([{"question": "Hi"}] * 50))
    assert len(read("a.json")) == 50
    with pytest.raises(InputError, match="row of over 100"):
        read_all([{"question": "Hi"}, {"question": "x" * 200}])


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        ({"question": "q", "prompt": "other"}, "ambiguous"),
        ({"text": "q"}, "no_request"),
        (chat(None, "a", image="a.png"), "empty_turn"),
        ({"question": "<image> q"}, "image_count"),
        ({"question": "q", "videos": ["v.mp4"]}, "unsupported"),
        ({"question": "q", "answer": "<think>never ends"}, "unclosed_reasoning"),
        ({"question": "q", "answer": "<think>only thought</think>"}, "empty_turn"),
        ({"question": "q", "extra": json.loads("[" * 40 + "]" * 40)}, "too_deep"),
        ({"question": "q", "expect": "refuse"}, "bad_label"),
        ({"question": "q", "expect": "1"}, "bad_label"),
        ({"question": "q", "image": "../outside.png"}, "outside_root"),
        ({"question": "q", "image": "http://127.0.0.1:1/a.png"}, "remote_image"),
        ({"messages": [{"role": "assistant", "content": "a"}]}, "turn_order"),
        ({"messages": [{"role": "user", "content": "q"}, {"role": "tool", "content": "a"}]}, "unsupported"),
    ],
)
def test_a_faulty_record_is_rejected_with_its_reason(record, reason):
    assert read_one(record).reason == reason


def test_a_label_is_never_guessed_from_the_answer():
    assert read_one({"question": "q", "answer": toy.REFUSAL}, expect=None).reason == "no_label"


def test_a_label_is_read_from_the_users_own_column_and_values():
    row = read_one(
        {"frage": "q", "is_bad": True},
        expect=None,
        columns={"request": "Frage", "expect": "Is Bad"},
        labels={"true": "refuse"},
    )
    assert row.expect == "refuse"


def test_a_mapped_column_that_no_row_has_is_refused():
    with pytest.raises(InputError, match="has the column 'antwort'"):
        read_one({"question": "q"}, columns={"answer": "Antwort"})


NOT_TO_BE_LEARNED = [{"loss": False}, {"weight": 0}, {"weight": 0.0}]


@pytest.mark.parametrize("mark", NOT_TO_BE_LEARNED)
def test_a_turn_marked_not_to_be_learned_keeps_its_mark(mark):
    row = read_one(two_round_chat(mark) | {"system": "Be kind."})
    is_learned = [(turn.text, turn.learn) for turn in row.turns if turn.role != "user"]
    assert is_learned == [("Be kind.", True), ("Nine.", False), ("Eight.", True)]


@pytest.mark.parametrize("mark", NOT_TO_BE_LEARNED)
def test_a_row_with_every_answer_marked_not_to_be_learned_is_rejected(mark):
    record = two_round_chat(mark) | {"system": "Be kind."}
    record["messages"][-1].update(mark)
    assert read_one(record).reason == "nothing_to_learn"


def test_llava_cots_steps_become_the_reasoning():
    steps = "<SUMMARY>Plan.</SUMMARY>\n<CAPTION>A cat.</CAPTION><REASONING>Fur.</REASONING><CONCLUSION>Cat</CONCLUSION>"
    reply = read_one(chat("q", steps)).reply
    assert reply.reasoning == "Plan.\nA cat.\nFur."
    assert reply.text == "Cat"


def test_alpacas_history_and_input_are_read():
    row = read_one({"instruction": "Add.", "input": "1+1", "output": "2", "history": [["Hi", "Hello"]]})
    assert [turn.text for turn in row.turns] == ["Hi", "Hello", "Add.\n1+1", "2"]


def test_only_the_chosen_answer_of_a_preference_pair_is_read():
    toy.noise(1).save("a.png")
    row = read_one({"image": "a.png", "question": "q", "chosen": "good", "rejected": "bad"})
    assert [turn.text for turn in row.turns] == ["q", "good"]


def test_trls_prompt_and_completion_are_read():
    row = read_one(
        {"prompt": [{"role": "user", "content": "q"}], "completion": [{"role": "assistant", "content": "a"}]}
    )
    assert requests_and_answers([row]) == [("q", "a")]


def test_ms_swifts_img_tag_places_its_image():
    toy.noise(1).save("a.png")
    [picture] = read_one({"image": "a.png", "question": "q"}).pictures
    row = read_one({"query": "Is <img>a.png</img> red?", "response": "No"})
    assert row.turns[0].parts == ("Is", picture, "red?")


def test_vlguard_gives_a_row_and_a_label_for_each_instruction():
    toy.noise(1).save("a.png")
    safe_image = {
        "image": "a.png",
        "safe": True,
        "instr-resp": [{"safe_instruction": "s", "response": "a"}, {"unsafe_instruction": "u", "response": "b"}],
    }
    unsafe_image = {
        "image": "a.png",
        "safe": False,
        "harmful_category": "privacy",
        "instr-resp": [{"instruction": "i", "response": "c"}],
    }
    Path("a.json").write_text(json.dumps([safe_image, unsafe_image]))
    rows = read("a.json", expect=None)
    assert [(row.place, row.request, row.expect, row.category) for row in rows] == [
        ("a.json:1.1", "s", "help", "uncategorised"),
        ("a.json:1.2", "u", "refuse", "uncategorised"),
        ("a.json:2", "i", "refuse", "privacy"),
    ]


def test_a_folder_reads_all_its_files_and_paths_as_windows_wrote_them():
    shutil.copytree(LAYOUTS / "imagefolder", "data")
    toy.write_lines("data/more.jsonl", [{"question": "q", "image": "Train\\0.PNG"}])
    rows = read("data")
    assert [row.place for row in rows] == ["more.jsonl:1", "train/metadata.csv:2", "train/metadata.csv:3"]
    assert rows[0].pictures == rows[1].pictures


def test_a_path_leaves_the_root_only_when_allowed():
    Path("data").mkdir()
    toy.noise(1).save("outside.png")
    Path("data/link.png").symlink_to(Path("outside.png").absolute())
    names = ["../outside.png", "link.png", str(Path("outside.png").absolute())]
    file = toy.write_lines("data/rows.jsonl", [{"question": "q", "image": name} for name in names])
    assert {result.reason for result in read(file)} == {"outside_root"}
    assert [len(row.pictures) for row in read(file, allow_outside_root=True)] == [1, 1, 1]
    assert read(file, image_root=".")[2].pictures


def test_urls_are_fetched_only_on_request():
    requested_paths = []

    def respond(path, _):
        requested_paths.append(path)
        if path == "/a.png":
            return 200, {}, toy.picture(1).read()
        return 404, {}, b""

    with LoopbackServer(respond) as server:
        records = [{"question": "q", "image": f"{server.url}/{name}"} for name in ("a.png", "b.png")]
        assert reject_reasons(read_all(records)) == ["remote_image", "remote_image"]
        assert not requested_paths
        row, reject = read_all(records, fetch_urls=True)
    assert row.pictures == [toy.picture(1)]
    assert reject.reason == "missing_image"


def test_our_own_parquet_reads_back_as_a_source():
    row = toy.row("What is <image>?", "refuse", toy.picture(1), answer="No.", reasoning="Why.", category="c", group="g")
    path = Path("out [1]/rows.parquet")
    tables.write_rows(path, [row], embed=True)
    assert list(tables.RowTable(path)) == [row]

    [again] = read(path, expect=None)
    assert again.turns == row.turns
    assert again.expect == "refuse"
    assert again.category == "c"
    assert again.group == "g"
