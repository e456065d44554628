"""Reads text files, which may be compressed, and detects their encoding."""

import bz2
import codecs
import functools
import gzip
import itertools
import json
import lzma
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import say_once

MAX_ROW_CHARACTERS = 64 * 2**20
OPENERS: dict[str, Callable[..., IO[Any]]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_UNDECODED = re.compile("[\udc80-\udcff]")
# The legacy encodings that spreadsheet programs use, depending on the system language.
_WESTERN = "cp1252"
_CODE_PAGES = (_WESTERN, "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874")
_EAST_ASIAN = ("cp932", "cp949", "gb18030", "big5hkscs")
# Favour cp1252: detection is unreliable when a file has few accented letters, and most such files are Western.
_WESTERN_ODDS = 2
_LINES_SAMPLED = 2000


def read_lines(path: Path, encoding: str | None) -> Iterator[str]:
    for line in read_pieces(path, encoding):
        if len(line) > MAX_ROW_CHARACTERS:
            raise InputError(f"{path} has a row of over {MAX_ROW_CHARACTERS:,} characters. Keep large images as files.")
        yield line


def read_pieces(path: Path, encoding: str | None) -> Iterator[str]:
    """Yields the file's lines, splitting very long ones into pieces, since a whole JSON array is often one line."""
    opener = OPENERS.get(path.suffix.lower(), open)
    with opener(path, "rb") as raw:
        unicode = json.detect_encoding(raw.read(4))
    try:
        codecs.lookup(encoding or unicode)
    except LookupError:
        raise InputError(f"{encoding!r} is not an encoding. Use a name such as cp1251 or shift_jis.") from None
    errors = "surrogateescape" if encoding is None and unicode.startswith("utf-8") else "strict"

    def pieces() -> Iterator[str]:
        with opener(path, "rt", encoding=encoding or unicode, errors=errors) as file:
            yield from iter(functools.partial(file.readline, MAX_ROW_CHARACTERS + 1), "")

    legacy = None
    for line in pieces():
        if not line.isascii() and _UNDECODED.search(line):  # Per line: joined files can mix encodings.
            legacy = legacy or _detect(path, filter(_UNDECODED.search, pieces()))
            line = _as_saved(line).decode(legacy)
        yield line.removeprefix("\ufeff")


def _as_saved(line: str) -> bytes:
    return line.encode("utf-8", "surrogateescape")


def _detect(path: Path, lines: Iterator[str]) -> str:
    import chardet

    sample = b"".join(map(_as_saved, itertools.islice(lines, _LINES_SAMPLED)))
    guesses = chardet.detect_all(sample, True, include_encodings=_CODE_PAGES + _EAST_ASIAN)
    chances = {codecs.lookup(each["encoding"] or _WESTERN).name: each["confidence"] for each in guesses}
    best = max(chances, key=lambda name: chances[name] * (_WESTERN_ODDS if name == _WESTERN else 1))
    say_once(
        f"  {path} is not Unicode, and is read as {best}. If letters are wrong, save it as UTF-8 or set `encoding`."
    )
    return best
