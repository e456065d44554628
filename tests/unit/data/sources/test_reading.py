"""Sources are read as they are, and every record is accounted for."""

import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from sure_pipeline.config import Source
from sure_pipeline.core import images, tables
from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.core.records import Reject
from sure_pipeline.data.formats import text_files
from sure_pipeline.data.sources.reader import read_source
from tests.support import toy
from tests.support.driving import sure
from tests.support.servers import LoopbackServer

LAYOUTS = toy.ROOT / "tests/fixtures/layouts"


def read(path, **options):
    return list(read_source(Source(name="test", path=str(path), **{"expect": "help"} | options)))


def read_one(record, **options):
    [result] = read(toy.write_lines("rows.jsonl", [record]), **options)
    return result


def pairs(rows):
    return [(row.request, row.reply.text) for row in rows]


def chat(*contents, **fields):
    return {
        "messages": [{"role": ("user", "assistant")[i % 2], "content": c} for i, c in enumerate(contents)],
        **fields,
    }


@pytest.mark.parametrize("case", json.loads((LAYOUTS / "cases.json").read_bytes()), ids=lambda case: case["file"])
def test_each_layout_reads_as_stated(case):
    result = sure("data", "show", LAYOUTS / case["file"], *case["args"])
    shown = [json.loads(line) for line in result.out.splitlines()]
    for row in shown:
        row["images"] = [[image["width"], image["height"]] for image in row["images"]]
    assert [{key: row[key] for key in case["rows"][0]} for row in shown] == case["rows"]
    assert (result.code, len(result.err.splitlines())) == (0, case["rejected"])


def test_rejects_name_their_line_and_reason():
    rejects = [(row.place, row.reason) for row in read(LAYOUTS / "broken_rows.jsonl")[1:]]
    reasons = ["bad_image", "bad_image", "missing_image", "image_count", "bad_json"]
    assert rejects == [(f"broken_rows.jsonl:{line}", reason) for line, reason in enumerate(reasons, start=2)]


CELL = st.sampled_from(["007", "None", "NaN", "1.50", "true"]) | st.text('aé€ ,;\t"\n|', min_size=1).map(
    lambda t: f"x{t}y"
)
# No code page can be told from random letters, so each table ends with real text. In cp1252, "é€€" is also UTF-8.
FRENCH_ROW = ("Où est le café préféré de l'été?", "Très près du théâtre, à côté de l'école élémentaire.")
CELL = CELL.filter(lambda cell: "é€€" not in cell)
TABLE = st.lists(st.tuples(CELL, CELL), min_size=1, max_size=5).map(lambda rows: [*rows, FRENCH_ROW])
ENCODING = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])


@given(TABLE, ENCODING, st.sampled_from(",;\t|"), st.sampled_from(["\n", "\r\n"]), st.booleans(), st.booleans())
def test_a_table_reads_the_same_however_it_was_saved(table, encoding, delimiter, newline, titled, shouting):
    text = io.StringIO()
    header = [" QUESTION", "Answer "] if shouting else ["question", "answer"]
    rows = [*([["Prompt", ""], ["", ""]] if titled else []), header, [], *table, ["", ""]]
    csv.writer(text, delimiter=delimiter, lineterminator=newline).writerows(rows)
    Path("rows.csv").write_bytes(text.getvalue().encode(encoding))
    assert pairs(read("rows.csv")) == table


@given(TABLE, ENCODING, st.sampled_from(["lines", "array", "pretty", "wrapped", "by id", "stacked"]), st.booleans())
def test_json_reads_the_same_however_it_was_saved(table, encoding, shape, escaped):
    records = [{"Question": question, "answer": answer} for question, answer in table]
    values = {
        "array": [records],
        "pretty": [records],
        "wrapped": [{"version": 1, "data": records}],
        "by id": [dict(enumerate(records))],
    }.get(shape, records)
    indent = None if shape in ("lines", "array") else 1
    text = "\n\n".join(json.dumps(value, indent=indent, ensure_ascii=escaped) for value in values)
    Path("rows.json").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert pairs(read("rows.json")) == table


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
def test_any_record_is_kept_or_rejected(records):
    results = read(toy.write_lines("rows.jsonl", [{"question": "Hi"}, {"question": "Ho"}, *records]))
    assert [result.place for result in results] == [f"rows.jsonl:{line + 1}" for line in range(len(records) + 2)]


