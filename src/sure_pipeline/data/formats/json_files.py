"""Reads records from JSON lines and from JSON documents.

A *record* is one row of a data file, as a dict. In JSON lines, a row that cannot be parsed is yielded as a `RowError`
in its record's place, and reading goes on. A *document* is parsed as a whole, so an error in it raises `InputError`.
"""

import itertools
import json
import re
from pathlib import Path
from typing import Any

from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.data.formats.raw import (
    HEADER_SEARCH_ROWS,
    MAX_NESTING,
    IsHeader,
    NumberedRecords,
    Record,
    as_record,
    column_name,
)
from sure_pipeline.data.formats.text_files import read_line_pieces, read_lines

MAX_DOCUMENT_BYTES = 2**29
_PREVIEW_CHARACTERS_AT_EACH_END = 200
# The first character that is not white space or a comma.
_START_OF_VALUE = re.compile(r"[^\s,]")


class JsonInteger(str):
    """A JSON integer, kept as the text that the file contains. The type lets a reader tell 2 from the string "2"."""


def _build_object(pairs: list[tuple[str, Any]]) -> Record:
    """Returns a JSON object as a dict, and refuses a repeated key, which `json` would drop silently."""
    record = dict(pairs)
    if len(record) != len(pairs):
        raise ValueError("a key appears twice")
    return record


_DECODER = json.JSONDecoder(
    # Numbers stay as they were written: an answer of 1.50 is not 1.5.
    parse_int=JsonInteger,
    parse_float=str,
    parse_constant=lambda _: None,  # NaN and Infinity are read as missing values.
    object_pairs_hook=_build_object,
    strict=False,  # Allows raw line breaks and tabs inside strings.
)


def parse_json(text: str) -> Any:
    """Parses one JSON value, keeping its numbers as text. Raises RowError if it is not valid."""
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise RowError("too_deep", f"nested over {MAX_NESTING} levels") from None
    except ValueError as error:
        raise RowError("bad_json", f"not valid JSON: {getattr(error, 'msg', error)}") from None


def read_json(path: Path, is_header: IsHeader, encoding: str) -> NumberedRecords:
    """Yields the records of a file of JSON lines or of a JSON document. The content decides which, not the suffix.

    Each record comes with its number, from 1: its line in JSON lines, or its position among a document's rows.

    Args:
        path: The file, which may be compressed.
        is_header: Given an object's keys, says whether they include a column that the caller needs. If they do, the
            object is a row. If not, it may be a wrapper around the rows.
        encoding: The file's encoding.
    """
    if _is_json_lines(_preview_lines(path, encoding)):
        yield from _read_json_lines(path, encoding)
        return
    values = _parse_document(path, _read_document(path, encoding))
    for number, row in enumerate(_find_rows(values, is_header), start=1):
        yield number, as_record(row)


def _preview_lines(path: Path, encoding: str) -> list[str]:
    """Returns the first lines that are not blank. A long line loses its middle, which may be a whole image.

    A line that is too long to read at once arrives in pieces, and each piece then counts as a line.
    """
    non_blank_lines = (line for line in read_line_pieces(path, encoding) if not line.isspace())
    preview = []
    for line in itertools.islice(non_blank_lines, HEADER_SEARCH_ROWS):
        if line:  # A piece that held only a byte order mark is empty, and `isspace` lets it through.
            start = line[:_PREVIEW_CHARACTERS_AT_EACH_END]
            rest = line[_PREVIEW_CHARACTERS_AT_EACH_END:]
            preview.append(start + rest[-_PREVIEW_CHARACTERS_AT_EACH_END:])
    return preview


def _is_json_lines(preview: list[str]) -> bool:
    """Returns whether a file that starts with these lines has one row on each line, and is not one document."""
    if len(preview) < 2:
        return False  # A single line can be read as a document, whichever it is.
    first_line = preview[0].strip()
    if first_line.startswith("[") or first_line.endswith(("{", "[")):  # An array, or a value that spans lines.
        return False
    if first_line.endswith("}"):
        return True
    # The first line may be a damaged row, so look for any line that is a whole object and is not indented.
    # In a single document, the rows would be indented or inside brackets.
    return any(line.startswith("{") and line.rstrip().endswith("}") for line in preview)


def _read_json_lines(path: Path, encoding: str) -> NumberedRecords:
    for number, line in enumerate(read_lines(path, encoding), start=1):
        text = line.strip()
        if not text:
            continue
        try:
            # A line may end in a comma, as it would in an array.
            yield number, as_record(parse_json(text.removesuffix(",")))
        except RowError as error:
            yield number, error


def _read_document(path: Path, encoding: str) -> str:
    """Returns the file's text, up to a size limit, since parsing a document takes several times its size in memory."""
    size_on_disk = path.stat().st_size
    size_read = 0
    pieces = []
    for piece in read_line_pieces(path, encoding):
        pieces.append(piece)
        size_read += len(piece)
        # The size on disk refuses a plain file at once. A compressed file's size shows only as it is read.
        if max(size_on_disk, size_read) > MAX_DOCUMENT_BYTES:
            raise InputError(
                f"{path} is one JSON document of over {MAX_DOCUMENT_BYTES // 2**20} MiB. Split it, or save it as "
                "JSON lines, which may have any size: jq -c '.[]' rows.json > rows.jsonl"
            )
    return "".join(pieces)


def _parse_document(path: Path, text: str) -> list[Any]:
    """Returns the top-level values of a document. There are several if it was written by appending."""
    values = []
    next_value = _START_OF_VALUE.search(text)
    while next_value:
        try:
            value, end = _DECODER.raw_decode(text, next_value.start())
        except RecursionError:
            raise InputError(f"{path} is nested over {MAX_NESTING} levels. Flatten it.") from None
        except ValueError as error:
            raise InputError(f"{path} is not valid JSON: {error}. Correct it, or export it again.") from None
        values.append(value)
        next_value = _START_OF_VALUE.search(text, end)
    return values


def _find_rows(values: list[Any], is_header: IsHeader) -> list[Any]:
    """Returns the rows among a document's top-level values.

    If all the values are arrays, the rows are their items. If there is only one object, and it has no column that the
    caller needs, it may wrap the rows. Otherwise each value is itself a row.
    """
    if all(isinstance(value, list) for value in values):
        return list(itertools.chain.from_iterable(values))
    if len(values) == 1 and isinstance(values[0], dict) and not is_header(map(column_name, values[0])):
        return _unwrap_rows(values[0])
    return values


def _unwrap_rows(wrapper: dict[str, Any]) -> list[Any]:
    """Returns the rows in `{"data": [row, ...]}` or in `{id: row, ...}`. Any other object is itself the only row."""
    lists_of_objects = []
    for value in wrapper.values():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            lists_of_objects.append(value)
    if len(lists_of_objects) == 1:
        return lists_of_objects[0]
    if wrapper and all(isinstance(value, dict) for value in wrapper.values()):
        return [{"id": key} | row for key, row in wrapper.items()]
    return [wrapper]
