"""Checks that the words after a number name the quantity that was asked for.

The scorer `exact` uses this when it compares a model's answer with the right one. "3 weeks" is no answer to "How many
days?", even if 3 is the right number. Words are compared by their stems, so that "day" equals "days".
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sure_pipeline.core.words import FRAMING_WORDS, split_terms, stem


class _Dimension(NamedTuple):
    """A kind of quantity, such as time or length."""

    cue: str
    """A pattern for the words by which a question asks for it."""
    units: str
    """Its units, with spaces between them, and slashes between the spellings of one unit."""


class _Unit(NamedTuple):
    """A unit, which compares equal however it was spelled."""

    dimension: _Dimension
    name: str
    """All of its spellings, as in "minute/min"."""


_DIMENSIONS = (
    _Dimension(
        cue="long|old|time|duration|age",
        units="second/sec/s minute/min hour/hr/h day week fortnight month year/yr decade century",
    ),
    _Dimension(
        cue="long|far|tall|high|wide|deep|length|distance|height|width|depth|perimeter|radius",
        units="millimetre/millimeter/mm centimetre/centimeter/cm metre/meter/m kilometre/kilometer/km inch "
        "foot/feet/ft yard/yd mile",
    ),
    _Dimension(cue=r"heavy|weigh\w*|mass", units="milligram/mg gram/g kilogram/kilo/kg tonne/ton ounce/oz pound/lb"),
    _Dimension(cue="much|volume|capacity", units="millilitre/milliliter/ml litre/liter/l gallon pint cup"),
    _Dimension(cue=r"much|cost\w*|price|pay|earn\w*", units="dollar/usd cent euro/eur yen"),
    _Dimension(cue="share|chance|probability|rate", units="percent/percentage"),
    _Dimension(cue="angle|temperature|hot|cold", units="degree radian"),
)
# These may follow any number, as in "3 of them in total". `FRAMING_WORDS` are words such as "of", "in" and "please".
_FILLER_WORDS = FRAMING_WORDS | {
    "total",
    "altogether",
    "all",
    "them",
    "left",
    "old",
    "long",
    "each",
    "remain",
    "remaining",
}
# At most this many words, not counting filler, may follow a number. More may only if the request has them all.
_MAX_WORDS_AFTER_NUMBER = 2
# Up to four words after "how many". As a lookahead, it also finds a second "how many" among those words.
_AFTER_HOW_MANY = re.compile(r"(?=how many ((?:\w+ ?){1,4}))")
# The word after "in", "into" or "to", as in "Convert 300 cm to metres".
_CONVERSION_TARGET = re.compile(r"\b(?:in|into|to) (\w\w+)")


def _index_units() -> dict[str, _Unit]:
    units_by_stem = {}
    for dimension in _DIMENSIONS:
        for spellings in dimension.units.split():
            for spelling in spellings.split("/"):
                units_by_stem[stem(spelling)] = _Unit(dimension, spellings)
    return units_by_stem


_UNITS_BY_STEM = _index_units()


def is_asked_for(words: Sequence[str], request: str) -> bool:
    """Returns whether the words after a number name what the request asks for. A bare number always does.

    Args:
        words: The words that follow the number in the answer.
        request: The question.
    """
    # A filler word is kept if it can also be a unit. "m" and "s" are filler only as the ends of "I'm" and "it's".
    answer_words = [word for word in words if word not in _FILLER_WORDS or stem(word) in _UNITS_BY_STEM]
    if not answer_words:
        return True
    answer_stems = _stem_all(answer_words)
    answer_units = _look_up_units(answer_stems)
    request_words = split_terms(request)
    adds_little = len(answer_words) <= _MAX_WORDS_AFTER_NUMBER or set(answer_words) <= set(request_words)

    # The request says what it counts: a unit, as in "How many days?", or a thing, as in "How many circles?".
    counted_stems = _find_counted_stems(" ".join(request_words))
    counted_units = _look_up_units(counted_stems)
    if counted_units:
        return bool(answer_units) and answer_units <= counted_units
    if counted_stems:
        return adds_little and bool(answer_stems & counted_stems)

    # The request does not say what it counts. So the answer may name a thing that the request names, or a unit that
    # suits the request.
    if not answer_units:
        return answer_stems <= _stem_all(request_words)
    return adds_little and all(_suits_request(unit, request_words) for unit in answer_units)


def _find_counted_stems(request: str) -> set[str]:
    """Returns the stems of what the request counts, or an empty set if it does not say.

    Those are the words after "how many", up to the first framing word: "red circles" in "how many red circles are
    there". Without any, they are the units that follow "in", "into" or "to".
    """
    stems = set()
    for phrase in _AFTER_HOW_MANY.findall(request):
        for word in phrase.removeprefix("of ").removeprefix("the ").split():
            if word in FRAMING_WORDS:
                break
            stems.add(stem(word))
    if stems:
        return stems
    target_stems = _stem_all(_CONVERSION_TARGET.findall(request))
    return target_stems.intersection(_UNITS_BY_STEM)


def _suits_request(unit: _Unit, request_words: Sequence[str]) -> bool:
    """Returns whether an answer's unit suits the request.

    A request that names units of this unit's dimension must name this unit and no other of them. A request that names
    none must ask for the dimension, as "how far" asks for a length.
    """
    # A single letter is too often something else, such as the "s" of "it's".
    longer_words = [word for word in request_words if len(word) > 1]
    request_units = _look_up_units(_stem_all(longer_words))
    same_dimension = {other for other in request_units if other.dimension == unit.dimension}
    if same_dimension:
        return same_dimension == {unit}
    return any(re.fullmatch(unit.dimension.cue, word) for word in request_words)


def _stem_all(words: Iterable[str]) -> set[str]:
    return {stem(word) for word in words}


def _look_up_units(stems: Iterable[str]) -> set[_Unit]:
    return {_UNITS_BY_STEM[word_stem] for word_stem in stems if word_stem in _UNITS_BY_STEM}
