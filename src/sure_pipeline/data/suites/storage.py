"""The suites as `curate` stores them for the later stages."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

from sure_pipeline.core import artifacts, tables
from sure_pipeline.core.records import Row
from sure_pipeline.core.results import SuiteCard

# They travel within the data set, whose leak check they are part of and whose lineage they share.
DEV_SUITES = "dev-suites"


@dataclasses.dataclass(frozen=True)
class _Details:
    """The fields that an item has but a training row lacks, and that the table therefore has no columns for."""

    facts: tuple[tuple[str, ...], ...]
    bare_request: str
    language: str
    variant: str


def write_suites(folder: Path, cards: Mapping[str, SuiteCard], items: list[Row]) -> None:
    tables.write_rows(folder / "items.parquet", items)
    details = (_Details(item.facts, item.bare_request, item.language, item.variant) for item in items)
    artifacts.write_jsonl(folder / "details.jsonl", details)
    artifacts.write_json(folder / "cards.json", cards)


def read_items(folder: Path) -> list[Row]:
    rows, details = tables.RowTable(folder / "items.parquet"), artifacts.read_jsonl(folder / "details.jsonl", _Details)
    return [dataclasses.replace(row, **vars(each)) for row, each in zip(rows, details, strict=True)]


def read_dev_items(dataset: Path) -> list[Row]:
    return read_items(dataset / DEV_SUITES) if (dataset / DEV_SUITES).exists() else []


def read_cards(folder: Path) -> dict[str, SuiteCard]:
    return artifacts.read_json(folder / "cards.json", dict[str, SuiteCard])
