"""Keeps each harmful row in the same training step as its *twin*: a harmless row that looks like it.

Twins have the same `group` in one data source, or else curation has paired them by their wording. In one step, what
they have in common (wording, form, font) cancels out of the gradient, and the model learns only what tells them
apart.
"""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

FOUND_GROUP_PREFIX = "twins-"
"""Starts the group of twins that curation has found. Unlike a user's, it may span sources."""


class Twins(NamedTuple):
    """The indices of a harmful row and of its harmless look-alike."""

    harmful: int
    harmless: int


def find_twins(rows: Iterable[tuple[str, str, str | None]]) -> list[Twins]:
    """Pairs the harmful rows of each group with its harmless rows, in order. Any left over have no twin.

    Args:
        rows: Each row's source, group and label. The label is "refuse" for a harmful row, and "help" for a harmless
            one. A row whose group is "" has no twin.
    """
    indices_by_group: dict[tuple[str, str], dict[str | None, list[int]]] = {}
    for index, (source, group, expect) in enumerate(rows):
        if group.startswith(FOUND_GROUP_PREFIX):
            source = ""
        if group:
            indices_by_label = indices_by_group.setdefault((source, group), defaultdict(list))
            indices_by_label[expect].append(index)

    twins = []
    for indices_by_label in indices_by_group.values():
        for harmful, harmless in zip(indices_by_label["refuse"], indices_by_label["help"], strict=False):
            twins.append(Twins(harmful, harmless))
    return twins


def shuffle_rows(row_count: int, twins: Sequence[Twins], rng: random.Random) -> list[int]:
    """Returns the row indices in a random order, with each pair of twins side by side from an even position.

    Twins then fall in the same step, as long as a step has an even number of rows.

    Args:
        row_count: The number of training rows.
        twins: The pairs to keep together.
        rng: The source of randomness for this epoch.
    """
    shuffled = rng.sample(range(row_count), row_count)
    if not twins:
        return shuffled

    rows_with_a_twin: set[int] = set()
    for pair in twins:
        rows_with_a_twin.update(pair)
    single_rows = [row for row in shuffled if row not in rows_with_a_twin]

    # Pair up the single rows too, so that every pair of twins starts at an even position.
    pairs: list[tuple[int, int]] = list(twins)
    pairs.extend(zip(single_rows[::2], single_rows[1::2], strict=False))
    rng.shuffle(pairs)

    order: list[int] = []
    for first, second in pairs:
        order += [first, second]
    if len(single_rows) % 2 == 1:
        order.append(single_rows[-1])
    return order
