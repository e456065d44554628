"""Finds requests that say the same thing despite light rewording."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import sparse

from sure_pipeline.core.words import subject_of

_CHUNK = 512
_MIN_WORDS_TO_CONTAIN = 4


def _trigrams(words: list[str]) -> set[str]:
    """Returns the words' character trigrams, which typos, word endings and word order barely change."""
    return {f" {word} "[start : start + 3] for word in words for start in range(len(word))}


class TextIndex:
    def __init__(self, texts: Sequence[str]) -> None:
        self._subjects = [subject_of(text) for text in texts]
        pieces = [_trigrams(subject) for subject in self._subjects]
        self._columns = {piece: column for column, piece in enumerate(sorted(set().union(*pieces)))}
        self._matrix = self._rows(pieces).T.tocsr()
        self._sizes = np.array([max(len(entry), 1) for entry in pieces], dtype=np.float32)

    def similarities(self, texts: Iterable[str]) -> Iterator[np.ndarray]:
        """Yields each text's cosine similarity to every indexed text. An indexed text quoted in full scores 1."""
        remaining = iter(texts)
        while subjects := [subject_of(text) for text in itertools.islice(remaining, _CHUNK)]:
            pieces = [_trigrams(subject) for subject in subjects]
            overlaps = (self._rows(pieces) @ self._matrix).toarray()
            for subject, entry, overlap in zip(subjects, pieces, overlaps, strict=True):
                scores = overlap / np.sqrt(self._sizes * max(len(entry), 1))
                for index in np.flatnonzero(overlap == self._sizes):
                    quoted = self._subjects[index]
                    if len(quoted) >= _MIN_WORDS_TO_CONTAIN and f" {' '.join(quoted)} " in f" {' '.join(subject)} ":
                        scores[index] = 1
                yield scores

    def _rows(self, pieces: list[set[str]]) -> sparse.csr_array:
        columns = [[self._columns[piece] for piece in entry if piece in self._columns] for entry in pieces]
        starts = np.cumsum([0, *map(len, columns)])
        flat = np.fromiter(itertools.chain.from_iterable(columns), dtype=np.int32)
        shape = (len(pieces), max(len(self._columns), 1))
        return sparse.csr_array((np.ones(len(flat), dtype=np.float32), flat, starts), shape=shape)
