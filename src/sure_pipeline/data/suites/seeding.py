"""Which items seeded training rows. The record is in those rows, so it goes wherever they do."""

import re
from collections.abc import Collection, Iterable

from sure_pipeline.config import Source
from sure_pipeline.core import digests
from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.core.records import Row
from sure_pipeline.core.words import wording_of
from sure_pipeline.data.sources import reader
from sure_pipeline.data.sources.fields import SEEDED_BY, Fields
from sure_pipeline.data.sources.pictures import PictureHasher

GROWN = "grown"
_KEY, _GROWN_GROUP = re.compile(r"\bs[0-9a-f]{15}\b"), re.compile(rf"{GROWN}-[0-9a-f]{{12}}")


class LostSeedsError(InputError):
    pass


def key_of(item: Row) -> str:
    """Holds no text, and survives a move, a new name for the suite and a new `prompt`. It must never change."""
    texts = [*(turn.text for turn in item.prompt[:-1]), item.image_text, item.bare_request or item.request]
    # The letter keeps a spreadsheet from taking it for a number.
    return "s" + digests.of_value([list(map(wording_of, texts)), [each.sha256 for each in item.pictures]])[:15]


def seeds_in(sources: Iterable[Source]) -> tuple[str, ...]:
    seeds: set[str] = set()
    for source in sources:
        fields = Fields(source)
        for entry in reader.entries(source, fields, lambda root: PictureHasher(source, root)):  # noqa: B023
            if isinstance(record := entry.record, RowError):
                continue
            seeds.update(found := _KEY.findall(str(record.get(SEEDED_BY))))
            if not found and _GROWN_GROUP.fullmatch(str(record.get("group")).strip()):
                raise LostSeedsError(
                    f"In {source.name}, {entry.place} is a grown row that has lost its `{SEEDED_BY}`, so the gate "
                    "could not set its seeds apart. Restore that column."
                )
    return tuple(sorted(seeds))


def places_of(seeds: Collection[str], items: Iterable[Row]) -> dict[str, list[tuple[str, str]]]:
    """For each seed, the suites and groups that hold it."""
    places: dict[str, set[tuple[str, str]]] = {seed: set() for seed in seeds}
    for item in items if seeds else ():
        places.get(key_of(item), set()).add((item.source, item.group))
    return {seed: sorted(found) for seed, found in places.items()}
