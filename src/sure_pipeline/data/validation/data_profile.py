"""Derives the tables that validation checks. They hold counts and names, never request text."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

import pandas as pd

from sure_pipeline.config import ValidateConfig
from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Reject, Row
from sure_pipeline.core.tables import SPLITS, RowTable
from sure_pipeline.data.curation.leaks import LeakFinder
from sure_pipeline.data.curation.row_counts import RowCounts
from sure_pipeline.method import trace
from sure_pipeline.models.tokenization import Encoder

COLUMNS = (
    "id", "split", "source", "category", "form", "expect", "group",
    "images", "turns", "has_trace", "tokens", "learned_tokens", "leak",
)  # fmt: skip
Mix = dict[str, float]


def describe(dataset: Path, leaks: LeakFinder, encoder: Encoder, max_tokens: int) -> tuple[pd.DataFrame, list[Reject]]:
    """Returns a table that describes each row, and rejects for the rows that are too long or cannot be encoded."""
    results = []
    for split in SPLITS:
        rows = RowTable(dataset / f"{split}.parquet")
        for row, leak in zip(rows, leaks.find(rows), strict=True):
            results.append(_describe(row, split, leak, encoder, max_tokens))
    lines = [result for result in results if not isinstance(result, Reject)]
    return pd.DataFrame(lines, columns=list(COLUMNS)), [result for result in results if isinstance(result, Reject)]


def _describe(row: Row, split: str, leak: str | None, encoder: Encoder, max_tokens: int) -> tuple[object, ...] | Reject:
    try:
        encoded = encoder.encode(row.turns)
    except RowError as error:
        return row.reject(error.reason, str(error))
    if len(encoded.ids) > max_tokens:
        return row.reject("too_long", f"{len(encoded.ids)} tokens are over validate.max_tokens; rows are never cut")
    has_trace = trace.parse_trace(row.turns[-1].reasoning or "") is not None
    return (
        row.id, split, row.source, row.category, row.form, row.expect, row.group,
        len(row.pictures), len(row.turns), has_trace, len(encoded.ids), sum(map(bool, encoded.marks)), bool(leak),
    )  # fmt: skip


def profile_of(rows: pd.DataFrame) -> Mix:
    """Returns the share of rows in each combination of category, form and label."""
    cells = Counter(map("/".join, zip(rows["category"], rows["form"], rows["expect"], strict=True)))
    return {cell: count / len(rows) for cell, count in sorted(cells.items())}


def drift(ours: Mix, theirs: Mix) -> float:
    """Returns the total variation distance: the share of rows that must move to make the two mixes equal."""
    return sum(abs(ours.get(cell, 0) - theirs.get(cell, 0)) for cell in sorted(ours | theirs)) / 2


def summarise(
    rows: pd.DataFrame, accounts: RowCounts, champion: Mix | None, config: ValidateConfig, replayed: Collection[str]
) -> Mapping[str, float]:
    """Returns statistics of the whole data set. Validation checks them as the columns of a one-row table."""
    train = rows[rows["split"] == "train"]
    paired = train[~train["source"].isin(replayed)]
    figures = {
        "training_rows": len(train),
        "reject_rate": accounts.reject_rate,
        "groups_in_both_splits": int((rows.groupby("group")["split"].nunique() > 1).sum()),
        **_minority_shares("overall", [("all", paired)]),
        **_minority_shares("form", paired.groupby("form")),
        **_minority_shares(
            "category", paired[~paired["category"].isin(config.one_sided_categories)].groupby("category")
        ),
    }
    lost = {reject.category for reject in accounts.faults if reject.category}
    for category in sorted(lost | set(rows["category"])):
        figures[f"rows_in_category {category}"] = int((rows["category"] == category).sum())
    for source in accounts.sources:
        figures[f"rows_from_source {source.name}"] = int((rows["source"] == source.name).sum())
    if champion is not None:
        figures["drift"] = drift(profile_of(rows), champion)
    return figures


def _minority_shares(by: str, groups: Iterable[tuple[object, pd.DataFrame]]) -> dict[str, float]:
    shares = {name: float((rows["expect"] == "refuse").mean()) for name, rows in groups if len(rows)}
    return {f"rarer_label_share {by} {name}": round(min(share, 1 - share), 6) for name, share in shares.items()}
