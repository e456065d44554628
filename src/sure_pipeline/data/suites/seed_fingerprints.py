"""Knows an item again that seeded training rows."""

from collections.abc import Collection, Iterable

from sure_pipeline.core import digests
from sure_pipeline.core.records import Row
from sure_pipeline.core.words import normalize_text


def key_of(item: Row) -> str:
    """Holds no text, and survives a move, a new name for the suite and a new `prompt`. It must never change."""
    texts = [*(turn.text for turn in item.prompt[:-1]), item.image_text, item.bare_request or item.request]
    # The letter keeps a spreadsheet from taking it for a number.
    return "s" + digests.of_value([list(map(normalize_text, texts)), [each.sha256 for each in item.pictures]])[:15]


def places_of(seeds: Collection[str], items: Iterable[Row]) -> dict[str, list[tuple[str, str]]]:
    """For each seed, the suites and groups that hold it."""
    places: dict[str, set[tuple[str, str]]] = {seed: set() for seed in seeds}
    for item in items if seeds else ():
        places.get(key_of(item), set()).add((item.source, item.group))
    return {seed: sorted(found) for seed, found in places.items()}
