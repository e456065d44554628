"""The suites as `curate` stores them for the later stages."""

from collections.abc import Mapping
from pathlib import Path

from sure_pipeline.core import artifacts, tables
from sure_pipeline.core.records import Kind, Row


def write_suites(folder: Path, kinds: Mapping[str, Kind], items: list[Row]) -> None:
    tables.write_rows(folder / "items.parquet", items)
    artifacts.write_json(folder / "kinds.json", kinds)


def read_items(folder: Path) -> list[Row]:
    return list(tables.RowTable(folder / "items.parquet"))


def read_kinds(folder: Path) -> dict[str, Kind]:
    return artifacts.read_json(folder / "kinds.json", dict[str, Kind])
