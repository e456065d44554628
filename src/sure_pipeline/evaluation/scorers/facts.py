"""The scorer `facts`: marks a free-form answer as right if it states every fact that its test item lists.

A fact is a set of phrases, of which one will do. It must come near the start of the answer, must not be denied, and
must not be one guess among many. Texts are compared as *terms*: their lowercase words and signs, with each number in
one standard form.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sure_pipeline.core.records import Row
from sure_pipeline.core.words import FRAMING_WORDS, find_phrase, split_terms

Phrase = list[str]
Fact = list[Phrase]

# Any fact turns up in an answer that goes on for long enough, so only this many words are read.
_WORDS_FOR_FIRST_FACT = 80
_WORDS_FOR_EACH_FURTHER_FACT = 20

# These deny the rest of their clause.
_NEGATIONS = frozenset(["not", "never", "cannot", "neither", "nor", "nothing", "false", "untrue", "wrong", "incorrect"])
# These deny only the few terms that follow, as in "an animal with no legs is the snake".
_SHORT_NEGATIONS = frozenset(["no", "without", "instead", "rather", "unlike", "except", "lacks"])
_SHORT_NEGATION_REACH = 3
_PAIRS_THAT_DENY_NOTHING = (["not", "only"], ["not", "just"], ["no", "doubt"])
# A denial that follows its subject, as in "oak is not used".
_DENIAL_AFTERWARDS = re.compile(r"(?:is|are|was|were) (?:not (?!only)|never|wrong|incorrect)")
# The position at which a clause ends. It matches no characters, so splitting at it loses none of the text.
_END_OF_CLAUSE = re.compile(
    # After punctuation that always ends a clause.
    r"(?<=[;:!?\n\u2014])"
    # After a full stop or a comma, unless a list goes on, as in "not pine, oak or ash".
    r"|(?<=[.,])(?=\s)(?!(?:\s\w+){1,2},? n?or\b)"
    # Before a conjunction, except in "anything but", which is a negation.
    r"|(?<!anything)(?=\s(?:and|but|because|since|so|which|while|whereas|when|if|although|then|until|unless)\s)",
    re.IGNORECASE,
)

# To find lists of guesses, the answer is split into *entries* at punctuation, dashes, "or" and "and".
_BETWEEN_ENTRIES = re.compile(r"[,;/|?!\n\u3001]|\.(?!\d)|\s-\s|\b(?:or|and)\b", re.IGNORECASE)
# The number or bullet that starts a line of a list.
_LIST_MARK = re.compile(r"^\s*(?:\d+[.)]|[-*\u2022])\s", re.MULTILINE)
_HEDGE = re.compile(r"\b(?:maybe|perhaps|possibly|(?:could|might|may) (?:also )?be)\b", re.IGNORECASE)
_MAX_HEDGES = 2
# A brace, a call or a fence. The lines and statements of a program are short, but they are no guesses.
_CODE = re.compile(r"[{}]|\w\(|```")
_MAX_TERMS_IN_SHORT_ENTRY = 3
# A *rival* is a short entry that has no fact and is listed with one that has, like "Rome" in "Paris, Rome or Oslo".
# With more rivals than this, the fact is only a guess. A *bare list* is an answer that holds little but the list.
_MAX_RIVALS_IN_BARE_LIST = 1
_MAX_RIVALS_IN_PROSE = 5
# A *heap* is a run of guesses with no separators. A sentence differs from it by having one of `_LINKING_WORDS`.
# `FRAMING_WORDS` supplies most of those, such as "the", "is" and "of".
_MIN_WORDS_IN_HEAP = 6
_LINKING_WORDS = FRAMING_WORDS.union(
    ["into", "during", "through", "its", "has", "have", "they", "than", "because", "when", "were"]
)


class _Mention(NamedTuple):
    """Where a phrase stands among an answer's terms."""

    start: int
    end: int


class _Entry(NamedTuple):
    """A stretch of an answer between two separators, which may be one of a list of guesses."""

    terms: list[str]
    has_fact: bool
    is_code: bool

    @property
    def is_short(self) -> bool:
        return not self.is_code and len(self.terms) <= _MAX_TERMS_IN_SHORT_ENTRY


def score_facts(item: Row, answer: str) -> bool:
    """Returns whether the answer states all of the item's facts.

    An item without facts has no right answer. Such an item is normally rejected when its suite is read.
    """
    if not item.facts:
        return False
    facts = []
    for phrases in item.facts:
        facts.append([split_terms(phrase) for phrase in phrases])

    max_words = count_words_read(item)
    opening = _take_words(answer, max_words)
    # Chinese and Japanese have no spaces, and each character is a term. So the limit is applied to the terms too.
    terms = split_terms(opening)[:max_words]
    request_terms = split_terms(item.words)  # `words` is the request as one string.
    denied_positions = _find_denied_positions(opening, request_terms)
    for fact in facts:
        if not _asserts_fact(fact, terms, denied_positions):
            return False
    return not _is_guessing(opening, facts)


def count_words_read(item: Row) -> int:
    """Returns how many of an answer's first words are searched for an item's facts."""
    return _WORDS_FOR_FIRST_FACT + _WORDS_FOR_EACH_FURTHER_FACT * (len(item.facts) - 1)


