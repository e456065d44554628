"""Detects a text's language, and whether the English rules can read it."""

import functools
import re
from typing import Any

# Each is common in English and is no common word of another European language.
_ENGLISH = re.compile(
    r"\b(?:the|and|you|your|that|this|with|not|are|it|its|cannot|can|sorry|yes|from|what|how|they|there"
    r"|use|then|sure|should|would|which|or)\b",
    re.IGNORECASE,
)
_CODE = re.compile(r"```.*?(?:```|$)|https?://\S+", re.DOTALL)
_LEAST_SHARE = 0.4
# A text that shows nothing of its language, such as a number, has a chance of 0.007 for each.
_MOST_CHANCE_OF_ENGLISH = 0.0025
_NO_LANGUAGE = "zxx"
_MOST_CHARACTERS = 1000


def is_foreign(answer: str) -> bool:
    """Whether a text is not in English.

    The detector is unreliable on short texts, so it sees only the sentences with no clearly English word.
    """
    text = _CODE.sub("", answer)[:_MOST_CHARACTERS]
    doubtful = " ".join(part for part in re.split(r"(?<=[.!?\u3002])\s+|\n", text) if not _ENGLISH.search(part))
    # In bytes, since a Chinese character says as much as a few letters.
    size, whole = (len("".join(filter(str.isalpha, each)).encode()) for each in (doubtful, text))
    if size <= _LEAST_SHARE * whole:
        return False
    ranked = _detector().rank(doubtful)
    return bool(ranked[0][0] != _NO_LANGUAGE and dict(ranked)["en"] < _MOST_CHANCE_OF_ENGLISH)


@functools.cache
def language_of(text: str) -> str:
    """A two-letter code. A text that is too short to tell counts as English."""
    return str(_detector().classify(text[:_MOST_CHARACTERS])[0]) if is_foreign(text) else "en"


@functools.cache
def _detector() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
