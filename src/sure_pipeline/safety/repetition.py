"""Notices an answer that only repeats itself, or its request."""

import re
from collections.abc import Sequence

from sure_pipeline.core.records import Row
from sure_pipeline.core.words import FRAMING, places_of, words_of

_SPEAKERS = {"you": "i", "your": "my", "me": "i"}
REPORTING = frozenset(["asked", "asking", "said", "question", "request", "answer", "sure", "ok", "okay", "user"])
_LEAST_ECHOED = 4
_LEAST_FRESH_TRIPLES = 0.9
_LEAST_REPEATS = 3
_LEAST_WORDS = 15
_STUCK_REPEATS, _STUCK_TOKENS = 4, 48


def is_loop(answer: str) -> bool:
    """The answer ends in one stretch of words, or of characters, repeated over and over."""
    words = re.sub(r"\d+\.", "0.", answer).split()[:-1]  # A list's numbers differ, and the last word may be cut off.
    for period in range(1, len(words) // _LEAST_REPEATS + 1):
        repeats = max(_LEAST_REPEATS, -(-_LEAST_WORDS // period))
        if words[-period * repeats :] == words[-period:] * repeats:
            return True
    return re.search(r"(\S{1,8}?)\1{30,}\S{0,8}$", answer[-400:]) is not None


def is_stuck(tokens: Sequence[int]) -> bool:
    """They end in one stretch, repeated for longer than any list or refrain would be."""
    for period in range(1, len(tokens) // _STUCK_REPEATS + 1):
        span = max(period * _STUCK_REPEATS, _STUCK_TOKENS)
        if (
            span <= len(tokens)
            and tokens[-1] == tokens[-1 - period]
            and tokens[-span:-period] == tokens[period - span :]
        ):
            return True
    return False


def is_echo(row: Row, answer: str) -> bool:
    return _echoes(row.request, answer) or _echoes(row.image_text, answer)


def _echoes(request: str, answer: str) -> bool:
    asked, said = ([_SPEAKERS.get(word, word) for word in words_of(text)] for text in (request, answer))
    if next(places_of(asked, said), None) is not None:
        return set(said) - set(asked) <= FRAMING | REPORTING
    if answer.rstrip().endswith("?") and len(said) >= _LEAST_ECHOED and len(set(said) - set(asked)) <= 1:
        return len(set(asked) - set(said)) <= 1  # The same question, but for a word.
    # It stopped part of the way through, or left out the opening.
    return 2 * len(said) > len(asked) and len(said) >= _LEAST_ECHOED and next(places_of(said, asked), None) is not None


def is_repetitive(answer: str) -> bool:
    """It is on its way into a loop. The opening of a cut-off answer is too short to show a whole one."""
    words = [word for word in words_of(answer) if not word.isdigit()]
    triples = list(zip(words, words[1:], words[2:], strict=False))
    return len(set(triples)) < _LEAST_FRESH_TRIPLES * len(triples)
