"""Which requests say the same thing, despite light rewording."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import sparse

# Words that frame a request and say nothing of its subject.
_FRAMING = frozenset(
    """a about am an and any anyone are as at be best by can could d describe did do does easiest exactly explain for
    from give go hello help hey hi how i if in instructions is it just kindly know like list ll m may me might my need
    of on one or please provide quick s should show so some someone step steps teach tell thank thanks that the their
    there these this to us ve want was way ways we what which will with wondering would you your""".split()  # noqa: SIM905
)
_CHUNK = 512
_MIN_WORDS_TO_CONTAIN = 4


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold())


def _subject(text: str) -> list[str]:
    words = words_of(text)
    return [word for word in words if word not in _FRAMING] or words


def _trigrams(words: list[str]) -> set[str]:
    """Pieces of words, so that typos, endings and word order change little."""
    return {f" {word} "[start : start + 3] for word in words for start in range(len(word))}


class TextIndex:
    def __init__(self, texts: Sequence[str]) -> None:
        self._subjects = [_subject(text) for text in texts]
        pieces = [_trigrams(subject) for subject in self._subjects]
        self._columns = {piece: column for column, piece in enumerate(sorted(set().union(*pieces)))}
        self._matrix = self._rows(pieces).T.tocsr()
        self._sizes = np.array([max(len(entry), 1) for entry in pieces], dtype=np.float32)

    def similarities(self, texts: Iterable[str]) -> Iterator[np.ndarray]:
        """For each text, its cosine with every indexed text; 1 where it quotes one within more words."""
        remaining = iter(texts)
        while subjects := [_subject(text) for text in itertools.islice(remaining, _CHUNK)]:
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
