"""Reads records from under the header of a CSV file or a workbook."""

import csv
import itertools
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.data.formats.decoding import MAX_ROW_CHARACTERS, read_lines
from sure_pipeline.data.formats.raw import HEADER_SEARCH_ROWS, IsHeader, Numbered, column_name


def read_delimited(path: Path, is_header: IsHeader, encoding: str | None) -> Numbered:
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    head = list(itertools.islice(read_lines(path, encoding), HEADER_SEARCH_ROWS))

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
    head = list(itertools.islice(filled, HEADER_SEARCH_ROWS))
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


def read_workbook(path: Path, is_header: IsHeader) -> Numbered:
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
            if any(is_header(map(column_name, cells)) for _, cells in itertools.islice(rows(sheet), HEADER_SEARCH_ROWS))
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
