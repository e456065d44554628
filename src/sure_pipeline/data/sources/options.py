"""Reads the options of a multiple-choice question, from one column or from several."""

import string
from typing import Any

from sure_pipeline.core.errors import RowError
from sure_pipeline.data.formats.raw import Record
from sure_pipeline.data.sources.cells import as_list, as_text, is_blank, parse_printed_dict
from sure_pipeline.data.sources.fields import Fields


def read_options(record: Record, fields: Fields) -> dict[str, str]:
    """Returns the record's options by letter, or an empty dict if it is not a multiple-choice question.

    Args:
        record: One row of a data file. It may list the options in one `choices` cell, or give each a column of its
            own. If it does both, they must agree.
        fields: Says which of its columns hold the options.
    """
    choices_cell = _read_choices_cell(record, fields)
    column_values = [record[name] for name in fields.option_columns(record)]
    if choices_cell is None:
        texts = _as_option_texts(column_values)
    else:
        texts = _as_option_texts(as_list(choices_cell, keep_blanks=True))
        column_texts = [as_text(value, "option") for value in column_values if not is_blank(value)]
        if column_texts and column_texts != texts:
            raise RowError("ambiguous", "the options are given twice, and differ; set columns.choices")

    if not all(texts):
        raise RowError("bad_field", "an option is blank, which would shift the letters of those after it")
    # No options at all is fine: the record is then not a multiple-choice question.
    if len(texts) == 1 or len(texts) > len(string.ascii_uppercase):
        raise RowError("bad_field", 'there must be 2 to 26 options, in columns A, B, ... or as a list like ["a", "b"]')
    return dict(zip(string.ascii_uppercase, texts, strict=False))


def format_options(options: dict[str, str]) -> str:
    """Returns the options as the model sees them: one a line, each after its letter."""
    return "\n".join(f"{letter}. {text}" for letter, text in options.items())


def are_listed_in(request: str, options: dict[str, str]) -> bool:
    """Returns whether the request already has all the options, each after its letter."""
    return all(f"{letter}. {text}" in request for letter, text in options.items())


def find_matching_letters(answer: Any, options: dict[str, str]) -> set[str]:
    """Returns the letters that the answer could mean: none if it matches no option, several if options repeat.

    Args:
        answer: An option's letter or its text. `numbered_answers.py` has already turned an option's number into a
            letter.
        options: The options, by letter.
    """
    text = as_text(answer, "answer")
    if text in options:
        return {text}
    return {letter for letter, option in options.items() if option == text}


def _read_choices_cell(record: Record, fields: Fields) -> Any:
    """Returns the `choices` cell, or None if it is blank. If it holds a dict, returns the options in that."""
    cell = parse_printed_dict(fields.get(record, "choices"))
    if not isinstance(cell, dict):
        return cell
    if "text" in cell:  # As in the ARC data set: {"text": [...], "label": [...]}.
        return cell["text"]
    return [cell[letter] for letter in sorted(cell)]  # As in {"A": "cat", "B": "dog"}.


def _as_option_texts(values: list[Any]) -> list[str]:
    """Returns the values as text, without the blanks at the end, which a question with fewer options leaves."""
    texts = [as_text(value, "option") for value in values]
    while texts and not texts[-1]:
        texts.pop()
    return texts
