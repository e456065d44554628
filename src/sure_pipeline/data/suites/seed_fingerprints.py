"""Fingerprints of suite items (seeds) that were used to generate training rows."""

from collections.abc import Collection, Iterable

from sure_pipeline.core import digests
from sure_pipeline.core.records import Row
from sure_pipeline.core.words import normalize_text


def key_of(item: Row) -> str:
    """Returns a hash of the item that survives moving the item, renaming its suite and changing the suite's `prompt`.

    The hash reveals no text. Never change how it is computed, because generated rows store it.
    """
    texts = [*(turn.text for turn in item.prompt[:-1]), item.image_text, item.bare_request or item.request]
    # The "s" prefix stops a spreadsheet from reading the hash as a number.
    return "s" + digests.of_value([list(map(normalize_text, texts)), [each.sha256 for each in item.pictures]])[:15]


def places_of(seeds: Collection[str], items: Iterable[Row]) -> dict[str, list[tuple[str, str]]]:
    """Returns, for each seed fingerprint, the (suite, group) pairs that contain its item."""
    places: dict[str, set[tuple[str, str]]] = {seed: set() for seed in seeds}
    for item in items if seeds else ():
        places.get(key_of(item), set()).add((item.source, item.group))
    return {seed: sorted(found) for seed, found in places.items()}
