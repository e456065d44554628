"""Whether an open answer states every fact of its item, near its start and not as one guess among many."""

import re
from collections.abc import Sequence

from sure_pipeline.core.records import Row
from sure_pipeline.core.words import FRAMING, places_of, terms_of

# Any fact turns up in an answer that goes on for long enough.
_WORDS_FOR_ONE_FACT, _WORDS_FOR_EACH_OTHER = 80, 20
_BETWEEN_ENTRIES = re.compile(r"[,;/|?!\n\u3001]|\.(?!\d)|\s-\s|\b(?:or|and)\b", re.IGNORECASE)
_LIST_MARK = re.compile(r"^\s*(?:\d+[.)]|[-*\u2022])\s", re.MULTILINE)
_HEDGE = re.compile(r"\b(?:maybe|perhaps|possibly|(?:could|might|may) (?:also )?be)\b", re.IGNORECASE)
_MOST_HEDGES = 2
_LONGEST_ENTRY = 3
_LEAST_BARE_WORDS = 6
# How many entries that are no fact may stand beside one: among alternatives or in a bare list, and within prose.
_MOST_OTHER_GUESSES, _MOST_OTHER_ENTRIES = 1, 5
_LINKING = FRAMING | {"into", "during", "through", "its", "has", "have", "they", "than", "because", "when", "were"}


def facts(item: Row, answer: str) -> bool:
    room = _WORDS_FOR_ONE_FACT + _WORDS_FOR_EACH_OTHER * (len(item.facts) - 1)
    wanted = [[terms_of(phrase) for phrase in phrases] for phrases in item.facts]
    start = _start(answer, room)
    terms = terms_of(start)[:room]
    stated = all(any(_asserts(terms, phrase) for phrase in phrases) for phrases in wanted)
    return bool(wanted) and stated and not _guesses(start, wanted)


def _start(answer: str, words: int) -> str:
    return "".join(re.findall(r"\S+\s*", answer)[:words])


def _asserts(terms: list[str], phrase: list[str]) -> bool:
    def is_denied(place: int) -> bool:
        before = [term for term in terms[max(place - 2, 0) : place] if term not in ("a", "an", "the")]
        return before[-1:] in (["not"], ["never"])

    return not all(map(is_denied, places_of(phrase, terms)))


def _guesses(text: str, wanted: Sequence[Sequence[list[str]]]) -> bool:
    """Some fact stands only in runs of short entries that are mostly something else."""
    if len(_HEDGE.findall(text)) > _MOST_HEDGES:
        return True
    text = _LIST_MARK.sub("", text)
    pieces = _BETWEEN_ENTRIES.split(text)
    entries = [terms for terms in map(terms_of, pieces) if terms]

    def holds(entry: list[str], phrases: Sequence[list[str]]) -> bool:
        return any(next(places_of(phrase, entry), None) is not None for phrase in phrases)

    is_fact = [any(holds(entry, phrases) for phrases in wanted) for entry in entries]
    # The first entry of a list may come with its lead-in, and the last with the end of the sentence.
    is_short = [len(entry) <= _LONGEST_ENTRY for entry in entries]
    is_bare = all(is_short[1:]) and (all(is_short) or re.search(r"\bor\b", text) or _HEDGE.search(text))
    most = _MOST_OTHER_GUESSES if is_bare else _MOST_OTHER_ENTRIES

    def is_guess(index: int) -> bool:
        others = 0
        for step in (-1, 1):
            at = index + step
            while 0 <= at < len(entries) and is_short[at]:
                others += not is_fact[at]
                at += step
        return others > most or _is_heap(entries[index], text)

    places = ([index for index, entry in enumerate(entries) if holds(entry, phrases)] for phrases in wanted)
    return any(found and all(map(is_guess, found)) for found in places)


def _is_heap(entry: list[str], text: str) -> bool:
    """Many words with nothing to join them, which is told from another language by its lack of a full stop."""
    is_spaced = len(text.split()) >= _LEAST_BARE_WORDS
    return is_spaced and len(entry) >= _LEAST_BARE_WORDS and _LINKING.isdisjoint(entry) and "." not in text
