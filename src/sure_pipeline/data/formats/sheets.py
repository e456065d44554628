"""Turns a sheet, which is the grid of cells in a CSV file or a workbook, into records.

People put a title above the table and totals below it, so the header row has to be searched for.
"""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.core.progress import say_once
from sure_pipeline.data.formats.raw import HEADER_SEARCH_ROWS, IsHeader, NumberedRecords, Record, column_name

_MAX_NAME_CHARACTERS = 200
# "Total" or "sum", in several languages. The two escaped words are Chinese and Japanese.
_TOTAL = re.compile(
    r"(?:grand |sub)?(?:totals?|totale|totaal|sum|summe|gesamt\w*|somme|\u5408\u8ba1|\u5408\u8a08):?", re.IGNORECASE
)
_ONLY_DIGITS_AND_SIGNS = re.compile(r"[\W\d]*")


class NoHeaderError(InputError):
    """No row of a table names a column that its reader needs."""


class SheetRow(NamedTuple):
    """The cells of one row, and the line or row number at which it starts."""

    number: int
    cells: list[str]


def read_sheet(path: Path, rows: Iterator[SheetRow], is_header: IsHeader) -> NumberedRecords:
    """Yields each row below the header as its number and a record, which is a dict of cells by column name.

    For a malformed row, a `RowError` is yielded in place of the record, not raised, so that reading goes on.

    Args:
        path: The file, for messages.
        rows: All the rows of the sheet.
        is_header: Given a row's cells as column names, tells whether they include a column that the caller needs.
    """
    non_blank_rows = (row for row in rows if _has_text(row.cells))
    first_rows = list(itertools.islice(non_blank_rows, HEADER_SEARCH_ROWS))
    header_index = _find_header(path, first_rows, is_header)
    header = _parse_header(path, first_rows[header_index])

    body = itertools.chain(first_rows[header_index + 1 :], non_blank_rows)
    for row, is_last in _flag_last(body):
        if _has_text(row.cells[len(header) :]):
            yield row.number, RowError("bad_cells", f"{len(row.cells)} cells under a header of {len(header)}")
        elif as_column_names(row.cells[: len(header)]) == header:
            yield row.number, RowError("repeated_header", "the header appears again")
        elif is_last and "".join(row.cells).strip() == "```":
            continue  # This line closes the Markdown code block that the table was copied from.
        elif is_last and _is_total(row.cells):
            say_once(f"  {path}:{row.number} is a row of totals, and is left out.")
        else:
            yield row.number, _build_record(header, row.cells)


def as_column_names(cells: list[str]) -> list[str]:
    """Returns the names that the cells would give their columns, to test whether they are a header."""
    return [column_name(cell[:_MAX_NAME_CHARACTERS]) for cell in cells]


def _has_text(cells: list[str]) -> bool:
    return "".join(cells).strip() != ""


def _find_header(path: Path, rows: list[SheetRow], is_header: IsHeader) -> int:
    """Returns the index of the header among the rows."""
    candidates = []
    for index, row in enumerate(rows):
        if is_header(as_column_names(row.cells)):
            candidates.append(index)
    if not candidates:
        raise NoHeaderError(
            f"{path} has no header row with the columns needed, such as `request` or `question`. "
            "If it has other names, map them with the source's `columns`. Otherwise add a header."
        )
    # A title above the table can match a column name, so prefer a row that fills more than one cell.
    for index in candidates:
        filled_cells = [cell for cell in rows[index].cells if cell]
        if len(filled_cells) > 1:
            return index
    return candidates[0]


def _parse_header(path: Path, row: SheetRow) -> list[str]:
    """Returns the column names, up to the last column that has one."""
    header = [column_name(cell) for cell in row.cells]
    while not header[-1]:  # This ends, since `is_header` found a name in the row.
        header.pop()
    names = [name for name in header if name]
    if len(set(names)) != len(names):
        raise InputError(f"{path}:{row.number}: two columns have the same name. Rename one.")
    return header


def _flag_last(rows: Iterator[SheetRow]) -> Iterator[tuple[SheetRow, bool]]:
    """Yields each row, and whether it is the last."""
    row = next(rows, None)
    while row is not None:
        next_row = next(rows, None)
        yield row, next_row is None
        row = next_row


def _is_total(cells: list[str]) -> bool:
    """Returns whether the row has the word for a total, and after it only figures."""
    texts = [cell.strip() for cell in cells if cell.strip()]
    if not _TOTAL.fullmatch(texts[0]):  # There is one, since `read_sheet` has dropped the blank rows.
        return False
    return _ONLY_DIGITS_AND_SIGNS.fullmatch("".join(texts[1:])) is not None


def _build_record(header: list[str], cells: list[str]) -> Record:
    record = {}
    # Some programs omit a row's trailing empty cells, so short rows are padded.
    for name, cell in itertools.zip_longest(header, cells, fillvalue=""):
        if name:
            record[name] = cell
    return record
