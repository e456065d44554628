"""Drops generated rows that repeat each other or overlap a suite."""

from collections.abc import Sequence

import numpy as np

from sure_pipeline.core.records import Row
from sure_pipeline.data.curation.leaks import LeakFinder
from sure_pipeline.data.curation.text_similarity import TextIndex
from sure_pipeline.synthesis.writer import Written, standing

_NEAR_COPY = 0.85


def drop_near_copies(written: Sequence[Written]) -> None:
    """Drops near-duplicate requests. A request is not compared with its twin, or with requests on other images."""
    left = standing(written)
    rows = [row for each in left for row in each.rows]
    pictures = np.unique(["".join(picture.sha256 for picture in row.pictures) for row in rows], return_inverse=True)[1]
    scores = TextIndex([row.request for row in rows]).similarities(row.request for row in rows)
    is_kept, start = np.zeros(len(rows), dtype=bool), 0
    for each in left:
        for at, row in enumerate(each.rows, start):
            if len(alike := np.flatnonzero((next(scores) >= _NEAR_COPY) & is_kept & (pictures == pictures[at]))):
                each.drop(row.expect, "near_duplicate", f"nearly repeats {rows[alike[0]].place}")
        is_kept[start : start + len(each.rows)] = each.fault is None
        start += len(each.rows)


def drop_leaks(written: Sequence[Written], items: Sequence[Row], threshold: float) -> None:
    rows = [(each, row) for each in standing(written) for row in each.rows]
    for (each, row), item in zip(rows, LeakFinder(items, threshold).find(row for _, row in rows), strict=True):
        if item:
            each.drop(row.expect, "leak", f"overlaps the evaluation item {item}")
