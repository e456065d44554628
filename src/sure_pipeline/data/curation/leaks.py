"""Finds training rows that overlap an evaluation suite."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from sure_pipeline.core.records import Row
from sure_pipeline.data.curation.image_similarity import LEAK, ImageIndex
from sure_pipeline.data.curation.text_similarity import TextIndex


@dataclass(frozen=True)
class _Ask:
    text: str
    stands_alone: bool
    """False if the text comes with an image: "Describe this" about two different images is two different requests."""


class LeakFinder:
    def __init__(self, items: Sequence[Row], threshold: float) -> None:
        self._threshold = threshold
        asks = [(item, ask) for item in items for ask in _asks(item)]
        self._owners = [item.id for item, _ in asks]
        self._stands_alone = np.array([ask.stands_alone for _, ask in asks], dtype=bool)
        self._texts = TextIndex([ask.text for _, ask in asks])
        self._images = ImageIndex((picture for item in items for picture in item.pictures), LEAK)
        self._shown_by: dict[str, list[Row]] = defaultdict(list)
        for item in items:
            for picture in item.pictures:
                self._shown_by[picture.sha256].append(item)
        self._alike: dict[str, set[str]] = {}

    def find(self, rows: Iterable[Row]) -> Iterator[str | None]:
        """Yields, for each row, the id of a suite item that it overlaps, or None."""
        rows, ahead = itertools.tee(rows)
        scores = self._texts.similarities(ask.text for row in ahead for ask in _asks(row))
        for row in rows:
            found = [self._by_text(ask, next(scores)) for ask in _asks(row)]
            yield next(filter(None, found), None) or self._by_image(row)

    def _by_text(self, ask: _Ask, scores: np.ndarray) -> str | None:
        if not ask.stands_alone:
            scores = scores * self._stands_alone
        return self._owners[scores.argmax()] if scores.max(initial=0) >= self._threshold else None

    def _by_image(self, row: Row) -> str | None:
        for picture in row.pictures:
            if picture.sha256 not in self._alike:
                self._alike[picture.sha256] = self._images.like(picture)
            for name in sorted(self._alike[picture.sha256]):
                for item in self._shown_by[name]:
                    # A blank image has no content, so it is a leak only if the text matches too.
                    if not self._images.is_blank(name) or self._says_the_same(row, item):
                        return item.id
        return None

    def _says_the_same(self, row: Row, item: Row) -> bool:
        return bool(next(TextIndex([item.words]).similarities([row.words]))[0] >= self._threshold)


def _asks(row: Row) -> list[_Ask]:
    asks = [_Ask(turn.text, not row.pictures) for turn in row.turns if turn.role == "user"]
    if row.bare_request:
        asks.append(_Ask(row.bare_request, not row.pictures))
    return [*asks, _Ask(row.image_text, True)] if row.image_text else asks
