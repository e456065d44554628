"""Reads Excel workbooks, with each cell as the spreadsheet displays it."""

import contextlib
import itertools
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sure_pipeline.core.errors import InputError
from sure_pipeline.data.formats.raw import HEADER_SEARCH_ROWS, IsHeader, NumberedRecords
from sure_pipeline.data.formats.sheets import SheetRow, as_column_names, read_sheet

# The title of a sheet that describes the data, and so is not expected to hold rows.
_TITLE_OF_NOTES = re.compile(r"read ?me|notes?|info|about|cover|legend|instructions?|licen[cs]e", re.IGNORECASE)
# Excel's number formats with a fixed count of digits, such as 000, 0.00 and 0.0%.
_FIXED_DIGITS_FORMAT = re.compile(r"(?P<whole>0+)(?:\.(?P<decimals>0+))?(?P<percent>%?)")


def read_workbook(path: Path, is_header: IsHeader) -> NumberedRecords:
    """Yields the records of the one sheet that has a header row, each with its row number.

    Args:
        path: An .xlsx file.
        is_header: Recognises the header row.
    """
    with _open_workbook(path) as book:
        sheets = [sheet for sheet in book.worksheets if _has_header(sheet, is_header)]
        if len(sheets) > 1:
            titles = ", ".join(sheet.title for sheet in sheets)
            raise InputError(f"{path} has rows on several sheets ({titles}). Save each as a file of its own.")
        if sheets:
            sheet = sheets[0]
        else:
            # `_has_header` misses a header that lies below many blank rows. `read_sheet` skips blank rows, so try it on
            # the first sheet. It either finds such a header there, or raises the error that there is none.
            sheet = book.worksheets[0]
        yield from read_sheet(path, _read_rows(sheet), is_header)


def find_headerless_sheets(path: Path, is_header: IsHeader) -> list[str]:
    """Returns the titles of sheets that have no header row but may still contain data, which `read_workbook` skips.

    Args:
        path: An .xlsx file.
        is_header: Recognises a header row.
    """
    titles = []
    with _open_workbook(path) as book:
        for sheet in book.worksheets:
            if _TITLE_OF_NOTES.fullmatch(sheet.title) or _has_header(sheet, is_header):
                continue
            if not _is_empty(sheet):
                titles.append(sheet.title)
    return titles


@contextlib.contextmanager
def _open_workbook(path: Path) -> Iterator[Any]:
    import openpyxl

    with path.open("rb") as file:
        try:
            # With `data_only`, a formula's cell gives its last computed value.
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        except (zipfile.BadZipFile, KeyError, OSError, SyntaxError):  # Broken XML raises a kind of SyntaxError.
            # A workbook is a zip file, and `files.read_records` sends every zip file here.
            raise InputError(
                f"{path} is a zip file but not a readable workbook. Unpack it, or save it again."
            ) from None
        yield book


def _has_header(sheet: Any, is_header: IsHeader) -> bool:
    for row in itertools.islice(_read_rows(sheet), HEADER_SEARCH_ROWS):
        if is_header(as_column_names(row.cells)):
            return True
    return False


def _is_empty(sheet: Any) -> bool:
    for row in _read_rows(sheet):
        if any(row.cells):
            return False
    return True


def _read_rows(sheet: Any) -> Iterator[SheetRow]:
    sheet.reset_dimensions()  # Some programs record too small a cell range, which would drop rows.
    for number, cells in enumerate(sheet.iter_rows(), start=1):
        yield SheetRow(number, [_format_cell(cell) for cell in cells])


def _format_cell(cell: Any) -> str:
    """Returns the text that the spreadsheet displays for a cell. openpyxl gives only the stored value."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _format_number(value, cell.number_format)
    if cell.is_date:
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def _format_number(value: float, number_format: str) -> str:
    """Formats a number, keeping the leading zeros, fixed decimals and percent sign that its format asks for."""
    match = _FIXED_DIGITS_FORMAT.fullmatch(number_format)
    if not match:
        return f"{value:.15g}"  # Excel displays at most 15 significant digits.

    decimals = len(match["decimals"] or "")
    width = len(match["whole"])
    if decimals:
        width += len(".") + decimals
    if match["percent"]:
        value *= 100
    return f"{value:0{width}.{decimals}f}{match['percent']}"
