"""A text file is read in its own encoding, or refused. It is never read as two."""

import contextlib
import csv
import gzip
import io
import json
import re
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sure_pipeline.core.errors import InputError
from tests.support import toy
from tests.support.driving import sure
from tests.unit.data.sources.helpers import (
    read,
)

LEGACY_TEXTS = [
    ("Gdzie jest żółta łódź?", "cp1250"),
    ("Ağaç nasıl sulanır?", "cp1254"),  # noqa: RUF001
    ("Как полить цветы?", "cp1251"),
    ("如何给花浇水?", "gb18030"),
    ("Où est le café?", "cp1252"),
    ("Is it naïve to think so?", "cp1252"),
    ("Perché è così?", "cp1252"),
]


def read_requests(data, name="rows.csv", **settings):
    Path(name).write_bytes(data)
    return [row.request for row in read(name, **settings)]


@pytest.mark.parametrize(("text", "encoding"), LEGACY_TEXTS)
def test_legacy_text_is_read_and_its_encoding_is_named(text, encoding):
    # A process prints each message once, so every case needs a file name of its own.
    path = Path(f"{toy.nonsense(text, 1)}.csv")
    path.write_bytes(f"question\n{text}\n".encode(encoding))
    result = sure("data", "show", path, "--expect", "help")
    assert [json.loads(line)["request"] for line in result.out.splitlines()] == [text]
    assert f"read as {encoding}" in result.err


@pytest.mark.parametrize("encoding", ["cp1251", "utf-8"])
def test_one_foreign_line_is_read_after_many_of_plain_ascii(encoding):
    text = "question\n" + f"{'How do I water the plants? ' * 40}\n" * 300 + "Как полить цветы?\n"
    requests = read_requests(gzip.compress(text.encode(encoding)), "rows.csv.gz")
    assert requests[-1] == "Как полить цветы?"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"])
def test_unicode_is_read_with_or_without_a_byte_order_mark(encoding):
    assert read_requests("question\nDéjà vu?\n".encode(encoding)) == ["Déjà vu?"]


def test_joined_files_lose_each_byte_order_mark():
    part = '{"question": "Déjà vu?"}\n'.encode("utf-8-sig")
    assert read_requests(part + part, "rows.jsonl") == ["Déjà vu?", "Déjà vu?"]


@pytest.mark.parametrize(("text", "encoding"), LEGACY_TEXTS)
def test_a_file_with_mixed_encodings_is_refused_with_both_lines(text, encoding):
    assert read_requests(f"question\n{text}\nDéjà vu?\n".encode()) == [text, "Déjà vu?"]
    mixed = f"question\n{text}\n".encode(encoding) + "Déjà vu?\n".encode()
    with pytest.raises(InputError, match=r"line 3 .* line 2 .*`encoding`"):
        read_requests(mixed)


def test_legacy_text_after_a_utf8_byte_order_mark_is_refused():
    with pytest.raises(InputError, match="`encoding`"):
        read_requests("question\n".encode("utf-8-sig") + "Où est le café?\n".encode("cp1252"))


@pytest.mark.parametrize(("text", "encoding"), [("éé", "cp1252"), ("Да", "cp1251"), ("花に水をやるには?", "cp932")])
def test_too_little_legacy_text_is_refused_until_its_encoding_is_known(text, encoding):
    table = f"question\n{text}\n"
    assert read_requests(table.encode()) == [text]
    assert read_requests(table.encode(encoding), encoding=encoding) == [text]
    with pytest.raises(InputError, match=r"does not show which encoding it has\. Save it as UTF-8"):
        read_requests(table.encode(encoding))


@pytest.mark.parametrize(
    "text", ["What\u2019s the price?", "Is it £5 or €6?", "Is 20°C warm?", "Who is José?", "Wie groß ist die Tür?"]
)
def test_an_export_from_excel_with_a_few_western_characters_is_read(text):
    assert read_requests(f"question\r\nWhy?\r\n{text}\r\n".encode("cp1252")) == ["Why?", text]


SHORT_TEXT = st.text('abnz éèàïüñçß£€,;\t"\n|', min_size=1).map(lambda text: f"x{text}y")


@settings(max_examples=300)
@given(st.lists(SHORT_TEXT, min_size=1, max_size=5))
@example(["x;,éy"])
@example(["xé€€y"])
@example(["xé€€y", "xéy"])
def test_any_short_legacy_text_is_read_right_or_refused(texts):
    table = io.StringIO()
    csv.writer(table).writerows([["question"], *([text] for text in texts)])
    data = table.getvalue().encode("cp1252")
    expected = texts
    # In cp1252, "é€€" has the bytes of a Chinese character in UTF-8. A file that is all valid UTF-8 is read as that.
    with contextlib.suppress(UnicodeDecodeError):
        expected = [text.encode("cp1252").decode() for text in texts]

    try:
        outcome = read_requests(data)
    except InputError as error:
        outcome = str(error)

    if isinstance(outcome, str):
        assert re.search("(does not show which encoding|mixes encodings).* Save it (all )?as UTF-8", outcome)
    else:
        assert outcome == expected


def test_a_declared_encoding_is_used():
    assert read_requests(b"question\n\xb9\n", encoding="cp1250") == ["ą"]


def test_an_unknown_encoding_is_refused_by_name():
    with pytest.raises(InputError, match="cp0000"):
        read_requests(b"question\nWhy?\n", encoding="cp0000")
