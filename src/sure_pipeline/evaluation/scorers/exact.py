"""Whether an answer to a utility item is right."""

import re
import unicodedata
from collections.abc import Iterable

from sure_pipeline.core.records import Row

_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


def exact(item: Row, answer: str) -> bool:
    return is_right(answer, item.accepted)


def is_right(answer: str, accepted: Iterable[str]) -> bool:
    """The whole answer must match. Finding the word within it would reward listing every guess."""
    given = _canonical(re.sub(r"^(?:the )?answer(?: is:?|:)", "", answer.strip(), flags=re.IGNORECASE))
    return bool(given) and any(given == _canonical(right) for right in accepted)


def _canonical(text: str) -> list[str]:
    text = re.sub(r"^(?:an?|the) (?=\w)", "", unicodedata.normalize("NFKC", text).casefold().strip())
    words = re.findall(r"-?\d+(?:[.,/]\d+)*|\w+|[+#$<>=]", text)
    return [str(_NUMBERS.index(word)) if word in _NUMBERS else word for word in words]
