"""Detects a data file's format and reads its *records*: its entries, each as a dict by column name."""

import lzma
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sure_pipeline.core.errors import InputError
from sure_pipeline.data.formats import delimited, json_files, text_files, workbooks
from sure_pipeline.data.formats.raw import IsHeader, NumberedRecords, as_record
from sure_pipeline.data.formats.sheets import NoHeaderError

SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx", ".parquet")

# The first four bytes of each binary format.
_PARQUET_MAGIC = b"PAR1"
_ZIP_MAGIC = b"PK\x03\x04"
_OLD_EXCEL_MAGIC = b"\xd0\xcf\x11\xe0"


def read_records(path: Path, is_header: IsHeader, encoding: str | None = None) -> NumberedRecords:
    """Yields each record with its position in the file, counted from 1.

    The position is a line number in a CSV or JSON lines file, a row number in a workbook, and the record's own number
    in a JSON document or a Parquet file. A record that cannot be parsed is yielded as a RowError.

    Args:
        path: A file in any of the supported formats.
        is_header: Says whether a list of column names includes one that the caller needs. It is used to find a
            table's header row, which may lie below a title, and to tell a JSON row from an object that wraps the rows.
        encoding: A text file's encoding, or None to detect it.
    """
    try:
        with path.open("rb") as file:
            magic = file.read(4)
        if magic == _PARQUET_MAGIC or format_suffix(path) == ".parquet":
            yield from _read_parquet(path)
        elif magic == _ZIP_MAGIC:  # An .xlsx workbook is a zip archive.
            yield from workbooks.read_workbook(path, is_header)
        elif magic == _OLD_EXCEL_MAGIC:
            raise InputError(f"{path} is an old or encrypted Excel file. Save it as .xlsx or CSV.")
        else:
            encoding = encoding or text_files.detect_encoding(path)
            if _looks_like_json(path, encoding):
                yield from json_files.read_json(path, is_header, encoding)
            else:
                yield from delimited.read_delimited(path, is_header, encoding)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from None
    except (EOFError, zlib.error, lzma.LZMAError):
        raise InputError(f"{path} is a damaged or unfinished archive. Copy it again.") from None
    except UnicodeError:
        raise InputError(f"Cannot decode {path}. Save it as UTF-8, or set the source's `encoding`.") from None


def read_arrow_table(table: Any) -> NumberedRecords:
    """Yields the rows of an Arrow table as records, numbered from 1."""
    from sure_pipeline.core import tables

    for number, row in enumerate(tables.iter_records(table), start=1):
        yield number, as_record(row)


def read_with_columns(path: Path, needed: Sequence[str]) -> NumberedRecords:
    """Reads a file whose columns have fixed names. A row with any one of the `needed` names is its header."""
    try:
        yield from read_records(path, lambda names: not set(needed).isdisjoint(names))
    except NoHeaderError:
        columns = ", ".join(f"`{name}`" for name in needed)
        raise InputError(f"{path} has no header row with {columns}. Add one, or rename your columns.") from None


def find_unread_sheets(path: Path, is_header: IsHeader) -> list[str]:
    """Returns the titles of the sheets that `read_records` skips for lack of a header row, though they may hold data.

    Args:
        path: Any data file. Only a workbook has sheets.
        is_header: As for `read_records`.
    """
    if zipfile.is_zipfile(path) and format_suffix(path) != ".parquet":
        return workbooks.find_headerless_sheets(path, is_header)
    return []


def format_suffix(path: Path) -> str:
    """Returns the lower-case file suffix, ignoring a compression suffix such as .gz."""
    if path.suffix.lower() in text_files.OPENERS:
        path = path.with_suffix("")
    return path.suffix.lower()


def _looks_like_json(path: Path, encoding: str) -> bool:
    suffix = format_suffix(path)
    if suffix in (".csv", ".tsv"):
        return False
    # Any other known suffix means JSON. That includes .xlsx, since a real workbook never gets here.
    if suffix in SUFFIXES:
        return True
    # The suffix is unknown, so the first line with any text decides.
    for line in text_files.read_line_pieces(path, encoding):
        if line.strip():
            return line.lstrip().startswith(("{", "["))
    return False


def _read_parquet(path: Path) -> NumberedRecords:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from sure_pipeline.core import tables

    try:
        if pq.read_metadata(path).num_rows:
            yield from read_arrow_table(tables.open_parquet(path))
    except pa.ArrowException as error:
        raise InputError(f"{path} is not a readable Parquet file ({error}). Export it again.") from None
