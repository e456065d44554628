"""Notices an answer that only repeats itself (a loop), or only repeats its request (an echo).

Such answers are kept out of the training data and are noticed in evaluation, and local generation stops early on a
loop. The *period* of a loop is the length of the stretch that repeats.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence

from sure_pipeline.core.records import Row
from sure_pipeline.core.words import FRAMING_WORDS, find_phrase, normalize_text, split_words

REPORTING_WORDS = frozenset(["asked", "asking", "said", "question", "request", "answer", "sure", "ok", "okay", "user"])
"""Words with which an answer reports what it was asked, as in "You asked"."""

_FIRST_PERSON = {"you": "i", "your": "my", "me": "i"}
_MIN_ECHOED_WORDS = 4
_MIN_DISTINCT_TRIGRAM_SHARE = 0.9
_MIN_LOOP_REPEATS = 3
_MIN_LOOP_WORDS = 15
# The thresholds of `tokens_end_in_loop`, which counts tokens during generation. The two above are for `is_loop`.
_MIN_STUCK_REPEATS = 4
_MIN_STUCK_TOKENS = 48

# Up to 8 characters, more than 30 times in a row, at the end of a text, where the last repeat may be cut short.
# The pattern is slow, so it is run only on the last `_TAIL_LENGTH` characters.
_ENDS_IN_REPEATED_CHARACTERS = re.compile(r"(\S{1,8}?)\1{30,}\S{0,8}$")
_TAIL_LENGTH = 400
_CODE_BLOCK = re.compile(r"```.*?```", re.DOTALL)
# A list item's number or bullet: "1. ", "Step 2: ", "- ".
_LIST_MARK = re.compile(r"(?:^|(?<=\s))(?:(?:step |tip )?\d+[.):]|[-*\u2022])\s", re.IGNORECASE)
_NUMBER_AND_DOT = re.compile(r"\d+\.")
# A line break, the space after a sentence or a semicolon, or the end of a Chinese sentence.
_SENTENCE_BREAK = re.compile(r"\n|(?<=[.!?;])\s|[\u3002\uff01\uff1f]")


def is_loop(answer: str) -> bool:
    """Returns whether the answer repeats a stretch over and over, at any place, or is mostly repeated lines."""
    if _ENDS_IN_REPEATED_CHARACTERS.search(answer[-_TAIL_LENGTH:]):
        return True
    # Code may repeat its lines for good reason, so complete code blocks are removed. A looping list still counts
    # upward, which would hide the loop, so list marks are removed and any other "12." becomes "0.".
    prose = _CODE_BLOCK.sub("\n", answer)
    prose = _LIST_MARK.sub("\n", prose)
    words = _NUMBER_AND_DOT.sub("0.", prose).split()
    return _has_repeating_stretch(words) or _is_mostly_repeated_sentences(prose)


def is_starting_to_loop(answer: str) -> bool:
    """Returns whether an answer is starting to loop: over a tenth of its word trigrams repeat an earlier one.

    This is for a cut-off answer, which may be too short to show the whole loop that `is_loop` looks for.
    """
    words = [word for word in split_words(answer) if not word.isdigit()]
    trigrams = _list_trigrams(words)
    return len(set(trigrams)) < _MIN_DISTINCT_TRIGRAM_SHARE * len(trigrams)


def tokens_end_in_loop(tokens: Sequence[int]) -> bool:
    """Returns whether the tokens end in one stretch that repeats for longer than a list or a refrain would.

    That is at least four times, and for at least 48 tokens.
    """
    longest_period = len(tokens) // _MIN_STUCK_REPEATS
    for period in range(1, longest_period + 1):
        # This runs during generation and must be fast. Comparing a single token rules out most periods.
        if tokens[-1] != tokens[-1 - period]:
            continue
        tail_length = max(period * _MIN_STUCK_REPEATS, _MIN_STUCK_TOKENS)
        if tail_length > len(tokens):
            continue
        # The tail repeats with this period if it equals itself shifted by the period.
        tail = tokens[-tail_length:]
        if tail[:-period] == tail[period:]:
            return True
    return False


def is_echo(row: Row, answer: str) -> bool:
    """Returns whether the `answer` only repeats the `row`'s request, or the text in its image."""
    return _echoes(row.request, answer) or _echoes(row.image_text, answer)


def _has_repeating_stretch(words: Sequence[str]) -> bool:
    """Returns whether one stretch of words follows itself at least three times, for at least fifteen words."""
    for period in range(1, len(words) // _MIN_LOOP_REPEATS + 1):
        repeats = max(_MIN_LOOP_REPEATS, math.ceil(_MIN_LOOP_WORDS / period))
        # In a loop, each word after the first stretch equals the word one period before it.
        matches_needed = period * (repeats - 1)
        # Those matches must be consecutive. So it is enough to look at positions `matches_needed` apart, since any run
        # of that length includes one of them.
        for position in range(0, len(words) - period, matches_needed):
            if _count_matches_around(words, position, period) >= matches_needed:
                return True
    return False


def _count_matches_around(words: Sequence[str], position: int, period: int) -> int:
    """Returns the length of the unbroken run, including `position`, of words that equal the word one period later."""
    end = position
    while end + period < len(words) and words[end] == words[end + period]:
        end += 1
    if end == position:
        return 0
    start = position
    while start > 0 and words[start - 1] == words[start - 1 + period]:
        start -= 1
    return end - start


def _list_trigrams(words: Sequence[str]) -> list[tuple[str, str, str]]:
    return list(zip(words, words[1:], words[2:], strict=False))


def _is_mostly_repeated_sentences(text: str) -> bool:
    """Returns whether the lines or sentences that occur at least three times make up half or more of all of them."""
    counts: Counter[str] = Counter()
    for piece in _SENTENCE_BREAK.split(text):
        sentence = normalize_text(piece)
        if any(character.isalpha() for character in sentence):
            counts[sentence] += 1
    if not counts:
        return False
    repeated = sum(count for count in counts.values() if count >= _MIN_LOOP_REPEATS)
    return 2 * repeated >= counts.total()


def _echoes(request: str, answer: str) -> bool:
    request_words = _words_in_first_person(request)
    answer_words = _words_in_first_person(answer)
    added_words = set(answer_words) - set(request_words)
    is_long_enough = len(answer_words) >= _MIN_ECHOED_WORDS

    # The answer contains the whole request. It is an echo if it adds only filler, such as "please" or "you asked".
    if _contains(answer_words, phrase=request_words):
        return added_words <= FRAMING_WORDS | REPORTING_WORDS

    # The answer is itself a question. It is an echo if it adds one word at most, and leaves out one at most.
    if answer.rstrip().endswith("?") and is_long_enough and len(added_words) <= 1:
        missing_words = set(request_words) - set(answer_words)
        return len(missing_words) <= 1

    # The answer is an echo if it is most of the request: it stopped part of the way through, or left out the opening.
    is_over_half = 2 * len(answer_words) > len(request_words)
    return is_over_half and is_long_enough and _contains(request_words, phrase=answer_words)


def _words_in_first_person(text: str) -> list[str]:
    """Returns a text's lowercase words in the first person, since an echo may say "your fence" for "my fence"."""
    return [_FIRST_PERSON.get(word, word) for word in split_words(text)]


def _contains(words: Sequence[str], *, phrase: Sequence[str]) -> bool:
    occurrences = list(find_phrase(phrase, words))
    return bool(occurrences)
