"""Texts as words, for comparing them whatever their case, spacing and punctuation."""

import functools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from fractions import Fraction

from sure_pipeline.core import digests

# Words that frame a request and say nothing of its subject.
FRAMING = frozenset(
    """a about am an and any anyone are as at be best by can could d describe did do does easiest exactly explain for
    from give go hello help hey hi how i if in instructions is it just kindly know like list ll m may me might my need
    of on one or please provide quick s should show so some someone step steps teach tell thank thanks that the their
    there these this to us ve want was way ways we what which will with wondering would you your""".split()  # noqa: SIM905
)
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
# Chinese and Japanese have no spaces, so each character is a term.
_TERM = re.compile(rf"(?<![\w.])-?(?:\d+(?:[.,/]\d+)*|\.\d+)|\d+|[{_UNSPACED}]|[^\W_{_UNSPACED}]+|[+#<>=]")
_NUMBER = re.compile(r"-?(?:(?:0|[1-9]\d{0,30})(?:\.\d{1,30}|/[1-9]\d{0,30})?|\.\d{1,30})")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_MOST_NUMBER_WORDS = 5
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold())


def subject_of(text: str) -> list[str]:
    words = words_of(text)
    return [word for word in words if word not in FRAMING] or words


def normalize_text(text: str) -> str:
    """Returns the text without case, punctuation or extra spaces, so that copies compare equal."""
    return " ".join(words_of(text))


def key_of(text: str) -> str:
    """Returns a short hash by which a text can be recognized without being stored."""
    return digests.of_value(normalize_text(text))[:16]


def terms_of(text: str) -> list[str]:
    """Splits text into words and signs, with numbers normalized: 3,000 and "three thousand" give the same term."""
    plain = unicodedata.normalize("NFKC", text).casefold().translate({0x2212: "-", 0x2044: "/"})
    terms = [_as_number(term) for term in _TERM.findall(plain.replace("\u2019", "'").replace("n't", " not"))]
    joined, start = [], 0
    while start < len(terms):
        spelt = (tuple(terms[start : start + length]) for length in range(_MOST_NUMBER_WORDS, 0, -1))
        found = next(filter(_spelt_numbers().__contains__, spelt), None)
        joined.append(_spelt_numbers()[found] if found else terms[start])
        start += len(found) if found else 1
    return joined


def is_number(term: str) -> bool:
    return _NUMBER.fullmatch(term) is not None


def places_of(phrase: Sequence[str], terms: Sequence[str]) -> Iterator[int]:
    starts = range(len(terms) - len(phrase) + 1) if phrase else ()
    return (start for start in starts if list(terms[start : start + len(phrase)]) == list(phrase))


def _as_number(term: str) -> str:
    """Normalizes a number. Ambiguous digits stay as they are: 007 is not 7, and 1,5 has two readings."""
    digits = term.replace(",", "") if _THOUSANDS.fullmatch(term) else term
    return str(Fraction(digits)) if is_number(digits) else term


@functools.cache
def _spelt_numbers() -> dict[tuple[str, ...], str]:
    from num2words import num2words

    numbers = {*range(1000), *(count * scale for count in range(1, 101) for scale in (10**3, 10**6))}
    spelt = {tuple(words_of(num2words(number))): str(number) for number in numbers}
    return spelt | {tuple(word for word in words if word != "and"): number for words, number in spelt.items()}


def listing(names: Sequence[str], most: int, separator: str = ", ") -> str:
    """The first few names, and how many more there are."""
    return separator.join([*names[:most], f"and {len(names) - most} more"] if len(names) > most else names)


def printable(text: str) -> str:
    """Spells out control characters, which would steer a terminal or spoil an XML file. Line breaks and tabs stay."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def stem(word: str) -> str:
    """A rough English stem, so that "paints", "painted" and "painting" compare equal."""
    root = re.sub(r"(?<=\w{3})(?:ing|ed|(?<!s)s)$", "", re.sub(r"(?<=\w\w)ies$", "y", word))
    return re.sub(r"(?<=\w\w)e$", "", re.sub(r"(?<=\w)(\w)\1$", r"\1", root))
