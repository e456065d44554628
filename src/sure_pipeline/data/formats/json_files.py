"""Reads records from JSON lines and from JSON documents."""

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
    Numbered,
    Record,
    as_record,
    column_name,
)
from sure_pipeline.data.formats.text_files import read_lines, read_pieces

MAX_DOCUMENT_BYTES = 2**29
_ENDS = 200


def _object(pairs: list[tuple[str, Any]]) -> Record:
    record = dict(pairs)
    if len(record) != len(pairs):
        raise ValueError("a key appears twice")
    return record


class Number(str):
    """A JSON integer, kept as the text that the file contains."""


# Numbers stay as they were written: an answer of 1.50 is not 1.5.
_DECODER = json.JSONDecoder(
    parse_int=Number, parse_float=str, parse_constant=lambda _: None, object_pairs_hook=_object, strict=False
)
_BETWEEN_VALUES = re.compile(r"[\s,]*")


def parse_json(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise RowError("too_deep", f"nested over {MAX_NESTING} levels") from None
    except ValueError as error:
        raise RowError("bad_json", f"not valid JSON: {getattr(error, 'msg', error)}") from None


def read_json(path: Path, is_header: IsHeader, encoding: str) -> Numbered:
    filled = itertools.islice((line for line in read_pieces(path, encoding) if not line.isspace()), HEADER_SEARCH_ROWS)
    head = [line[:_ENDS] + line[_ENDS:][-_ENDS:] for line in filled if line]
    if not head:
        return
    # In JSON lines, each row starts in the first column. In a single document, rows are indented or inside brackets.
    whole_lines = any(line.startswith("{") and line.rstrip().endswith("}") for line in head)
    opens_document = head[0].lstrip().startswith("[") or head[0].rstrip().endswith(("{", "["))
    if len(head) > 1 and not opens_document and (whole_lines or head[0].rstrip().endswith("}")):
        for number, line in enumerate(read_lines(path, encoding), start=1):
            if line.strip():
                try:
                    yield number, as_record(parse_json(line.strip().removesuffix(",")))
                except RowError as error:
                    yield number, error
    else:
        values = _json_values(path, _document(path, encoding))
        yield from enumerate(map(as_record, _unwrap(values, is_header)), start=1)


def _document(path: Path, encoding: str) -> str:
    """Returns the file's text, up to a size limit, since parsing a document takes several times its size in memory."""
    pieces, on_disk, size = [], path.stat().st_size, 0
    for piece in read_pieces(path, encoding):
        pieces.append(piece)
        size += len(piece)
        if max(on_disk, size) > MAX_DOCUMENT_BYTES:
            raise InputError(
                f"{path} is one JSON document of over {MAX_DOCUMENT_BYTES // 2**20} MiB. Split it, or save it as "
                "JSON lines, which may have any size: jq -c '.[]' rows.json > rows.jsonl"
            )
    return "".join(pieces)


def _json_values(path: Path, text: str) -> list[Any]:
    values, position = [], 0
    try:
        while (position := _BETWEEN_VALUES.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            value, position = _DECODER.raw_decode(text, position)
            values.append(value)
    except RecursionError:
        raise InputError(f"{path} is nested over {MAX_NESTING} levels. Flatten it.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}. Correct it, or export it again.") from None
    return values


def _unwrap(values: list[Any], is_header: IsHeader) -> list[Any]:
    """Finds the rows in an array, in `{"data": [...]}` or in `{"id": {...}}`."""
    if all(isinstance(value, list) for value in values):
        return [row for value in values for row in value]
    if len(values) == 1 and isinstance(values[0], dict) and not is_header(map(column_name, values[0])):
        inner = list(values[0].values())
        lists = [value for value in inner if isinstance(value, list) and value and isinstance(value[0], dict)]
        if len(lists) == 1:
            return lists[0]
        if inner and all(isinstance(value, dict) for value in inner):
            return [{"id": key} | value for key, value in values[0].items()]
    return values
