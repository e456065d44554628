"""Reads an evaluation suite. Unlike a source, a suite may lose no row: the lost one could be the hard one."""

import dataclasses
from pathlib import Path

from sure_pipeline import digests
from sure_pipeline.config import Location, Source, Suite
from sure_pipeline.data import reader
from sure_pipeline.data.fields import Fields, as_list, as_text
from sure_pipeline.data.files import Record
from sure_pipeline.data.pictures import PictureLoader
from sure_pipeline.errors import InputError, RowError
from sure_pipeline.records import Reject, Row, outline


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
    return fields.without(record, "answer"), answers


def digest_of(items: list[Row]) -> str:
    return digests.of_value(list(map(ascii, items)))
