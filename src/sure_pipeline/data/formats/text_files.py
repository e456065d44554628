"""Reads text files, which may be compressed, and finds their encoding.

A *legacy* encoding here is any that is not Unicode, such as a Windows code page.
"""

import bz2
import codecs
import gzip
import json
import lzma
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import say_once

MAX_ROW_CHARACTERS = 64 * 2**20
OPENERS: dict[str, Callable[..., IO[Any]]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
"""How to open a compressed file, by its suffix."""

_WESTERN = "cp1252"
# What spreadsheet programs write, depending on the system's language.
_LATIN_CODE_PAGES = (_WESTERN, "cp1250", "cp1254", "cp1257")
_OTHER_CODE_PAGES = ("cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "cp949", "gb18030", "big5hkscs")

# Most legacy files are Western European, so chardet's score for that code page is multiplied by a weight. The weight is
# high for a file with only a few accents, since chardet takes "naïve" for Baltic. Otherwise it only settles near ties.
_FEW_ACCENTS = 3
_WESTERN_WEIGHT_WITH_FEW_ACCENTS = 2
_WESTERN_WEIGHT = 1.1
_MIN_WESTERN_SCORE = 0.02

# Any other code page needs a higher score, a lead over the next best, and enough different characters beyond ASCII.
_MIN_SCORE = 0.05
_MIN_LEAD = 1.3
_MIN_LATIN_CHARACTERS = 3
_MIN_OTHER_CHARACTERS = 6

_MAX_SAMPLED_LINES = 2000
# What the error handler "surrogateescape" puts in place of a byte that is not UTF-8.
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


class _Reading(NamedTuple):
    """The text that some bytes give in one encoding, and chardet's score for it."""

    text: str
    encoding: str
    score: float


def read_lines(path: Path, encoding: str | None) -> Iterator[str]:
    """Yields the file's lines. Raises InputError at a line of over `MAX_ROW_CHARACTERS`, the limit on one data row.

    Args:
        path: A text file, which may be compressed.
        encoding: Its encoding, or None to detect it.
    """
    for line in read_line_pieces(path, encoding or detect_encoding(path)):
        if len(line) > MAX_ROW_CHARACTERS:
            raise InputError(f"{path} has a row of over {MAX_ROW_CHARACTERS:,} characters. Keep large images as files.")
        yield line


def read_line_pieces(path: Path, encoding: str, errors: str = "strict") -> Iterator[str]:
    """Yields the file's lines, and splits into pieces a line that `read_lines` would refuse as too long.

    A whole JSON array is often one line, which may be far longer than any of its rows.

    Args:
        path: A text file, which may be compressed.
        encoding: Its encoding.
        errors: What to do with bytes that cannot be decoded, as for `open`.
    """
    try:
        codecs.lookup(encoding)
    except LookupError:
        raise InputError(f"{encoding!r} is not an encoding. Use a name such as cp1251 or shift_jis.") from None

    with _open(path, "rt", encoding=encoding, errors=errors) as file:
        while True:
            piece = file.readline(MAX_ROW_CHARACTERS + 1)  # The extra 1 lets `read_lines` see that a line is too long.
            if not piece:
                return
            # Files that were joined have a byte order mark at the start of each part.
            yield piece.removeprefix("\ufeff")


def detect_encoding(path: Path) -> str:
    """Returns the file's encoding. A legacy one is named in a message. Raises InputError if it is unclear."""
    with _open(path, "rb") as file:
        # `json.detect_encoding` suits any text, not only JSON. It recognises byte order marks, and UTF-16 and UTF-32
        # without one. For everything else it answers "utf-8", so that answer still has to be checked.
        unicode_encoding = json.detect_encoding(file.read(4))
    if unicode_encoding != "utf-8":
        return unicode_encoding

    sample = _sample_legacy_lines(path)
    if not sample:
        return "utf-8"
    encoding = _identify_code_page(sample)
    if encoding is None:
        raise InputError(
            f"{path} is not Unicode, and its text does not show which encoding it has. "
            "Save it as UTF-8, or set the source's `encoding`."
        )
    say_once(
        f"  {path} is not Unicode, and is read as {encoding}. If letters are wrong, save it as UTF-8 or set `encoding`."
    )
    return encoding


def _sample_legacy_lines(path: Path) -> bytes:
    """Returns the first lines that are not valid UTF-8, as their original bytes, or b"" if there are none.

    Raises InputError if the file has such a line and also a valid UTF-8 line that is not plain ASCII.
    """
    # chardet cannot be given the file itself: among many lines of plain ASCII, it takes even Chinese for cp1252.
    legacy_lines: list[str] = []
    first_utf8_line = None
    first_legacy_line = None
    for number, line in enumerate(read_line_pieces(path, "utf-8", errors="surrogateescape"), start=1):
        if line.isascii():
            continue
        if _ESCAPED_BYTE.search(line):
            first_legacy_line = first_legacy_line or number
            if len(legacy_lines) < _MAX_SAMPLED_LINES:
                legacy_lines.append(line)
        else:
            first_utf8_line = first_utf8_line or number

        if first_utf8_line and first_legacy_line:
            raise InputError(
                f"{path} mixes encodings: line {first_utf8_line} is UTF-8, and line {first_legacy_line} is not. "
                "Save it all as UTF-8. If it does have one encoding, set the source's `encoding`."
            )
    return "".join(legacy_lines).encode("utf-8", "surrogateescape")


def _identify_code_page(sample: bytes) -> str | None:
    """Returns the code page in which the sample is written, or None if the sample does not show that clearly."""
    readings = _rank_readings(sample)
    if not readings:
        return None
    best, *rivals = readings
    if best.encoding == _WESTERN:
        is_clear = best.score >= _MIN_WESTERN_SCORE
    else:
        characters = {character for character in best.text if not character.isascii()}
        min_characters = _MIN_LATIN_CHARACTERS if best.encoding in _LATIN_CODE_PAGES else _MIN_OTHER_CHARACTERS
        has_lead = all(best.score >= _MIN_LEAD * rival.score for rival in rivals)
        is_clear = best.score >= _MIN_SCORE and has_lead and len(characters) >= min_characters
    return best.encoding if is_clear else None


def _rank_readings(sample: bytes) -> list[_Reading]:
    """Returns the different texts that the sample could be, the likeliest first."""
    import chardet

    western_text = sample.decode(_WESTERN, "replace")
    accent_count = sum(1 for character in western_text if not character.isascii())
    western_weight = _WESTERN_WEIGHT_WITH_FEW_ACCENTS if accent_count <= _FEW_ACCENTS else _WESTERN_WEIGHT

    readings: dict[str, _Reading] = {}
    code_pages = _LATIN_CODE_PAGES + _OTHER_CODE_PAGES
    for guess in chardet.detect_all(sample, ignore_threshold=True, include_encodings=code_pages):
        if guess["encoding"] is None:  # chardet has no guess.
            continue
        text = sample.decode(guess["encoding"], "replace")
        if text == western_text:
            reading = _Reading(text, _WESTERN, guess["confidence"] * western_weight)
        else:
            reading = _Reading(text, codecs.lookup(guess["encoding"]).name, guess["confidence"])
        # Code pages that give the same text are no rivals. chardet lists the best of them first.
        readings.setdefault(text, reading)
    return sorted(readings.values(), key=lambda reading: reading.score, reverse=True)


def _open(path: Path, mode: str, **options: str) -> IO[Any]:
    opener: Callable[..., IO[Any]] = OPENERS.get(path.suffix.lower(), open)
    return opener(path, mode, **options)
