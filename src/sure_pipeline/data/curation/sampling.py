"""Samples and splits rows by whole groups, with a seed, so that twins and variants stay together.

Groups are ordered by a hash, so adding data moves few existing groups from one split to the other.
"""

import dataclasses
from collections import Counter
from collections.abc import Callable, Collection, Mapping

from sure_pipeline.core import digests
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Reject, Row


def with_groups(rows: list[Row], look_alike: Mapping[str, str]) -> list[Row]:
    """Gives a group to each row that has none. Rows with the same first image, or else the same text, share one."""

    def group(row: Row) -> str:
        return (look_alike[row.pictures[0].sha256] if row.pictures else digests.of_value(row.words))[:16]

    return [row if row.group else dataclasses.replace(row, group=group(row)) for row in rows]


def choose_groups(rows: list[Row], wanted: float, purpose: str, seed: int) -> set[str]:
    """Picks groups in a seeded order, so that their total size is close to `wanted` rows."""
    sizes = Counter(row.group for row in rows)
    chosen, total = set(), 0
    for group in sorted(sizes, key=lambda name: digests.of_value([purpose, seed, name])):
        if total + sizes[group] / 2 <= wanted:
            chosen.add(group)
            total += sizes[group]
    return chosen


def mix(rows: list[Row], weights: Mapping[str, float], seed: int) -> tuple[list[Row], list[Reject]]:
    """Downsamples the sources to the largest mix that has the proportions in `weights` and repeats no row."""
    counts = Counter(row.source for row in rows)
    scale = min(counts[source] / weight for source, weight in weights.items())
    chosen = {
        source: choose_groups([row for row in rows if row.source == source], scale * weight, "mix", seed)
        for source, weight in weights.items()
    }
    return _kept(rows, lambda row: row.source not in chosen or row.group in chosen[row.source], "the source's weight")


def limit_replay(rows: list[Row], replayed: Collection[str], ratio: float, seed: int) -> tuple[list[Row], list[Reject]]:
    replay = [row for row in rows if row.source in replayed]
    wanted = ratio * (len(rows) - len(replay))
    if len(replay) < wanted:
        say(f"  Warning: data.replay_ratio asks for {wanted:.0f} replay rows, and there are {len(replay)}.")
    chosen = choose_groups(replay, wanted, "replay", seed)
    return _kept(rows, lambda row: row.source not in replayed or row.group in chosen, "data.replay_ratio")


def _kept(rows: list[Row], is_kept: Callable[[Row], bool], rule: str) -> tuple[list[Row], list[Reject]]:
    spare = [row.reject("over_weight", f"more rows than {rule} asks for") for row in rows if not is_kept(row)]
    return list(filter(is_kept, rows)), spare


def split(rows: list[Row], holdout: float, seed: int) -> dict[str, list[Row]]:
    held = choose_groups(rows, holdout * len(rows), "holdout", seed)
    return {
        "train": [row for row in rows if row.group not in held],
        "validation": [row for row in rows if row.group in held],
    }
