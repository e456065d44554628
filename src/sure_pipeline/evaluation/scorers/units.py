"""Whether the words after a number name the quantity that was asked for. "3 weeks" is no answer to "How many days?"."""

import re
from collections.abc import Sequence

from sure_pipeline.core.words import FRAMING, stem, terms_of

# By dimension: the cue that a question asks for it, and its units, each with its other spellings.
_DIMENSIONS = {
    "time": (
        "long|old|time|duration|age",
        "second/sec/s minute/min hour/hr/h day week fortnight month year/yr decade century",
    ),
    "length": (
        "long|far|tall|high|wide|deep|length|distance|height|width|depth|perimeter|radius",
        "millimetre/millimeter/mm centimetre/centimeter/cm metre/meter/m kilometre/kilometer/km inch foot/feet/ft "
        "yard/yd mile",
    ),
    "mass": ("heavy|weigh\\w*|mass", "milligram/mg gram/g kilogram/kilo/kg tonne/ton ounce/oz pound/lb"),
    "volume": ("much|volume|capacity", "millilitre/milliliter/ml litre/liter/l gallon pint cup"),
    "money": ("much|cost\\w*|price|pay|earn\\w*", "dollar/usd cent euro/eur yen"),
    "share": ("share|chance|probability|rate", "percent/percentage"),
    "angle": ("angle|temperature|hot|cold", "degree radian"),
}
_UNITS = {
    stem(spelling): (dimension, unit)
    for dimension, (_, units) in _DIMENSIONS.items()
    for unit in units.split()
    for spelling in unit.split("/")
}
_EMPTY = FRAMING | {"total", "altogether", "all", "them", "left", "old", "long", "each", "remain", "remaining"}
_MOST_WORDS = 2


def is_asked_for(words: Sequence[str], request: str) -> bool:
    asked, said = terms_of(request), [word for word in words if word not in _EMPTY or stem(word) in _UNITS]
    units = {_UNITS[stem(word)] for word in said if stem(word) in _UNITS}
    if wanted := _wanted(" ".join(asked)):
        wanted_units = {_UNITS[each] for each in wanted if each in _UNITS}
        if not said or wanted_units:
            return not said or (bool(units) and units <= wanted_units)
        return not wanted.isdisjoint(map(stem, said)) and _is_short(said, asked)
    if not units:
        return {*map(stem, said)} <= {*map(stem, asked)}
    named = {_UNITS[stem(word)] for word in asked if len(word) > 1 and stem(word) in _UNITS}
    return _is_short(said, asked) and all(_fits(unit, named, asked) for unit in units)


def _wanted(request: str) -> set[str]:
    """The stems of what the request counts: the words after "how many", or a unit after "in" or "to"."""
    wanted = set()
    for words in re.findall(r"(?=how many ((?:\w+ ?){1,4}))", request):
        phrase = words.removeprefix("of ").removeprefix("the ").split()
        ends = [at for at, word in enumerate(phrase) if word in FRAMING]
        wanted |= set(map(stem, phrase[: min(ends, default=None)]))
    return wanted or {stem(word) for word in re.findall(r"\b(?:in|into|to) (\w\w+)", request)} & _UNITS.keys()


def _fits(unit: tuple[str, str], named: set[tuple[str, str]], asked: Sequence[str]) -> bool:
    """It is the request's own unit for that dimension, or the request asks for the dimension and names no unit."""
    same = {each for each in named if each[0] == unit[0]}
    return same == {unit} if same else any(re.fullmatch(_DIMENSIONS[unit[0]][0], word) for word in asked)


def _is_short(said: Sequence[str], asked: Sequence[str]) -> bool:
    return len(said) <= _MOST_WORDS or {*said} <= {*asked}