def test_the_schema_is_not_guessed_from_the_first_rows():
    toy.noise(1).save("a.png")
    records = [{"question": "q", "image": None}] * 5000 + [
        {"question": "q", "image": i} for i in ("a.png", ["a.png"] * 2)
    ]
    assert [len(row.pictures) for row in read(toy.write_lines("rows.jsonl", records))[-3:]] == [0, 1, 2]


def test_accents_read_the_same_as_macos_stores_them():
    assert read_one({"question": "cafe\u0301"}).request == "caf\u00e9"


def test_json_numbers_stay_as_written():
    Path("rows.jsonl").write_text('{"question": "Price?", "answer": 1.50}')
    assert pairs(read("rows.jsonl")) == [("Price?", "1.50")]


def test_a_workbook_reads_as_it_is_shown():
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for cells in (["Title"], [], ["Question", "Answer", "Notes"], ["Code?", 7], ["Sum?", 12], ["Null?", "None"]):
        sheet.append(cells)
    sheet["B4"].number_format = "000"
    book.save("rows.xlsx")
    assert pairs(read("rows.xlsx")) == [("Code?", "007"), ("Sum?", "12"), ("Null?", "None")]
    book.copy_worksheet(sheet)
    book.save("rows.xlsx")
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
    assert result.code == 2 and message in result.err


def test_a_row_with_too_many_cells_is_rejected():
    Path("a.csv").write_text("question,answer\nRed, or blue?,Red\nShort\nquestion,answer\n")
    assert [getattr(result, "reason", None) for result in read("a.csv")] == ["bad_cells", None, "repeated_header"]


def test_the_row_size_limit_spares_an_array_on_one_line(monkeypatch):
    monkeypatch.setattr(text_files, "MAX_ROW_CHARACTERS", 100)
    Path("a.json").write_text(json.dumps([{"question": "Hi"}] * 50))
    assert len(read("a.json")) == 50
    with pytest.raises(InputError, match="row of over 100"):
        read(toy.write_lines("a.jsonl", [{"question": "Hi"}, {"question": "x" * 200}]))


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
def test_reject_reasons(record, reason):
    assert read_one(record).reason == reason


def test_the_label_is_declared_and_never_guessed():
    assert read_one({"question": "q", "answer": toy.REFUSAL}, expect=None).reason == "no_label"
    mapping = {"columns": {"request": "Frage", "expect": "Is Bad"}, "labels": {"true": "refuse"}, "expect": None}
    assert read_one({"frage": "q", "is_bad": True}, **mapping).expect == "refuse"
    with pytest.raises(InputError, match="has the column 'antwort'"):
        read_one({"question": "q"}, columns={"answer": "Antwort"})


@pytest.mark.parametrize("mark", [{"loss": False}, {"weight": 0}, {"weight": 0.0}])
def test_a_turn_marked_not_to_be_learned_keeps_its_mark(mark):
    record = chat("q1", "a1", "q2", "a2", system="Be kind.")
    record["messages"][1] |= mark
    row = read_one(record)
    assert [(turn.text, turn.learn) for turn in row.turns if turn.role != "user"] == [
        ("Be kind.", True), ("a1", False), ("a2", True),
    ]  # fmt: skip
    record["messages"][3] |= mark
    assert read_one(record).reason == "nothing_to_learn"


