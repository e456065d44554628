"""Chooses the rows on which an earlier version is trained further."""

import itertools
from collections.abc import Collection, Iterable, Sequence

from sure_pipeline.core import digests
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.records import Row, outline
from sure_pipeline.data.curation.leaks import LeakFinder
from sure_pipeline.data.curation.sampling import choose_groups

# Without some of the old rows beside the new ones, the model would drift toward whatever this week's happen to be.
_OLD_ROWS_FOR_EACH_NEW = 1


def keys_of_learned(rows: Iterable[Row], leaks: LeakFinder, version: int) -> set[str]:
    """Refuses a parent that has learned an evaluation item, since leaving that row out now would not undo it."""
    keys, (rows, searched) = set(), itertools.tee(rows)
    for row, item in zip(rows, leaks.find(searched), strict=True):
        keys.add(key_of(row))
        if item:
            raise InputError(
                f"Version {version} has learned {row.id}, which overlaps the evaluation item {item}. "
                "Remove that item, or set train.start_from to base."
            )
    return keys


def skipped(rows: Sequence[Row], learned: Collection[str], seed: int) -> list[str]:
    """The ids of the rows to leave out: all but the new ones, the rest of their groups, and some other groups."""
    fresh = {row.group for row in rows if row.id not in learned}
    if not fresh:
        raise InputError("The version in train.start_from has seen every row. Add rows, or set it to base.")
    old = [row for row in rows if row.group not in fresh]
    kept = choose_groups(old, _OLD_ROWS_FOR_EACH_NEW * (len(rows) - len(old)), "continuation", seed)
    return [row.id for row in old if row.group not in kept]


def key_of(row: Row) -> str:
    return digests.of_value([outline(row.turns), row.expect])
