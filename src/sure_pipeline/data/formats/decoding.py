"""Reads text in the encodings that people save it in."""

import codecs
import json
import re
from collections.abc import Iterator
from pathlib import Path

from sure_pipeline.core.errors import InputError

MAX_ROW_CHARACTERS = 64 * 2**20
_UNDECODED = re.compile("[\udc80-\udcff]+")


def read_lines(path: Path, encoding: str | None) -> Iterator[str]:
    for line in read_pieces(path, encoding):
        if len(line) > MAX_ROW_CHARACTERS:
            raise InputError(f"{path} has a row of over {MAX_ROW_CHARACTERS:,} characters. Keep large images as files.")
        yield line


def read_pieces(path: Path, encoding: str | None) -> Iterator[str]:
    """Lines, with a very long one in several pieces: a whole JSON array is often a single line."""
    with path.open("rb") as raw:
        detected = json.detect_encoding(raw.read(4))
    try:
        codecs.lookup(encoding or detected)
    except LookupError:
        raise InputError(f"{encoding!r} is not an encoding. Use a name such as cp1251 or shift_jis.") from None
    lenient = encoding is None and detected.startswith("utf-8")
    with path.open(encoding=encoding or detected, errors="surrogateescape" if lenient else "strict") as file:
        while line := file.readline(MAX_ROW_CHARACTERS + 1):
            yield line if line.isascii() else _UNDECODED.sub(_as_windows_1252, line).removeprefix("\ufeff")


def _as_windows_1252(match: re.Match[str]) -> str:
    # Western text has its accents apart. A long run is another script, which would turn to nonsense.
    if len(match[0]) > 3:
        raise UnicodeError
    return match[0].encode("utf-8", "surrogateescape").decode("cp1252")
