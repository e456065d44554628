"""Raw records, as read from a file before their layout is known."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from sure_pipeline.core.errors import RowError

MAX_NESTING = 32
HEADER_SEARCH_ROWS = 50

Record = dict[str, Any]
Numbered = Iterator[tuple[int, Record | RowError]]
IsHeader = Callable[[Iterable[str]], bool]


def column_name(text: object) -> str:
    return re.sub(r"[\s_-]+", "_", str(text).replace("\ufeff", "").strip().casefold())


def as_record(value: Any) -> Record | RowError:
    if not isinstance(value, dict):
        return RowError("not_a_row", "a row must be an object with named fields")
    try:
        return dict(normalise_keys(value))
    except RowError as error:
        return error


def normalise_keys(value: Any, depth: int = 0) -> Any:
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
