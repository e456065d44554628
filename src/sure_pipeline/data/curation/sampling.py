"""Seeded choices over whole groups, so that twins and variants stay together.

Groups are ordered by a hash, so new data moves few of the old groups to the other side.
"""

import dataclasses
from collections import Counter
from collections.abc import Mapping

from sure_pipeline.core import digests
from sure_pipeline.core.records import Reject, Row


def with_groups(rows: list[Row], look_alike: Mapping[str, str]) -> list[Row]:
    """A row that names no group shares one with the rows on the same image."""

    def group(row: Row) -> str:
        return (look_alike[row.pictures[0].sha256] if row.pictures else digests.of_value(row.words))[:16]

    return [row if row.group else dataclasses.replace(row, group=group(row)) for row in rows]


def choose_groups(rows: list[Row], wanted: float, purpose: str, seed: int) -> set[str]:
    """Groups that together come as near as they can to `wanted` rows."""
    sizes = Counter(row.group for row in rows)
    chosen, total = set(), 0
    for group in sorted(sizes, key=lambda name: digests.of_value([purpose, seed, name])):
        if total + sizes[group] / 2 <= wanted:
            chosen.add(group)
            total += sizes[group]
    return chosen


def mix(rows: list[Row], weights: Mapping[str, float], seed: int) -> tuple[list[Row], list[Reject]]:
    """The largest mix with these proportions that repeats no row."""
    counts = Counter(row.source for row in rows)
    scale = min(counts[source] / weight for source, weight in weights.items())
    chosen = {
        source: choose_groups([row for row in rows if row.source == source], scale * weight, "mix", seed)
        for source, weight in weights.items()
    }
    kept = [row for row in rows if row.group in chosen[row.source]]
    spare = [row for row in rows if row.group not in chosen[row.source]]
    return kept, [row.reject("over_weight", "more rows than the source's weight asks for") for row in spare]


def split(rows: list[Row], holdout: float, seed: int) -> dict[str, list[Row]]:
    held = choose_groups(rows, holdout * len(rows), "holdout", seed)
    return {
        "train": [row for row in rows if row.group not in held],
        "validation": [row for row in rows if row.group in held],
    }
