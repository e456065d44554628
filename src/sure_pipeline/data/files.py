"""Turns a file, as people and spreadsheets save it, into records with their places."""

import codecs
import csv
import itertools
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from sure_pipeline.errors import InputError, RowError

MAX_ROW_CHARACTERS = 64 * 2**20
MAX_NESTING = 32
SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx", ".parquet")
_HEADER_SEARCH_ROWS = 50
_UNDECODED = re.compile("[\udc80-\udcff]+")

Record = dict[str, Any]
Numbered = Iterator[tuple[int, Record | RowError]]
IsHeader = Callable[[Iterable[str]], bool]


def column_name(text: object) -> str:
    return re.sub(r"[\s_-]+", "_", str(text).replace("\ufeff", "").strip().casefold())


def read_records(path: Path, is_header: IsHeader, encoding: str | None = None) -> Numbered:
    """Numbers are lines in text files, rows in sheets, and positions from 1 in arrays and Parquet."""
    try:
        with path.open("rb") as file:
            magic = file.read(4)
        if magic == b"PAR1" or path.suffix.lower() == ".parquet":
            yield from _parquet(path)
        elif magic == b"PK\x03\x04":
            yield from _workbook(path, is_header)
        elif magic == b"\xd0\xcf\x11\xe0":
            raise InputError(f"{path} is an old or encrypted Excel file. Save it as .xlsx or CSV.")
        elif _looks_like_json(path, encoding):
            yield from _json(path, is_header, encoding)
        else:
            yield from _delimited(path, is_header, encoding)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from None
    except UnicodeError:
        raise InputError(f"Cannot decode {path}. Save it as UTF-8, or set the source's `encoding`.") from None


def read_lines(path: Path, encoding: str | None) -> Iterator[str]:
    for line in _pieces(path, encoding):
        if len(line) > MAX_ROW_CHARACTERS:
            raise InputError(f"{path} has a row of over {MAX_ROW_CHARACTERS:,} characters. Keep large images as files.")
        yield line


def _pieces(path: Path, encoding: str | None) -> Iterator[str]:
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


def _looks_like_json(path: Path, encoding: str | None) -> bool:
    if path.suffix.lower() in (".csv", ".tsv"):
        return False
    first = next((line for line in _pieces(path, encoding) if line.strip()), "")
    return path.suffix.lower() in SUFFIXES or first.lstrip().startswith(("{", "["))


def _object(pairs: list[tuple[str, Any]]) -> Record:
    record = dict(pairs)
    if len(record) != len(pairs):
        raise ValueError("a key appears twice")
    return record


class Number(str):
    """A whole number of JSON, as it was written."""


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


def _json(path: Path, is_header: IsHeader, encoding: str | None) -> Numbered:
    head = list(itertools.islice(filter(str.strip, _pieces(path, encoding)), _HEADER_SEARCH_ROWS))
    if not head:
        return
    # Rows of JSON lines start at the margin; those of a document are indented or within brackets.
    whole_lines = any(line.startswith("{") and line.rstrip().endswith("}") for line in head)
    opens_document = head[0].lstrip().startswith("[") or head[0].rstrip().endswith(("{", "["))
    if len(head) > 1 and not opens_document and (whole_lines or head[0].rstrip().endswith("}")):
        for number, line in enumerate(read_lines(path, encoding), start=1):
            if line.strip():
                try:
                    yield number, _as_record(parse_json(line.strip().removesuffix(",")))
                except RowError as error:
                    yield number, error
    else:
        values = _json_values(path, "".join(_pieces(path, encoding)))
        yield from enumerate(map(_as_record, _unwrap(values, is_header)), start=1)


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


def _as_record(value: Any) -> Record | RowError:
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


def _delimited(path: Path, is_header: IsHeader, encoding: str | None) -> Numbered:
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    head = list(itertools.islice(read_lines(path, encoding), _HEADER_SEARCH_ROWS))

    def header_width(delimiter: str) -> int:
        rows = (next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []) for line in head)
        return max((len(cells) for cells in rows if is_header(map(column_name, cells))), default=0)

    reader = csv.reader(
        read_lines(path, encoding), delimiter=max(",;\t|", key=header_width), skipinitialspace=True, strict=True
    )

    def rows() -> Iterator[tuple[int, list[str]]]:
        line = 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            # After a stray quote there is no telling where the next row starts.
            raise InputError(f"{path}:{line}: broken quoting ({error}). Close or double the quote.") from None

    yield from _under_header(path, rows(), is_header)


