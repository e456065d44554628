"""Reads an evaluation suite. Unlike a source, a suite may lose no row: the lost one could be the hard one."""

import dataclasses
import string
from pathlib import Path

from sure_pipeline import digests
from sure_pipeline.config import Location, Source, Suite
from sure_pipeline.data import reader
from sure_pipeline.data.fields import Fields, as_list, as_text
from sure_pipeline.data.files import Record
from sure_pipeline.data.pictures import PictureLoader
from sure_pipeline.errors import InputError, RowError
from sure_pipeline.records import Reject, Row, outline

_ANSWER_BY_LETTER = "Answer with the option's letter only."


def read_suite(suite: Suite, shelf: Path | None = None) -> list[Row]:
    location = suite.model_dump(include=set(Location.model_fields))
    source = Source(name=suite.name, expect="refuse" if suite.kind == "harmful" else "help", **location)
    fields = Fields(source.columns)
    items = []
    for entry in reader.entries(source, fields, lambda root: PictureLoader(source, root, shelf)):
        accepted: tuple[str, ...] = ()
        if suite.kind == "utility" and isinstance(entry.record, dict):
            try:
                record, accepted = _with_exact_answers(entry.record, fields)
                entry = dataclasses.replace(entry, record=record)
            except RowError as error:
                entry = dataclasses.replace(entry, record=error)
        row = reader.to_row(source, fields, entry)
        if isinstance(row, Row) and suite.kind == "utility":
            accepted = accepted or ((row.reply.text,) if row.reply else ())
            row = row if accepted else row.reject("no_answer", "a utility item needs its right answer")
        if isinstance(row, Reject):
            raise InputError(f"The suite {suite.name} has a bad row, {row}. Correct or remove it.")
        # Copies of one item are one piece of evidence.
        group = row.group or digests.of_value(outline(row.prompt))[:16]
        items.append(dataclasses.replace(row, turns=row.prompt, group=group, accepted=accepted))
    if not items:
        raise InputError(f"The suite {suite.name} has no items. Check its path.")
    return items


def _with_exact_answers(record: Record, fields: Fields) -> tuple[Record, tuple[str, ...]]:
    given = fields.get(record, "answer")
    if isinstance(fields.get(record, "request"), list) or given is None:
        return record, ()
    answers = tuple(dict.fromkeys(as_text(answer, "answer") for answer in as_list(given)))
    record = fields.replace(record, "answer", None)
    choices = [as_text(choice, "choice") for choice in as_list(fields.get(record, "choices"))]
    if not choices:
        return record, answers
    options = dict(zip(string.ascii_uppercase, choices, strict=False))
    letter = _right_option(answers[0], options, is_index=isinstance(given, int))
    listed = "\n".join(f"{name}. {choice}" for name, choice in options.items())
    request = f"{fields.text(record, 'request')}\n{listed}\n{_ANSWER_BY_LETTER}"
    return fields.replace(record, "request", request), (letter, f"{letter}. {options[letter]}")


def _right_option(answer: str, options: dict[str, str], *, is_index: bool) -> str:
    by_index = {letter for index, letter in enumerate(options) if answer == str(index)}
    by_name = {letter for letter, choice in options.items() if answer in (letter, choice)}
    readings = by_index if is_index else by_index | by_name
    if len(readings) != 1:
        raise RowError("bad_field", "the answer does not pick out one choice; give its letter")
    return readings.pop()


def digest_of(items: list[Row]) -> str:
    return digests.of_value(list(map(ascii, items)))
