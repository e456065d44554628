"""Finds the test items from which the rows of a training data set were generated.

`sure data grow` writes new training rows, called *grown* rows, that resemble test items that a model failed. Those
items are the rows' *seeds*. A model that was trained on the rows has as good as seen the seeds, so the release gate
must not count them. Each row lists its seeds in a column, so the link survives when rows are copied to another file.
"""

import functools
import re
from collections.abc import Iterable

from sure_pipeline.config import Source
from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.data.sources.entries import read_entries
from sure_pipeline.data.sources.fields import SEEDED_BY, Fields
from sure_pipeline.data.sources.image_loader import PictureHasher

GROUP_PREFIX = "grown"
"""How the `group` column of a grown row begins. By this, a grown row is recognised even if its seeds are missing."""

# The hash that identifies a seed, as `suites.seed_fingerprints.fingerprint` writes it.
_SEED_FINGERPRINT = re.compile(r"\bs[0-9a-f]{15}\b")
_GROWN_GROUP = re.compile(rf"{GROUP_PREFIX}-[0-9a-f]{{12}}")


class LostSeedsError(InputError):
    """A grown row no longer says what its seeds were."""


def read_seeds(sources: Iterable[Source]) -> tuple[str, ...]:
    """Returns the sorted fingerprints of all the seeds that the rows of these data sets list.

    Raises LostSeedsError if a grown row lists none.
    """
    seeds: set[str] = set()
    for source in sources:
        # `PictureHasher` stands in for the image loader, since no pixels are needed here.
        for entry in read_entries(source, Fields(source), functools.partial(PictureHasher, source)):
            if isinstance(entry.record, RowError):  # A row that cannot be parsed is not trained on either.
                continue
            # The cell may be a list, text in any notation, or missing. Searching its text covers them all.
            row_seeds = _SEED_FINGERPRINT.findall(str(entry.record.get(SEEDED_BY)))
            group = str(entry.record.get("group")).strip()
            if not row_seeds and _GROWN_GROUP.fullmatch(group):
                raise LostSeedsError(
                    f"In {source.name}, {entry.place} is a grown row that has lost its `{SEEDED_BY}`, so the gate "
                    "could not set its seeds apart. Restore that column."
                )
            seeds.update(row_seeds)
    return tuple(sorted(seeds))
