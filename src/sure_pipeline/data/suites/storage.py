"""Writes and reads the folder in which the `curate` stage stores the test suites for the later stages.

The folder holds the *items*, which are the test requests, and a *card* for each suite. The card gives the suite's kind
(harmful, benign or utility), the scorer that marks its answers, and any problems that were found in reading it.
"""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

from sure_pipeline.core import artifacts, tables
from sure_pipeline.core.records import Row
from sure_pipeline.core.results import SuiteCard

DEV_SUITES = "dev-suites"
"""The folder of the dev suites (`train.dev_suites`), on which training tunes how readily the model refuses.

It lies within the training data set's folder, for two reasons. The training rows were checked for overlap with these
suites. And the record of which data made a model then covers these suites too.
"""


@dataclasses.dataclass(frozen=True)
class _Details:
    """The fields of `Row` that the Parquet table lacks, since it is laid out for training rows.

    They are stored in a file beside it, with one line for each row of the table, in the same order.
    """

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
