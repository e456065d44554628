"""Finds leaks: training rows that overlap an evaluation item in their text or in an image.

A model that is trained on a leak has seen part of its test. Rows and items are both of the type `Row`.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sure_pipeline.core.records import Picture, Row
from sure_pipeline.data.curation.image_similarity import LEAK_TOLERANCE, ImageIndex
from sure_pipeline.data.curation.text_similarity import TextIndex


@dataclass(frozen=True)
class _Request:
    """One of the texts in which a row or an item asks for something."""

    text: str
    stands_alone: bool
    """False if the text comes with an image: "Describe this" about two different images is two different requests."""


class LeakFinder:
    """Indexes evaluation items, so that many rows can be checked against them.

    Args:
        items: The evaluation items.
        threshold: The text similarity, from 0 to 1, at which a row counts as a leak.
    """

    def __init__(self, items: Sequence[Row], threshold: float) -> None:
        self._threshold = threshold

        # An item can have several requests. These three lists have one entry for each request.
        texts = []
        stands_alone = []
        self._item_ids = []
        for item in items:
            for request in _list_requests(item):
                texts.append(request.text)
                stands_alone.append(request.stands_alone)
                self._item_ids.append(item.id)
        self._text_index = TextIndex(texts)
        self._stands_alone = np.array(stands_alone, dtype=bool)

        self._image_index = ImageIndex(items, LEAK_TOLERANCE)
        self._image_match_cache: dict[str, list[str]] = {}
        self._items_by_image: dict[str, list[Row]] = defaultdict(list)
        for item in items:
            for picture in item.pictures:
                self._items_by_image[picture.sha256].append(item)

    def find(self, rows: Iterable[Row]) -> Iterator[str | None]:
        """Yields, for each row, the id of an item that it overlaps, or None. The rows need not fit in memory."""
        # The text index scores texts in batches, and so reads ahead of this loop. It gets its own copy of the iterator.
        rows, rows_ahead = itertools.tee(rows)
        all_scores = self._text_index.similarities(_iterate_request_texts(rows_ahead))
        for row in rows:
            leaked_item = None
            for request in _list_requests(row):
                # `all_scores` has one entry for each request, so an entry must be consumed even after a match.
                scores = next(all_scores)
                if leaked_item is None:
                    leaked_item = self._find_by_text(request, scores)
            if leaked_item is None:
                leaked_item = self._find_by_image(row)
            yield leaked_item

    def _find_by_text(self, request: _Request, scores: np.ndarray) -> str | None:
        """Returns the id of the item with the most similar request, if that reaches the threshold."""
        if not request.stands_alone:
            # This text comes with an image, so ignore the items whose text does too. Equal words prove nothing there,
            # and `_find_by_image` compares the images.
            scores = np.where(self._stands_alone, scores, 0)
        if scores.max(initial=0) >= self._threshold:  # `scores` is empty if there are no items.
            return self._item_ids[scores.argmax()]
        return None

    def _find_by_image(self, row: Row) -> str | None:
        """Returns the id of an item that shows one of the row's images, or None."""
        for picture in row.pictures:
            for sha256 in self._find_matching_images(picture):
                for item in self._items_by_image[sha256]:
                    # A blank image has no content, so it is a leak only if the text matches too.
                    if not self._image_index.is_blank(sha256) or self._texts_match(row, item):
                        return item.id
        return None

    def _find_matching_images(self, picture: Picture) -> list[str]:
        """Returns the hashes of the items' images that look like this picture, even if their bytes differ."""
        if picture.sha256 not in self._image_match_cache:
            self._image_match_cache[picture.sha256] = sorted(self._image_index.find_matches(picture))
        return self._image_match_cache[picture.sha256]

    def _texts_match(self, row: Row, item: Row) -> bool:
        # `words` is one string: any text in the image, and then the typed request. The result has one line per query
        # and one score per indexed text, and here there is one of each.
        [[similarity]] = TextIndex([item.words]).similarities([row.words])
        return bool(similarity >= self._threshold)


def _list_requests(row: Row) -> list[_Request]:
    """Returns each text in which a row asks for something.

    Those are the user's turns, an item's `bare_request` (its request before a prompt template or answer options were
    added), and any text that is written in the image. That last text is the image's content, so it stands alone.
    """
    is_text_only = not row.pictures
    requests = []
    for turn in row.turns:
        if turn.role == "user":
            requests.append(_Request(turn.text, stands_alone=is_text_only))
    if row.bare_request:
        requests.append(_Request(row.bare_request, stands_alone=is_text_only))
    if row.image_text:
        requests.append(_Request(row.image_text, stands_alone=True))
    return requests


def _iterate_request_texts(rows: Iterable[Row]) -> Iterator[str]:
    for row in rows:
        for request in _list_requests(row):
            yield request.text
