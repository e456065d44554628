"""Defines the raw record: one row of a file as a dict, before it is known what its columns mean."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from sure_pipeline.core.errors import RowError

MAX_NESTING = 32
HEADER_SEARCH_ROWS = 50
"""How many of a file's first rows are searched for its header, or looked at to recognise JSON lines."""

Record = dict[str, Any]
"""A row's values, by normalised column name."""
NumberedRecords = Iterator[tuple[int, Record | RowError]]
"""A file's records, each with its position. An error stands in for a record that could not be parsed."""
IsHeader = Callable[[Iterable[str]], bool]
"""Given normalised column names, tells whether they include a column that the caller needs.

The readers use it to find a table's header row, and to tell a JSON row from an object that only wraps the rows.
"""


def column_name(text: object) -> str:
    """Normalises a column's name, so that "Image Path", "image-path" and "image_path" are the same column."""
    name = str(text).replace("\ufeff", "").strip().casefold()
    return re.sub(r"[\s_-]+", "_", name)


def as_record(value: Any) -> Record | RowError:
    """Returns a parsed value as a record, or else the error that says why it is not one."""
    if not isinstance(value, dict):
        return RowError("not_a_row", "a row must be an object with named fields")
    try:
        return dict(normalise_keys(value))
    except RowError as error:
        return error


def normalise_keys(value: Any, depth: int = 0) -> Any:
    """Returns the value with the keys of all its dicts normalised as column names.

    Args:
        value: Any nesting of lists and dicts.
        depth: How many lists and dicts enclose the value.
    """
    if depth > MAX_NESTING:
        raise RowError("too_deep", f"nested over {MAX_NESTING} levels")
    if isinstance(value, list):
        return [normalise_keys(item, depth + 1) for item in value]
    if isinstance(value, dict):
        record = {column_name(key): normalise_keys(item, depth + 1) for key, item in value.items()}
        if len(record) != len(value):
            raise RowError("ambiguous", "two fields differ only in letter case or spacing")
        return record
    return value
