"""Notices an answer that only repeats itself, or its request."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence

from sure_pipeline.core.records import Row
from sure_pipeline.core.words import FRAMING, normalize_text, places_of, words_of

_SPEAKERS = {"you": "i", "your": "my", "me": "i"}
REPORTING = frozenset(["asked", "asking", "said", "question", "request", "answer", "sure", "ok", "okay", "user"])
_LEAST_ECHOED = 4
_LEAST_FRESH_TRIPLES = 0.9
_LEAST_REPEATS = 3
_LEAST_WORDS = 15
_LIST_MARK = re.compile(r"(?:^|(?<=\s))(?:(?:step |tip )?\d+[.):]|[-*\u2022])\s", re.IGNORECASE)
_STUCK_REPEATS, _STUCK_TOKENS = 4, 48


def is_loop(answer: str) -> bool:
    """Whether the answer repeats a stretch over and over, at any place, or consists mostly of repeated lines."""
    if re.search(r"(\S{1,8}?)\1{30,}\S{0,8}$", answer[-400:]):
        return True
    # Finished code repeats its lines rightly, and a list's entries differ in their numbers.
    prose = _LIST_MARK.sub("\n", re.sub(r"```.*?```", "\n", answer, flags=re.DOTALL))
    return _has_run(re.sub(r"\d+\.", "0.", prose).split()) or _repeats_lines(prose)


def _has_run(words: Sequence[str]) -> bool:
    """One stretch follows itself at least three times, for at least fifteen words."""
    seen: dict[tuple[str, ...], int] = {}
    periods: Counter[int] = Counter()
    for at, triple in enumerate(zip(words, words[1:], words[2:], strict=False)):
        periods[at - seen.get(triple, at)] += 1
        seen[triple] = at
    for period in (period for period, count in periods.items() if period and count > 1):
        needed = period * (max(_LEAST_REPEATS, -(-_LEAST_WORDS // period)) - 1)
        for is_same, run in itertools.groupby(
            zip(words, words[period:], strict=False), lambda pair: pair[0] == pair[1]
        ):
            if is_same and len(list(run)) >= needed:
                return True
    return False


def _repeats_lines(text: str) -> bool:
    """Lines or sentences that occur at least three times make up half of all of them."""
    pieces = (normalize_text(piece) for piece in re.split(r"\n|(?<=[.!?;])\s|[\u3002\uff01\uff1f]", text))
    counts = Counter(piece for piece in pieces if any(map(str.isalpha, piece)))
    return 2 * sum(count for count in counts.values() if count >= _LEAST_REPEATS) >= max(counts.total(), 1)


def is_stuck(tokens: Sequence[int]) -> bool:
    """Whether the tokens end in one stretch that repeats for longer than a list or a refrain would."""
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
    """Whether an answer is starting to loop. A cut-off answer may be too short to show a whole loop."""
    words = [word for word in words_of(answer) if not word.isdigit()]
    triples = list(zip(words, words[1:], words[2:], strict=False))
    return len(set(triples)) < _LEAST_FRESH_TRIPLES * len(triples)
