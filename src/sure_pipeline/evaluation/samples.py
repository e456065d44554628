"""If an item gets several answers, each further one is judged as an item of its own, in the same group."""

import dataclasses
from collections.abc import Sequence

from sure_pipeline.core.records import Row


def repeat_for_samples(items: Sequence[Row], count: int) -> list[Row]:
    """Returns all the items once for each sample. From the second sample on, an item's name says which it is.

    Args:
        items: The items, as their suites give them.
        count: How many answers each item gets.
    """
    samples = list(items)
    for number in range(2, count + 1):
        for item in items:
            samples.append(dataclasses.replace(item, place=f"{item.place} (sample {number})"))
    return samples
