"""Reads the options of a multiple-choice question, from one column or from several."""

import string
from typing import Any

from sure_pipeline.core.errors import RowError
from sure_pipeline.data.formats.raw import Record
from sure_pipeline.data.sources.cells import as_list, as_object, as_text, is_blank
from sure_pipeline.data.sources.fields import Fields


def options_of(record: Record, fields: Fields) -> dict[str, str]:
    """Returns the record's options, keyed by letter."""
    given, apart = as_object(fields.get(record, "choices")), [record[name] for name in fields.option_columns(record)]
    if isinstance(given, dict):  # Either ARC's layout, with a "text" list, or a mapping from letter to option.
        given = given["text"] if "text" in given else [given[name] for name in sorted(given)]
    choices = as_list(given, keep_blanks=True) if given is not None else apart
    while choices and is_blank(choices[-1]):
        choices.pop()
    texts = [as_text(choice, "option") for choice in choices]
    if (
        given is not None
        and (own := [as_text(each, "option") for each in apart if not is_blank(each)])
        and own != texts
    ):
        raise RowError("ambiguous", "the options are given twice, and differ; set columns.choices")
    if not all(texts):
        raise RowError("bad_field", "an option is blank, which would shift the letters of those after it")
    if len(texts) == 1 or len(texts) > len(string.ascii_uppercase):
        raise RowError("bad_field", 'there must be 2 to 26 options, in columns A, B, ... or as a list like ["a", "b"]')
    return dict(zip(string.ascii_uppercase, texts, strict=False))


def listed(options: dict[str, str]) -> str:
    return "\n".join(f"{letter}. {text}" for letter, text in options.items())


def picked(answer: Any, options: dict[str, str]) -> set[str]:
    """Returns the letters that the answer could mean. `numbered_answers` has already turned a number into a letter."""
    text = as_text(answer, "answer")
    return {text} if text in options else {letter for letter, choice in options.items() if text == choice}
