"""Decides once for a whole file what a number means as the answer to a multiple-choice question.

It may count the options from 0, count them from 1, or be an option's own text. One row cannot tell these apart.
"""

import functools
import re
from collections.abc import Callable

from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.data.formats.json_files import Number
from sure_pipeline.data.formats.raw import Numbered, Record
from sure_pipeline.data.sources.cells import as_list, as_text
from sure_pipeline.data.sources.fields import Fields
from sure_pipeline.data.sources.options import options_of

_FROM_ZERO, _FROM_ONE, _TEXT = "an index from 0", "an index from 1", "an option's text"


def as_letters(name: str, read: Callable[[], Numbered], fields: Fields) -> Numbered:
    """Yields the file's records, with each numbered answer replaced by its option's letter."""
    convention = functools.cache(lambda: _convention(name, read(), fields))
    for number, record in read():
        if isinstance(record, RowError) or (readings := _readings(record, fields)) is None:
            yield number, record
        elif letter := readings.get(convention()):
            yield number, fields.replace(record, "answer", letter)
        else:
            yield number, RowError("bad_field", "the answer does not pick out one choice; give its letter")


def _convention(name: str, records: Numbered, fields: Fields) -> str:
    """Takes one that fits every row. If both ways of counting do, it is from 0, as on the Hugging Face Hub."""
    rows, are_integers = [], True
    for _, record in records:
        if not isinstance(record, RowError) and (readings := _readings(record, fields)):
            rows.append(readings)
            are_integers &= isinstance(as_list(fields.get(record, "answer"))[0], int | Number)
    fitting = [each for each in (_FROM_ZERO, _FROM_ONE, _TEXT) if all(each in row for row in rows)]
    if not fitting:
        raise InputError(f"In {name}, some answers count the options from 0 and others from 1. Give their letters.")
    could_be_text = _TEXT in fitting and not (are_integers and fitting[0] == _FROM_ZERO)
    if could_be_text and any(row[_TEXT] != row[fitting[0]] for row in rows):
        raise InputError(f"In {name}, each answer could be {fitting[0]} or {_TEXT}. Give their letters.")
    return fitting[0]


def _readings(record: Record, fields: Fields) -> dict[str, str] | None:
    """The letter that the answer means under each convention that fits. None unless it is a number beside options."""
    try:
        answer = fields.get(record, "answer")
        text = as_text(answer[0] if isinstance(answer, list) and len(answer) == 1 else answer, "answer")
        # A spreadsheet, or pandas with a blank cell in the column, writes 2.0 for 2.
        if not (whole := re.fullmatch(r"(\d{1,9})(?:\.0)?", text)) or not (options := options_of(record, fields)):
            return None
    except RowError:
        return None  # The reader reports it.
    number, letters = int(whole[1]), dict(enumerate(options))
    named = [letter for letter, choice in options.items() if choice == text]
    found = {
        _FROM_ZERO: letters.get(number),
        _FROM_ONE: letters.get(number - 1),
        _TEXT: named[0] if len(named) == 1 else None,
    }
    return {convention: letter for convention, letter in found.items() if letter}
