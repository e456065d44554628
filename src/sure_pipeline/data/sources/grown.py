"""Reads which suite items were used to generate a source's rows. Each row records this, so it survives copying."""

import re
from collections.abc import Iterable

from sure_pipeline.config import Source
from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.data.sources import reader
from sure_pipeline.data.sources.fields import SEEDED_BY, Fields
from sure_pipeline.data.sources.image_loader import PictureHasher

GROWN = "grown"
_KEY, _GROWN_GROUP = re.compile(r"\bs[0-9a-f]{15}\b"), re.compile(rf"{GROWN}-[0-9a-f]{{12}}")


class LostSeedsError(InputError):
    pass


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
