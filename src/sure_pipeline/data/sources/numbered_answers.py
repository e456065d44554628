"""Decides once for a whole file what a number means as the answer to a multiple-choice question.

The answer 2 may be the third option (counting from 0), the second (counting from 1), or the option whose text is "2".
These three readings are called *conventions*. One row cannot tell them apart, but all of a file's rows often can.
"""

import re
from collections.abc import Callable
from enum import StrEnum

from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.data.formats.json_files import JsonInteger
from sure_pipeline.data.formats.raw import NumberedRecords, Record
from sure_pipeline.data.sources.cells import as_list, as_text
from sure_pipeline.data.sources.fields import Fields
from sure_pipeline.data.sources.options import read_options

# A spreadsheet, or pandas with a blank cell in the column, writes 2.0 for 2.
_WHOLE_NUMBER = re.compile(r"(?P<digits>\d{1,9})(?:\.0)?")


class _Convention(StrEnum):
    """What a numbered answer may mean, in order of preference. The values appear in messages."""

    FROM_ZERO = "an index from 0"
    FROM_ONE = "an index from 1"
    OPTION_TEXT = "an option's text"


def replace_with_letters(
    file_name: str, read_records: Callable[[], NumberedRecords], fields: Fields
) -> NumberedRecords:
    """Yields the file's records, with each numbered answer replaced by its option's letter.

    Args:
        file_name: What to call the file in an error.
        read_records: Reads the file from its start. At the first numbered answer it is called again, to look at all
            the rows and choose the convention.
        fields: The meanings of the file's columns.
    """
    convention = None
    for position, record in read_records():
        if isinstance(record, RowError):
            yield position, record
            continue
        letters = _find_possible_letters(record, fields)
        if letters is None:
            yield position, record
            continue

        if convention is None:
            convention = _choose_convention(file_name, read_records(), fields)
        if convention in letters:
            yield position, fields.replace(record, "answer", letters[convention])
        else:
            yield position, RowError("bad_field", "the answer does not pick out one choice; give its letter")


def _choose_convention(file_name: str, records: NumberedRecords, fields: Fields) -> _Convention:
    """Returns a convention that fits every row. Raises InputError if none does, or if the choice would be a guess.

    If both ways of counting fit, counting from 0 is chosen, since that is usual on the Hugging Face Hub.
    """
    letters_by_row = []
    all_are_integers = True
    for _, record in records:
        if isinstance(record, RowError):
            continue
        letters = _find_possible_letters(record, fields)
        if letters:  # A number that fits no convention has no say here. Its row is rejected by the caller.
            letters_by_row.append(letters)
            answer = as_list(fields.get(record, "answer"))[0]
            if not isinstance(answer, int | JsonInteger):  # A `JsonInteger` is a str, for an integer in a JSON file.
                all_are_integers = False

    fitting = []
    for convention in _Convention:
        if all(convention in letters for letters in letters_by_row):
            fitting.append(convention)
    if not fitting:
        raise InputError(
            f"In {file_name}, some answers count the options from 0 and others from 1. Give their letters."
        )

    chosen = fitting[0]
    if chosen == _Convention.FROM_ZERO and all_are_integers:
        # Integers from 0 are the Hub's usual layout. An answer that meant an option's text would be stored as a string.
        return chosen
    # If the answers could also be the options' texts, both readings must lead to the same option in every row.
    if _Convention.OPTION_TEXT in fitting:
        for letters in letters_by_row:
            if letters[_Convention.OPTION_TEXT] != letters[chosen]:
                raise InputError(
                    f"In {file_name}, each answer could be {chosen} or {_Convention.OPTION_TEXT}. Give their letters."
                )
    return chosen


def _find_possible_letters(record: Record, fields: Fields) -> dict[_Convention, str] | None:
    """Returns the letter that the answer means under each convention that fits.

    The dict is empty if the number fits no convention. None means that there is nothing to convert: the answer is not
    a number, or the record has no options.
    """
    try:
        answer = fields.get(record, "answer")
        if isinstance(answer, list) and len(answer) == 1:
            answer = answer[0]
        text = as_text(answer, "answer")
        match = _WHOLE_NUMBER.fullmatch(text)
        if not match:
            return None
        options = read_options(record, fields)
    except RowError:
        return None  # The bad cell is reported later, when the row is built from this record.
    if not options:
        return None

    number = int(match["digits"])
    option_letters = list(options)
    possible = {}
    if number < len(options):
        possible[_Convention.FROM_ZERO] = option_letters[number]
    if 1 <= number <= len(options):
        possible[_Convention.FROM_ONE] = option_letters[number - 1]
    letters_with_that_text = [letter for letter, option in options.items() if option == text]
    if len(letters_with_that_text) == 1:
        possible[_Convention.OPTION_TEXT] = letters_with_that_text[0]
    return possible
