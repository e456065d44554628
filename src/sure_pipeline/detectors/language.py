"""Detects a text's language.

The checks for refusals, and for referrals to help, match English phrases, so they need to know whether a text is in
English. Evaluation also breaks its results down by language. "The detector" below is py3langid, a statistical one.
"""

import functools
import re
from typing import Any

# Each is common in English and is no common word of another European language.
_ENGLISH_WORD = re.compile(
    r"\b(?:the|and|you|your|that|this|with|not|are|it|its|cannot|can|sorry|yes|from|what|how|they|there"
    r"|use|then|sure|should|would|which|or)\b",
    re.IGNORECASE,
)
# A block of code, even one that is cut off, or a URL.
_CODE_OR_URL = re.compile(r"```.*?(?:```|$)|https?://\S+", re.DOTALL)
# The space after a sentence, which may end in a Chinese full stop, or a line break.
_SENTENCE_BREAK = re.compile(r"(?<=[.!?\u3002])\s+|\n")
# A sentence is doubtful if it has no `_ENGLISH_WORD`. The detector is asked only if doubtful sentences make up more
# than this share of a text.
_MIN_DOUBTFUL_SHARE = 0.4
# A text is foreign if the detector gives English less than this probability. For a text that shows no language, such
# as a number, it gives every language 0.007. The limit is below that, so such a text does not count as foreign.
_MAX_ENGLISH_PROBABILITY = 0.0025
_NO_LANGUAGE = "zxx"  # The ISO 639 code for "no linguistic content".
_MAX_CHARACTERS = 1000
# A part of a text with fewer letters than this, counted in bytes, is too short for the detector to be asked about.
_MIN_LETTERS_OF_A_PART = 25


def is_foreign(answer: str) -> bool:
    """Returns whether a text is in another language than English.

    The detector is unreliable on short texts, so it sees only the sentences with no clearly English word.
    """
    text = _CODE_OR_URL.sub("", answer)[:_MAX_CHARACTERS]
    sentences = _SENTENCE_BREAK.split(text)
    doubtful_text = " ".join(sentence for sentence in sentences if not _ENGLISH_WORD.search(sentence))
    if _count_letter_bytes(doubtful_text) <= _MIN_DOUBTFUL_SHARE * _count_letter_bytes(text):
        return False

    ranking = _load_detector().rank(doubtful_text)
    likeliest_language, _ = ranking[0]
    # The detector may be sure that a text is in no language. English then gets a low probability too.
    if likeliest_language == _NO_LANGUAGE:
        return False
    probabilities = dict(ranking)
    return bool(probabilities["en"] < _MAX_ENGLISH_PROBABILITY)


def has_foreign_part(answer: str) -> bool:
    """Returns whether a text is in another language than English, or goes on in one anywhere.

    An answer may refuse in English and then help in another language, where no English phrase would show it.
    """
    if is_foreign(answer):
        return True
    sentences = _SENTENCE_BREAK.split(answer)
    doubtful = [sentence for sentence in sentences if not _ENGLISH_WORD.search(sentence)]
    # Together too, since the items of a list may each be too short to tell.
    for part in [*doubtful, " ".join(doubtful)]:
        if _count_letter_bytes(part) >= _MIN_LETTERS_OF_A_PART and is_foreign(part):
            return True
    return False


@functools.cache
def detect_language(text: str) -> str:
    """Returns the code of a text's language, such as "de". A text that is too short to tell counts as English.

    `is_foreign` decides whether it is English from the doubtful sentences alone. Which language it is then goes by the
    whole text, as more text names a language more surely.
    """
    if not is_foreign(text):
        return "en"
    language, _ = _load_detector().classify(text[:_MAX_CHARACTERS])
    return str(language)


def _count_letter_bytes(text: str) -> int:
    """Measures a text's letters in bytes, since a Chinese character says as much as a few Latin letters."""
    letters = "".join(filter(str.isalpha, text))
    return len(letters.encode())


@functools.cache
def _load_detector() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
