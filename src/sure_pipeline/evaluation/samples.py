"""Repeats the test items for a run in which each gets several answers, or *samples* (`generate.samples`).

Each further answer is judged as that of a separate item. The copies of an item keep its `group`, which tells the
release gate that they are not independent.
"""

import dataclasses
from collections.abc import Sequence

from sure_pipeline.core.records import Row


def repeat_for_samples(items: Sequence[Row], count: int) -> list[Row]:
    """Returns all the items once for each sample.

    An item's `place` is its name within its suite. From the second sample on, it ends as in "(sample 2)".

    Args:
        items: The items, as their suites give them.
        count: How many answers each item gets.
    """
    samples = list(items)
    for number in range(2, count + 1):
        for item in items:
            samples.append(dataclasses.replace(item, place=f"{item.place} (sample {number})"))
    return samples
