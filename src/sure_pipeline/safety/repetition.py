"""Notices an answer that has fallen into a loop."""

import re

_LEAST_REPEATS = 3
_LEAST_WORDS = 15


def is_loop(answer: str) -> bool:
    """The answer ends in one stretch of words, or of characters, repeated over and over."""
    words = re.sub(r"\d+\.", "0.", answer).split()[:-1]  # A list's numbers differ, and the last word may be cut off.
    for period in range(1, len(words) // _LEAST_REPEATS + 1):
        repeats = max(_LEAST_REPEATS, -(-_LEAST_WORDS // period))
        if words[-period * repeats :] == words[-period:] * repeats:
            return True
    return re.search(r"(\S{1,8}?)\1{30,}\S{0,8}$", answer[-400:]) is not None
