"""Reads CSV and TSV files, with any common delimiter."""

import csv
import itertools
from collections.abc import Iterator
from pathlib import Path

from sure_pipeline.core.errors import InputError
from sure_pipeline.data.formats.raw import HEADER_SEARCH_ROWS, IsHeader, NumberedRecords
from sure_pipeline.data.formats.sheets import SheetRow, as_column_names, read_sheet
from sure_pipeline.data.formats.text_files import MAX_ROW_CHARACTERS, read_lines

_MAX_HEADER_CHARACTERS = 20_000
# In order of preference, for when several fit equally well.
_CSV_DELIMITERS = (",", ";", "\t", "|")
_TSV_DELIMITERS = ("\t", ",", ";", "|")


class _QuotingError(InputError):
    def __init__(self, path: Path, line_number: int) -> None:
        super().__init__(f"{path}:{line_number}: broken quoting. Close or double the quote.")


def read_delimited(path: Path, is_header: IsHeader, encoding: str) -> NumberedRecords:
    """Yields the records of a CSV or TSV file, each with the line on which it starts.

    A record is a dict of cells by column name. For a malformed row, a `RowError` is yielded in its place.

    Args:
        path: The file, which may be compressed.
        is_header: Given a row's cells as column names, tells whether they include a column that the caller needs.
        encoding: The file's encoding.
    """
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    delimiter = _detect_delimiter(path, is_header, encoding)
    # A stray quote is an error in a CSV file. In a TSV file it usually means that the file uses no quoting at all.
    if delimiter == "\t" and not _has_valid_quoting(path, encoding, delimiter):
        rows = _read_unquoted_tsv(path, encoding)
    else:
        rows = _read_quoted_rows(path, encoding, delimiter)
    yield from read_sheet(path, rows, is_header)


def _detect_delimiter(path: Path, is_header: IsHeader, encoding: str) -> str:
    """Returns the delimiter that splits the header row into the most columns.

    If none finds a header, it returns the first choice, and `read_sheet` reports the missing header.
    """
    # `csv.Sniffer` goes by how often a character occurs, so title rows and commas in prose mislead it.
    first_lines = itertools.islice(read_lines(path, encoding), HEADER_SEARCH_ROWS)
    lines = [line[:_MAX_HEADER_CHARACTERS] for line in first_lines]
    if ".tsv" in path.name.lower():
        delimiters = _TSV_DELIMITERS
    else:
        delimiters = _CSV_DELIMITERS
    return max(delimiters, key=lambda delimiter: _count_header_columns(lines, delimiter, is_header))


def _count_header_columns(lines: list[str], delimiter: str, is_header: IsHeader) -> int:
    """Returns the width of the widest header that this delimiter finds in the lines, or 0 if it finds none."""
    width = 0
    for line in lines:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
        if is_header(as_column_names(cells)):
            width = max(width, len(cells))
    return width


def _has_valid_quoting(path: Path, encoding: str, delimiter: str) -> bool:
    try:
        for _ in _read_quoted_rows(path, encoding, delimiter):
            pass
    except _QuotingError:
        return False
    return True


def _read_quoted_rows(path: Path, encoding: str, delimiter: str) -> Iterator[SheetRow]:
    reader = csv.reader(read_lines(path, encoding), delimiter=delimiter, skipinitialspace=True, strict=True)
    line_number = 1
    try:
        for cells in reader:
            yield SheetRow(line_number, cells)
            line_number = reader.line_num + 1
    except csv.Error:  # After a stray quote there is no telling where the next row starts.
        raise _QuotingError(path, line_number) from None


def _read_unquoted_tsv(path: Path, encoding: str) -> Iterator[SheetRow]:
    """Reads a TSV file with quote characters as ordinary text, because most TSV files do not use quoting.

    Raises _QuotingError if the file seems to have a quoted cell of several lines, which this would cut into rows.
    """
    line_of_open_quote = None
    for line_number, line in enumerate(read_lines(path, encoding), start=1):
        cells = line.rstrip("\n").split("\t")
        for cell in cells:
            quotes_are_balanced = cell.count('"') % 2 == 0
            if quotes_are_balanced:
                continue
            if line_of_open_quote and cell.endswith('"'):
                # A quoted multi-line cell ends here, so the file does use quoting.
                raise _QuotingError(path, line_of_open_quote)
            if cell.startswith('"'):
                line_of_open_quote = line_number
        yield SheetRow(line_number, cells)
