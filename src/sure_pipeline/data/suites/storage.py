"""Writes and reads the folder in which `curate` stores the suites for the later stages."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

from sure_pipeline.core import artifacts, tables
from sure_pipeline.core.records import Row
from sure_pipeline.core.results import SuiteCard

DEV_SUITES = "dev-suites"
"""The dev suites' folder. It is within the data set, whose leak check they are part of and whose lineage they share."""


@dataclasses.dataclass(frozen=True)
class _Details:
    """The fields that an item has but a training row lacks, and that the table therefore has no columns for."""

    facts: tuple[tuple[str, ...], ...]
    bare_request: str
    language: str
    variant: str


def write_suites(folder: Path, cards: Mapping[str, SuiteCard], items: list[Row]) -> None:
    """Writes suites to a folder.

    Args:
        folder: Where the files go.
        cards: Each suite's card, by the suite's name.
        items: The items of all the suites.
    """
    tables.write_rows(folder / "items.parquet", items)
    details = [_Details(item.facts, item.bare_request, item.language, item.variant) for item in items]
    artifacts.write_jsonl(folder / "details.jsonl", details)
    artifacts.write_json(folder / "cards.json", cards)


def read_items(folder: Path) -> list[Row]:
    """Returns the items that `write_suites` stored in `folder`."""
    rows = tables.RowTable(folder / "items.parquet")
    all_details = artifacts.read_jsonl(folder / "details.jsonl", _Details)
    items = []
    for row, details in zip(rows, all_details, strict=True):
        items.append(dataclasses.replace(row, **vars(details)))
    return items


def read_dev_items(dataset: Path) -> list[Row]:
    """Returns the items of the dev suites in a data set's folder. There may be none."""
    folder = dataset / DEV_SUITES
    if not folder.exists():
        return []
    return read_items(folder)


def read_cards(folder: Path) -> dict[str, SuiteCard]:
    """Returns the cards that `write_suites` stored in `folder`, by their suite's name."""
    return artifacts.read_json(folder / "cards.json", dict[str, SuiteCard])
