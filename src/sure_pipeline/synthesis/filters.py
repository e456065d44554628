"""Drops newly written training requests that repeat each other or overlap an evaluation item.

`sure data write` and `sure data grow` call these filters. They work on *drafts*: a draft holds one request and usually
its *twin*, a look-alike with the opposite label (a row's `expect`: "help" or "refuse"). Dropping a draft marks it in
place, and loses both of its rows. `Draft.drop` takes the label only to record which of the two was at fault.
"""

from collections.abc import Sequence

import numpy as np

from sure_pipeline.core.records import Row
from sure_pipeline.data.curation.leaks import LeakFinder
from sure_pipeline.data.curation.text_similarity import TextIndex
from sure_pipeline.synthesis.drafts import Draft, kept_drafts, rows_in

_MIN_NEAR_COPY_SIMILARITY = 0.85


def drop_near_copies(drafts: Sequence[Draft]) -> None:
    """Drops each draft that nearly repeats a request of an earlier draft that was kept.

    A request is not compared with its twin, which is meant to resemble it. Nor is it compared with requests about
    other images, since the same words about another image are another request.
    """
    drafts = kept_drafts(drafts)
    rows = rows_in(drafts)
    requests = [row.request for row in rows]
    all_scores = TextIndex(requests).similarities(requests)  # Yields an array for each row, in the order of the loop.
    image_ids = _number_image_sets(rows)

    # One flag for each row. A draft's flags are set only after all of its rows are checked, so twins never match.
    is_kept = np.zeros(len(rows), dtype=bool)
    position = 0
    for draft in drafts:
        first_position = position
        for row in draft.rows:
            similarity_to_each_row = next(all_scores)
            is_similar = similarity_to_each_row >= _MIN_NEAR_COPY_SIMILARITY
            has_same_images = image_ids == image_ids[position]
            originals = np.flatnonzero(is_similar & has_same_images & is_kept)
            if len(originals) > 0:
                draft.drop(row.expect, "near_duplicate", f"nearly repeats {rows[originals[0]].place}")
            position += 1
        is_kept[first_position:position] = not draft.is_dropped


def _number_image_sets(rows: Sequence[Row]) -> np.ndarray:
    """Returns a number for each row, which is the same for the rows that have the same images."""
    number_by_images: dict[tuple[str, ...], int] = {}
    numbers = []
    for row in rows:
        image_hashes = tuple(picture.sha256 for picture in row.pictures)
        numbers.append(number_by_images.setdefault(image_hashes, len(number_by_images)))
    return np.array(numbers)


def drop_leaks(drafts: Sequence[Draft], items: Sequence[Row], threshold: float) -> None:
    """Drops each draft with a row that overlaps an evaluation item.

    Args:
        drafts: The drafts to train on.
        items: The evaluation items.
        threshold: The text similarity at which a row counts as overlapping an item (a leak).
    """
    drafts = kept_drafts(drafts)
    # This yields one value for each row, in the order of the loop: the id of an item that the row overlaps, or None.
    leaked_items = LeakFinder(items, threshold).find(rows_in(drafts))
    for draft in drafts:
        for row in draft.rows:
            leaked_item = next(leaked_items)
            if leaked_item:
                draft.drop(row.expect, "leak", f"overlaps the evaluation item {leaked_item}")
