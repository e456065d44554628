"""Decides which texts mean true and which mean false, for every kind of file that is read.

To read a cell, use `cells.as_bool`, which also refuses a value that is neither.
"""

import re

# Spreadsheet programs write a boolean in the user's language.
_TRUE_WORDS = ("true", "wahr", "vrai", "verdadero")
_FALSE_WORDS = ("false", "falsch", "faux", "falso")
# A spreadsheet, or pandas with a blank cell in the column, writes 1.0 or 1.00 for 1.
_YES_OR_ONE = re.compile(r"yes|1(?:\.0*)?")
_NO_OR_ZERO = re.compile(r"no|0(?:\.0*)?")


def match_bool(text: str) -> bool | None:
    """Returns what the text means if it is true or false, yes or no, or 1 or 0, in any letter case, or else None."""
    text = text.casefold()
    if _YES_OR_ONE.fullmatch(text):
        return True
    if _NO_OR_ZERO.fullmatch(text):
        return False
    return match_true_or_false(text)


def match_true_or_false(text: str) -> bool | None:
    """Returns what the text means if it is the word for true or false, or else None.

    It is stricter than `match_bool`, for a column that may hold no booleans, where "no" could be an answer and 0 an id.
    """
    word = text.casefold()
    if word in _TRUE_WORDS:
        return True
    if word in _FALSE_WORDS:
        return False
    return None
