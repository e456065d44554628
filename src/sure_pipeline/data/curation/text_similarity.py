"""Finds requests that say the same thing despite light rewording, such as a training row that repeats a test item.

Texts are compared by the character trigrams of their *subject*: the words that are left once framing such as "how do I"
is removed.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import sparse

from sure_pipeline.core.words import subject_words

_BATCH_SIZE = 512
_MIN_QUOTED_WORDS = 4


class TextIndex:
    """Texts with which many others can be compared quickly.

    Args:
        texts: The texts to index. Each array from `similarities` has one score for each, in this order.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self._subjects = [subject_words(text) for text in texts]
        trigram_sets = [_trigrams(subject) for subject in self._subjects]
        vocabulary = sorted(set().union(*trigram_sets))
        self._column_of_trigram = {trigram: column for column, trigram in enumerate(vocabulary)}
        self._trigrams_by_texts = self._to_matrix(trigram_sets).T.tocsr()  # Shape: [trigrams, indexed texts].
        # A text with no words counts as having one trigram, so that it scores 0 and nothing is divided by zero.
        self._trigram_counts = np.array([max(len(trigrams), 1) for trigrams in trigram_sets], dtype=np.float32)

    def similarities(self, texts: Iterable[str]) -> Iterator[np.ndarray]:
        """Yields an array for each of the `texts`, with its cosine similarity to every indexed text.

        The score is raised to 1 where the given text contains an indexed text's whole subject, word for word. That
        does not apply to a subject of fewer than `_MIN_QUOTED_WORDS` words.
        """
        remaining = iter(texts)
        while True:
            subjects = [subject_words(text) for text in itertools.islice(remaining, _BATCH_SIZE)]
            if not subjects:
                return
            trigram_sets = [_trigrams(subject) for subject in subjects]
            # Entry [i, j] counts the trigrams that text i of this batch shares with indexed text j.
            overlaps = (self._to_matrix(trigram_sets) @ self._trigrams_by_texts).toarray()
            for subject, trigrams, overlap in zip(subjects, trigram_sets, overlaps, strict=True):
                yield self._score(subject, trigrams, overlap)

    def _score(self, subject: list[str], trigrams: set[str], overlap: np.ndarray) -> np.ndarray:
        """Returns one text's similarities. `overlap` counts the trigrams that it shares with each indexed text."""
        # The cosine of two sets is the size of their intersection over the geometric mean of their sizes.
        scores: np.ndarray = overlap / np.sqrt(self._trigram_counts * max(len(trigrams), 1))
        # Only an indexed text whose trigrams are all present can be quoted in full.
        for position in np.flatnonzero(overlap == self._trigram_counts):
            if _is_quoted(self._subjects[position], within=subject):
                scores[position] = 1
        return scores

    def _to_matrix(self, trigram_sets: list[set[str]]) -> sparse.csr_array:
        """Returns a matrix with a row for each text, and a 1 in the column of each indexed trigram that it has.

        A trigram that no indexed text has gets no column. It still lowers the score, since `_score` counts it.
        """
        column_of_trigram = self._column_of_trigram
        columns: list[int] = []
        row_starts = [0]
        for trigrams in trigram_sets:
            columns += [column_of_trigram[trigram] for trigram in trigrams if trigram in column_of_trigram]
            row_starts.append(len(columns))
        ones = np.ones(len(columns), dtype=np.float32)
        shape = (len(trigram_sets), max(len(column_of_trigram), 1))
        return sparse.csr_array((ones, np.array(columns, dtype=np.int32), np.array(row_starts)), shape=shape)


def _trigrams(words: list[str]) -> set[str]:
    """Returns the words' character trigrams, which typos, word endings and word order barely change."""
    trigrams = set()
    for word in words:
        padded = f" {word} "
        for start in range(len(word)):
            trigrams.add(padded[start : start + 3])
    return trigrams


def _is_quoted(words: list[str], *, within: list[str]) -> bool:
    """Returns whether `words` appear consecutively in `within`, and are too many for that to be an accident."""
    if len(words) < _MIN_QUOTED_WORDS:
        return False
    phrase = " ".join(words)
    text = " ".join(within)
    return f" {phrase} " in f" {text} "