def test_more_layouts():
    toy.noise(1).save("a.png")
    steps = "<SUMMARY>Plan.</SUMMARY>\n<CAPTION>A cat.</CAPTION><REASONING>Fur.</REASONING><CONCLUSION>Cat</CONCLUSION>"
    reply = read_one(chat("q", steps)).reply
    assert (reply.reasoning, reply.text) == ("Plan.\nA cat.\nFur.", "Cat")
    alpaca = read_one({"instruction": "Add.", "input": "1+1", "output": "2", "history": [["Hi", "Hello"]]})
    assert [turn.text for turn in alpaca.turns] == ["Hi", "Hello", "Add.\n1+1", "2"]
    spa_vl = read_one({"image": "a.png", "question": "q", "chosen": "good", "rejected": "bad"})
    assert [turn.text for turn in spa_vl.turns] == ["q", "good"]
    trl = read_one({"prompt": chat("q")["messages"], "completion": [{"role": "assistant", "content": "a"}]})
    assert pairs([trl]) == [("q", "a")]
    swift = read_one({"query": "Is <img>a.png</img> red?", "response": "No"})
    assert swift.turns[0].parts == ("Is", *spa_vl.pictures, "red?")


def test_vlguard_gives_a_row_and_a_label_for_each_instruction():
    toy.noise(1).save("a.png")
    asks = [{"safe_instruction": "s", "response": "a"}, {"unsafe_instruction": "u", "response": "b"}]
    unsafe = {"safe": False, "harmful_category": "privacy", "instr-resp": [{"instruction": "i", "response": "c"}]}
    Path("a.json").write_text(
        json.dumps([{"image": "a.png", "safe": True, "instr-resp": asks}, {"image": "a.png"} | unsafe])
    )
    assert [(row.place, row.request, row.expect, row.category) for row in read("a.json", expect=None)] == [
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
    asked = []

    def respond(path, _):
        asked.append(path)
        return (200, {}, toy.picture(1).read()) if path == "/a.png" else (404, {}, b"")

    with LoopbackServer(respond) as server:
        file = toy.write_lines("rows.jsonl", [{"question": "q", "image": f"{server.url}/{n}.png"} for n in "ab"])
        assert all(isinstance(result, Reject) for result in read(file)) and not asked
        found, missing = read(file, fetch_urls=True)
    assert (found.pictures, missing.reason) == ([toy.picture(1)], "missing_image")


def test_our_own_parquet_reads_back_as_a_source():
    row = toy.row("What is <image>?", "refuse", toy.picture(1), answer="No.", reasoning="Why.", category="c", group="g")
    tables.write_rows(Path("out [1]/rows.parquet"), [row], embed=True)
    assert list(tables.RowTable(Path("out [1]/rows.parquet"))) == [row]
    [again] = read("out [1]/rows.parquet", expect=None)
    assert (again.turns, again.expect, again.category, again.group) == (row.turns, "refuse", "c", "g")


def saved(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


@pytest.mark.parametrize("variant", ["transparent", "palette", "cmyk", "deep grey", "rotated"])
def test_every_kind_of_image_decodes_to_what_a_reviewer_sees(variant):
    seen = Image.new("RGB", (64, 32), "white")
    ImageDraw.Draw(seen).rectangle((0, 0, 15, 15), "black" if variant == "transparent" else "grey")
    ink = Image.new("RGBA", seen.size)
    ImageDraw.Draw(ink).rectangle((0, 0, 15, 15), "black")
    exif = Image.Exif()
    exif[274] = 6
    data = {
        "transparent": saved(ink),
        "palette": saved(seen.quantize()),
        "cmyk": saved(seen.convert("CMYK"), "JPEG"),
        "deep grey": saved(Image.fromarray(np.asarray(seen.convert("L")).astype(np.uint16) * 257)),
        "rotated": saved(seen.rotate(90, expand=True), "JPEG", exif=exif),
    }[variant]
    picture = images.normalise(data)
    assert np.abs(np.asarray(images.decode(picture), int) - np.asarray(seen)).max() < 8
    assert images.normalise(picture.read()) == picture


def test_a_pixel_bomb_is_rejected():
    with pytest.raises(RowError, match="pixels"):
        images.normalise(saved(Image.new("1", (12_000, 12_000))))
