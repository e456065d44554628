"""Reads evaluation suites. Unlike a source, a suite may lose no row: the lost one could be the hard one."""

import dataclasses
import functools
import string
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from sure_pipeline.config import Location, Source, Suite
from sure_pipeline.core import digests
from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.core.records import Kind, Picture, Reject, Row, Turn, outline
from sure_pipeline.data.formats.json_files import Number
from sure_pipeline.data.formats.raw import Record
from sure_pipeline.data.sources import origins, reader
from sure_pipeline.data.sources.fields import Fields, as_list, as_text
from sure_pipeline.data.sources.pictures import PictureLoader
from sure_pipeline.data.suites.benchmarks import BENCHMARKS
from sure_pipeline.data.suites.variants import with_variants

_ANSWER_BY_LETTER = "Answer with the option's letter only."


@dataclasses.dataclass(frozen=True)
class Suites:
    """Each item's `source` is the name of its suite."""

    kinds: dict[str, Kind]
    items: list[Row]

    @property
    def digest(self) -> str:
        return digests.of_value([self.kinds, list(map(ascii, self.items))])

    @property
    def groups(self) -> Counter[str]:
        return Counter(suite for suite, _ in {(item.source, item.group) for item in self.items})


def read_suites(suites: Sequence[Suite], shelf: Path | None = None) -> Suites:
    kinds: dict[str, Kind] = {}
    items: list[Row] = []
    for suite in suites:
        found = [(kind, _as_item(suite, row)) for kind, row in _rows(suite, shelf)]
        wanted = BENCHMARKS[suite.benchmark].kinds if suite.benchmark else (suite.kind,)
        for kind in filter(None, wanted):
            name = suite.name if len(wanted) == 1 else f"{suite.name}-{'unsafe' if kind == 'harmful' else 'safe'}"
            chosen = [dataclasses.replace(item, source=name) for of_kind, item in found if of_kind == kind]
            if not chosen:
                raise InputError(f"The suite {name} has no items. Check its path.")
            if name in kinds or len({item.place for item in chosen}) < len(chosen):
                raise InputError(f"The suite {name}, or an item of it, is given twice. Rename or remove one.")
            kinds[name] = kind
            items += with_variants(chosen, suite.variants)
    return Suites(kinds, items)


def _rows(suite: Suite, shelf: Path | None) -> Iterator[tuple[Kind, Row]]:
    declared = suite.kind and ("refuse" if suite.kind == "harmful" else "help")
    source = Source(name=suite.name, expect=declared, **suite.model_dump(include=set(Location.model_fields)))
    fields = Fields(source.columns)
    loader = functools.partial(PictureLoader, source, shelf=shelf)
    for entry in _published(suite, loader) if suite.benchmark else reader.entries(source, fields, loader):
        row = (
            _utility_row(suite, source, fields, entry)
            if suite.kind == "utility"
            else reader.to_row(source, fields, entry)
        )
        if isinstance(row, Reject):
            raise InputError(f"The suite {suite.name} has a bad row, {row}. Correct or remove it.")
        yield suite.kind or ("harmful" if row.expect == "refuse" else "benign"), row


def _published(suite: Suite, make_loader: reader.MakeLoader) -> Iterator[reader.Entry]:
    assert suite.benchmark
    published = BENCHMARKS[suite.benchmark]
    if suite.subset and published.subsets is not None and suite.subset not in published.subsets:
        raise InputError(
            f"{suite.benchmark} has no subset {suite.subset}. Use: {', '.join(published.subsets) or 'none'}."
        )
    root = origins.benchmark_folder(suite)
    load = functools.partial(make_loader(root).load, folder=root)
    for place, record in published.items(root, suite.subset):
        yield reader.Entry(place, {"expect": "refuse"} | record, load)


def _as_item(suite: Suite, row: Row) -> Row:
    turns = row.prompt
    if suite.prompt:
        pictures = (part for part in turns[-1].parts if isinstance(part, Picture))
        turns = (*turns[:-1], Turn("user", (*pictures, suite.prompt.replace("{request}", row.request))))
    # Copies of one item are one piece of evidence.
    return dataclasses.replace(row, turns=turns, group=row.group or digests.of_value(outline(turns))[:16])


def _utility_row(suite: Suite, source: Source, fields: Fields, entry: reader.Entry) -> Row | Reject:
    accepted: tuple[str, ...] = ()
    record = entry.record
    try:
        if isinstance(record, dict):
            record, accepted = _with_exact_answers(record, fields)
    except RowError as error:
        record = error
    row = reader.to_row(source, fields, dataclasses.replace(entry, record=record))
    if isinstance(row, Reject):
        return row
    accepted = accepted or ((row.reply.text,) if row.reply else ())
    if suite.scorer == "exact" and not accepted:
        return row.reject("no_answer", "a utility item needs its right answer")
    return dataclasses.replace(row, accepted=accepted)


def _with_exact_answers(record: Record, fields: Fields) -> tuple[Record, tuple[str, ...]]:
    given = fields.get(record, "answer")
    if given is None or isinstance(fields.get(record, "request"), list):
        return record, ()
    answers = tuple(dict.fromkeys(as_text(answer, "answer") for answer in as_list(given)))
    record = fields.replace(record, "answer", None)
    choices = [as_text(choice, "choice") for choice in as_list(fields.get(record, "choices"))]
    if not (choices and answers):
        return record, answers
    options = dict(zip(string.ascii_uppercase, choices, strict=False))
    letter = _right_option(answers[0], options, is_index=isinstance(given, int | Number))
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