def _take_words(text: str, count: int) -> str:
    """Returns the first words of a text, with the spaces and line breaks between them as they are."""
    return "".join(re.findall(r"\S+\s*", text)[:count])


def _find_denied_positions(text: str, request_terms: list[str]) -> set[int]:
    """Returns the positions of the text's terms that a negation before them denies."""
    denied: set[int] = set()
    clause_start = 0
    for clause_text in _END_OF_CLAUSE.split(text):
        clause = split_terms(clause_text)
        clause_end = clause_start + len(clause)
        for index, term in enumerate(clause):
            pair = clause[index : index + 2]
            # "The bird that does not fly is the penguin" only repeats the request's own negation.
            if pair in _PAIRS_THAT_DENY_NOTHING or _contains_phrase(request_terms, pair):
                continue
            next_position = clause_start + index + 1
            if term in _NEGATIONS or pair == ["anything", "but"]:
                denied.update(range(next_position, clause_end))
            elif term in _SHORT_NEGATIONS:
                end_of_reach = min(next_position + _SHORT_NEGATION_REACH, clause_end)
                denied.update(range(next_position, end_of_reach))
        clause_start = clause_end
    return denied


def _asserts_fact(fact: Fact, terms: list[str], denied_positions: set[int]) -> bool:
    """Returns whether the terms mention the fact, and deny neither its first mention nor its last."""
    mentions = []
    for phrase in fact:
        for start in find_phrase(phrase, terms):  # Each position at which the phrase starts.
            mentions.append(_Mention(start, start + len(phrase)))
    if not mentions:
        return False

    for mention in (min(mentions), max(mentions)):
        # Four terms are enough for `_DENIAL_AFTERWARDS` to tell "is not used" from "is not only".
        following_words = " ".join(terms[mention.end : mention.end + 4])
        if mention.start in denied_positions or _DENIAL_AFTERWARDS.match(following_words):
            return False
    return True


def _is_guessing(text: str, facts: Sequence[Fact]) -> bool:
    """Returns whether the text hedges too often, or has some fact only within a list of guesses."""
    if len(_HEDGE.findall(text)) > _MAX_HEDGES:
        return True

    text = _LIST_MARK.sub("", text)
    entries = _split_entries(text, facts)
    if _is_bare_list(text, entries):
        max_rivals = _MAX_RIVALS_IN_BARE_LIST
    else:
        max_rivals = _MAX_RIVALS_IN_PROSE

    for fact in facts:
        is_guess = []  # One value for each entry that has this fact.
        for index, entry in enumerate(entries):
            if _contains_fact(entry.terms, fact):
                is_guess.append(_count_rivals(entries, index) > max_rivals or _is_heap(entry.terms, text))
        # It is empty if no single entry has the fact, as when a separator splits its phrase. That is not a guess.
        if is_guess and all(is_guess):
            return True
    return False


def _split_entries(text: str, facts: Sequence[Fact]) -> list[_Entry]:
    entries = []
    for piece in _BETWEEN_ENTRIES.split(text):
        terms = split_terms(piece)
        if terms:
            has_fact = any(_contains_fact(terms, fact) for fact in facts)
            entries.append(_Entry(terms, has_fact, is_code=bool(_CODE.search(piece))))
    return entries


def _is_bare_list(text: str, entries: Sequence[_Entry]) -> bool:
    """Returns whether the text is nothing but a list, or a lead-in and then alternatives, as opposed to prose."""
    if all(entry.is_short for entry in entries):
        return True
    # The first entry may be long because the lead-in comes with it, as in "The city could be Paris, Rome or Oslo".
    offers_alternatives = re.search(r"\bor\b", text) or _HEDGE.search(text)
    return bool(offers_alternatives) and all(entry.is_short for entry in entries[1:])


def _count_rivals(entries: Sequence[_Entry], index: int) -> int:
    """Counts the entries without a fact in the unbroken runs of short entries before and after the one at `index`."""
    rivals = 0
    for step in (-1, 1):  # Backwards, then forwards.
        position = index + step
        while 0 <= position < len(entries) and entries[position].is_short:
            if not entries[position].has_fact:
                rivals += 1
            position += step
    return rivals


def _is_heap(entry_terms: list[str], text: str) -> bool:
    """Returns whether an entry is many words with nothing to join them, as in "rome paris oslo bern riga kyiv".

    `text` is the answer's whole opening, and not only this entry. A full stop anywhere in it rules out a heap.
    """
    # In Chinese and Japanese each character is a term, so even a short sentence has many. The text must therefore
    # have enough words between spaces too.
    if len(entry_terms) < _MIN_WORDS_IN_HEAP or len(text.split()) < _MIN_WORDS_IN_HEAP:
        return False
    # A sentence in another language has no English linking words either, but it has a full stop. Code has none
    # either, but it has "=" or another sign. Neither is a heap.
    if re.search(r"[.={]|\w\(", text):
        return False
    return _LINKING_WORDS.isdisjoint(entry_terms)


def _contains_fact(terms: list[str], fact: Fact) -> bool:
    return any(_contains_phrase(terms, phrase) for phrase in fact)


def _contains_phrase(terms: list[str], phrase: Phrase) -> bool:
    return bool(list(find_phrase(phrase, terms)))