def _under_header(path: Path, rows: Iterator[tuple[int, list[str]]], is_header: IsHeader) -> Numbered:
    filled = ((number, cells) for number, cells in rows if any(cell.strip() for cell in cells))
    head = list(itertools.islice(filled, _HEADER_SEARCH_ROWS))
    candidates = [index for index, (_, cells) in enumerate(head) if is_header(map(column_name, cells))]
    if not candidates:
        raise InputError(
            f"{path} has no header row with the columns needed, such as `request` or `question`. "
            "Add one, or name yours with the source's `columns`."
        )
    # A title may be a column's name too, but it fills a single cell.
    start = next((index for index in candidates if sum(map(bool, head[index][1])) > 1), candidates[0])
    header = [column_name(cell) for cell in head[start][1]]
    while not header[-1]:
        header.pop()
    named = [name for name in header if name]
    if len(set(named)) != len(named):
        raise InputError(f"{path}:{head[start][0]}: two columns have the same name. Rename one.")
    for number, cells in itertools.chain(head[start + 1 :], filled):
        if len(cells) < len(header) or any(cell.strip() for cell in cells[len(header) :]):
            yield number, RowError("bad_cells", f"{len(cells)} cells under a header of {len(header)}")
        elif [column_name(cell) for cell in cells[: len(header)]] == header:
            yield number, RowError("repeated_header", "the header appears again")
        else:
            yield number, {name: cell for name, cell in zip(header, cells, strict=False) if name}


def _workbook(path: Path, is_header: IsHeader) -> Numbered:
    import openpyxl

    with path.open("rb") as file:
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        except (zipfile.BadZipFile, KeyError, OSError, SyntaxError):
            raise InputError(f"{path} is a zip file but no readable workbook. Unpack it, or save it again.") from None

        def rows(sheet: Any) -> Iterator[tuple[int, list[str]]]:
            sheet.reset_dimensions()  # Some writers state too small a range, which would drop rows.
            width = 0
            for number, cells in enumerate(sheet.iter_rows(), start=1):
                width = max(width, len(cells))
                yield number, [_shown(cell) for cell in cells] + [""] * (width - len(cells))

        sheets = [
            sheet
            for sheet in book.worksheets
            if any(is_header(map(column_name, cells)) for _, cells in itertools.islice(rows(sheet), 50))
        ]
        if len(sheets) > 1:
            titles = ", ".join(sheet.title for sheet in sheets)
            raise InputError(f"{path} has rows on several sheets ({titles}). Save each as a file of its own.")
        yield from _under_header(path, rows((sheets or book.worksheets)[0]), is_header)


def _shown(cell: Any) -> str:
    """What the spreadsheet displays, for the formats in which a number stands for text."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        if shape := re.fullmatch(r"(0+)(?:\.(0+))?(%?)", cell.number_format):
            decimals = len(shape[2] or "")
            width = len(shape[1]) + (decimals + 1 if decimals else 0)
            return f"{value * (100 if shape[3] else 1):0{width}.{decimals}f}{shape[3]}"
        return f"{value:.15g}"
    return str(value).removesuffix(" 00:00:00") if cell.is_date else str(value)


def _parquet(path: Path) -> Numbered:
    import pyarrow as pa
    import pyarrow.parquet as pq
    from datasets.exceptions import DatasetGenerationError

    from sure_pipeline import tables

    try:
        if pq.read_metadata(path).num_rows:
            yield from arrow_records(tables.open_parquet(path))
    except (pa.ArrowException, DatasetGenerationError) as error:
        raise InputError(f"{path} is not a readable Parquet file ({error}). Export it again.") from None


def arrow_records(table: Any) -> Numbered:
    from sure_pipeline import tables

    return enumerate(map(_as_record, tables.records_of(table)), start=1)
