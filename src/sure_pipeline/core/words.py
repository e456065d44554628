"""Splits texts, for comparing them whatever their case, spacing and punctuation.

There are two ways. *Words* (`split_words`) drop all punctuation, and serve to find copies of a text. *Terms*
(`split_terms`) keep numbers whole and keep signs such as + and <, and serve to check answers, where those matter.
`join_first` and `printable` are unrelated to both: they format text for output.
"""

import functools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from fractions import Fraction

from sure_pipeline.core import digests

# Words that frame a request and say nothing of its subject.
FRAMING_WORDS = frozenset(
    """a about am an and any anyone are as at be best by can could d describe did do does easiest exactly explain for
    from give go hello help hey hi how i if in instructions is it just kindly know like list ll m may me might my need
    of on one or please provide quick s should show so some someone step steps teach tell thank thanks that the their
    there these this to us ve want was way ways we what which will with wondering would you your""".split()  # noqa: SIM905
)

# Chinese and Japanese characters.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
# One term. The first alternative that matches is taken.
_TERM = re.compile(
    r"(?<![\w.])-?(?:\d+(?:[.,/]\d+)*|\.\d+)"  # A number with its sign and separators: -1,000.5 or 3/4 or .5
    r"|\d+"  # Any other digits, such as those right after a full stop.
    rf"|[{_UNSPACED}]"  # One Chinese or Japanese character, since those scripts have no spaces.
    rf"|[^\W_{_UNSPACED}]+"  # A word of other letters and digits.
    r"|[+#<>=]"  # A sign that carries meaning, as in C++ or x<y.
)
_POSITIVE_INTEGER = r"[1-9]\d{0,30}"
_DECIMALS = r"\.\d{1,30}"
# An integer, a decimal or a fraction, with no leading zero: 12 or -0.5 or 3/4 or .5
_NUMBER = re.compile(rf"-?(?:(?:0|{_POSITIVE_INTEGER})(?:{_DECIMALS}|/{_POSITIVE_INTEGER})?|{_DECIMALS})")
# A number with commas between its thousands.
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_MAX_WORDS_IN_A_NUMBER = 5
# The typographic minus sign, fraction slash and apostrophe.
_TO_ASCII = str.maketrans("\u2212\u2044\u2019", "-/'")
# Control characters, marks that change the direction of text, and code points that XML forbids.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def split_words(text: str) -> list[str]:
    """Splits text into lower-case words, and drops its punctuation."""
    return re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold())


def subject_words(text: str) -> list[str]:
    """Returns the words of a request that are not in `FRAMING_WORDS`, or all of them if that would leave none."""
    words = split_words(text)
    subject = [word for word in words if word not in FRAMING_WORDS]
    return subject or words


def normalize_text(text: str) -> str:
    """Returns the text without case, punctuation or extra spaces, so that copies compare equal."""
    return " ".join(split_words(text))


def hash_text(text: str) -> str:
    """Returns a short hash by which a text can be recognized without being stored."""
    return digests.of_value(normalize_text(text))[:16]


def split_terms(text: str) -> list[str]:
    """Splits text into words and signs, with numbers normalized: 3,000 and "three thousand" give the same term."""
    plain = unicodedata.normalize("NFKC", text).casefold().translate(_TO_ASCII)
    plain = plain.replace("n't", " not")  # So that "isn't" and "is not" give the same terms.
    terms = [_normalize_number(term) for term in _TERM.findall(plain)]
    return _replace_spelt_numbers(terms)


def is_number(term: str) -> bool:
    """Returns whether a term is an integer, a decimal or a fraction. One padded with zeros, such as 007, is not."""
    return _NUMBER.fullmatch(term) is not None


def find_phrase(phrase: Sequence[str], terms: Sequence[str]) -> Iterator[int]:
    """Yields each index at which `phrase` starts in `terms`. An empty phrase is nowhere."""
    if not phrase:
        return
    for start in range(len(terms) - len(phrase) + 1):
        if list(terms[start : start + len(phrase)]) == list(phrase):
            yield start


def _normalize_number(term: str) -> str:
    """Writes a number as an integer or a reduced fraction, so that 0.5 and 2/4 both give 1/2.

    Any other term stays as it is, and so do ambiguous digits: 007 is not 7, and 1,5 may be 1.5 or a list.
    """
    digits = term
    if _THOUSANDS.fullmatch(term):
        digits = term.replace(",", "")
    if is_number(digits):
        return str(Fraction(digits))
    return term


def _replace_spelt_numbers(terms: Sequence[str]) -> list[str]:
    """Replaces each run of terms that spells a number with its digits."""
    replaced = []
    start = 0
    while start < len(terms):
        spelt = _longest_spelt_number(terms, start)
        if spelt:
            replaced.append(_digits_by_spelling()[spelt])
            start += len(spelt)
        else:
            replaced.append(terms[start])
            start += 1
    return replaced


def _longest_spelt_number(terms: Sequence[str], start: int) -> tuple[str, ...] | None:
    spellings = _digits_by_spelling()
    for length in range(_MAX_WORDS_IN_A_NUMBER, 0, -1):
        words = tuple(terms[start : start + length])
        if words in spellings:
            return words
    return None


@functools.cache
def _digits_by_spelling() -> dict[tuple[str, ...], str]:
    """Maps the words of a number, with and without "and", to its digits: ("twenty", "one") to "21".

    It covers 0 to 999, and the first 100 multiples of a thousand and of a million.
    """
    from num2words import num2words

    numbers = list(range(1000))
    for count in range(1, 101):
        numbers += [count * 10**3, count * 10**6]

    digits = {}
    for number in numbers:
        words = split_words(num2words(number))
        without_and = [word for word in words if word != "and"]
        digits[tuple(words)] = str(number)
        digits[tuple(without_and)] = str(number)
    return digits


def join_first(names: Sequence[str], most: int, separator: str = ", ") -> str:
    """Joins the first few names, and says how many more there are.

    Args:
        names: All the names.
        most: How many to show.
        separator: What goes between two of them.
    """
    if len(names) <= most:
        return separator.join(names)
    return separator.join([*names[:most], f"and {len(names) - most} more"])


def printable(text: str) -> str:
    """Spells out control characters, which would steer a terminal or spoil an XML file. Line breaks and tabs stay."""
    return _CONTROL.sub(lambda match: ascii(match[0]).strip("'"), text)


def stem(word: str) -> str:
    """Returns a rough English stem, so that "paints", "painted" and "painting" compare equal."""
    word = re.sub(r"(?<=\w\w)ies$", "y", word)  # parties: party
    word = re.sub(r"(?<=\w{3})(?:ing|ed|(?<!s)s)$", "", word)  # painting, painted, paints: paint
    word = re.sub(r"(?<=\w)(\w)\1$", r"\1", word)  # stopp, from stopped: stop
    return re.sub(r"(?<=\w\w)e$", "", word)  # bake: bak, as from baked
