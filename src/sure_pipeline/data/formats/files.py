"""Detects a file's format and reads its records, each with its position in the file."""

import lzma
import zipfile
import zlib
from pathlib import Path
from typing import Any

from sure_pipeline.core.errors import InputError
from sure_pipeline.data.formats.json_files import read_json
from sure_pipeline.data.formats.raw import IsHeader, Numbered, as_record
from sure_pipeline.data.formats.sheets import headless_sheets, read_delimited, read_workbook
from sure_pipeline.data.formats.text_files import OPENERS, detect_encoding, read_pieces

SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx", ".parquet")


def suffix_of(path: Path) -> str:
    """Returns the lower-case file suffix, ignoring a compression suffix such as .gz."""
    return (path.with_suffix("") if path.suffix.lower() in OPENERS else path).suffix.lower()


def unread_sheets(path: Path, is_header: IsHeader) -> list[str]:
    return headless_sheets(path, is_header) if zipfile.is_zipfile(path) and suffix_of(path) != ".parquet" else []


def read_records(path: Path, is_header: IsHeader, encoding: str | None = None) -> Numbered:
    """Yields each record with its number, from 1: a text file's line, a sheet's row, or an array or Parquet index."""
    try:
        with path.open("rb") as file:
            magic = file.read(4)
        if magic == b"PAR1" or suffix_of(path) == ".parquet":
            yield from _parquet(path)
        elif magic == b"PK\x03\x04":
            yield from read_workbook(path, is_header)
        elif magic == b"\xd0\xcf\x11\xe0":
            raise InputError(f"{path} is an old or encrypted Excel file. Save it as .xlsx or CSV.")
        else:
            encoding = encoding or detect_encoding(path)
            if _looks_like_json(path, encoding):
                yield from read_json(path, is_header, encoding)
            else:
                yield from read_delimited(path, is_header, encoding)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from None
    except (EOFError, zlib.error, lzma.LZMAError):
        raise InputError(f"{path} is a damaged or unfinished archive. Copy it again.") from None
    except UnicodeError:
        raise InputError(f"Cannot decode {path}. Save it as UTF-8, or set the source's `encoding`.") from None


def _looks_like_json(path: Path, encoding: str) -> bool:
    if suffix_of(path) in (".csv", ".tsv"):
        return False
    first = next((line for line in read_pieces(path, encoding) if line.strip()), "")
    return suffix_of(path) in SUFFIXES or first.lstrip().startswith(("{", "["))


def _parquet(path: Path) -> Numbered:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from sure_pipeline.core import tables

    try:
        if pq.read_metadata(path).num_rows:
            yield from arrow_records(tables.open_parquet(path))
    except pa.ArrowException as error:
        raise InputError(f"{path} is not a readable Parquet file ({error}). Export it again.") from None


def arrow_records(table: Any) -> Numbered:
    from sure_pipeline.core import tables

    return enumerate(map(as_record, tables.records_of(table)), start=1)
