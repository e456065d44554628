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
_NEGATIONS = frozenset(["not", "never", "cannot", "neither", "nor", "nothing", "false", "untrue", "wrong", "incorrect"])
# These deny only the few words that follow, as in "an animal with no legs is the snake".
_SHORT_NEGATIONS, _THEIR_REACH = frozenset(["no", "without", "instead", "rather", "unlike", "except", "lacks"]), 3
_END_OF_CLAUSE = re.compile(
    r"(?<=[;:!?\n\u2014])|(?<=[.,])(?=\s)(?!(?:\s\w+){1,2},? n?or\b)"
    r"|(?<!anything)(?=\s(?:and|but|because|since|so|which|while|whereas|when|if|although|then|until|unless)\s)",
    re.IGNORECASE,
)
_LINKING = FRAMING | {"into", "during", "through", "its", "has", "have", "they", "than", "because", "when", "were"}


def facts(item: Row, answer: str) -> bool:
    room = _WORDS_FOR_ONE_FACT + _WORDS_FOR_EACH_OTHER * (len(item.facts) - 1)
    wanted = [[terms_of(phrase) for phrase in phrases] for phrases in item.facts]
    start = _start(answer, room)
    terms = terms_of(start)[:room]
    denied = _denials(start, terms_of(item.words))
    stated = all(_asserts(terms, denied, phrases) for phrases in wanted)
    return bool(wanted) and stated and not _guesses(start, wanted)


def _start(answer: str, words: int) -> str:
    return "".join(re.findall(r"\S+\s*", answer)[:words])


def _asserts(terms: list[str], denied: set[int], phrases: Sequence[list[str]]) -> bool:
    """The fact is mentioned, and neither its first mention nor its last is denied."""
    mentions = sorted((at, at + len(phrase)) for phrase in phrases for at in places_of(phrase, terms))

    def is_denied(start: int, end: int) -> bool:
        after = " ".join(terms[end : end + 4])
        return start in denied or bool(re.match(r"(?:is|are|was|were) (?:not (?!only)|never|wrong|incorrect)", after))

    return bool(mentions) and not (is_denied(*mentions[0]) or is_denied(*mentions[-1]))


def _denials(text: str, asked: list[str]) -> set[int]:
    """The places of the terms that a negation governs, up to the end of its clause."""
    denied: set[int] = set()
    offset = 0
    for clause in map(terms_of, _END_OF_CLAUSE.split(text)):
        for at, term in enumerate(clause):
            pair = clause[at : at + 2]
            # "The bird that does not fly is the penguin" only repeats the request's own negation.
            if pair in (["not", "only"], ["not", "just"], ["no", "doubt"]) or list(places_of(pair, asked)):
                continue
            if term in _NEGATIONS or pair == ["anything", "but"]:
                denied.update(range(offset + at + 1, offset + len(clause)))
            elif term in _SHORT_NEGATIONS:
                denied.update(range(offset + at + 1, offset + min(at + 1 + _THEIR_REACH, len(clause))))
        offset += len(clause)
    return denied


def _guesses(text: str, wanted: Sequence[Sequence[list[str]]]) -> bool:
    """Whether some fact appears only within a list of guesses."""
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
    """Many words with nothing to join them, with neither the full stop of another language nor the signs of code."""
    is_spaced = len(text.split()) >= _LEAST_BARE_WORDS
    return (
        is_spaced and len(entry) >= _LEAST_BARE_WORDS and _LINKING.isdisjoint(entry) and not re.search(r"[.{=]", text)
    )
