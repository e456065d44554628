"""Lists all that a data set's settings lack, once its reading has failed on one of those things.

A reader stops at the first column that it cannot place. To find the rest, this module reads the first records again,
and each time guesses a setting that gets past the problem. The guesses go only into the message.
"""

import contextlib
import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from sure_pipeline.config import Source
from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.data.formats.raw import Record, column_name
from sure_pipeline.data.sources.entries import Entry, describe_missing_columns, read_entries
from sure_pipeline.data.sources.fields import Fields
from sure_pipeline.data.sources.image_loader import PictureHasher
from sure_pipeline.data.sources.omissions import UnreadError

BuildRow = Callable[[Source, Fields, Entry], object]

_MAX_RECORDS = 200
_MAX_PROBLEMS = 20
# A longer name may be a request, in a table without a header, and messages quote none.
_MAX_WORDS_IN_A_NAME = 3


class _AnyHeader(Fields):
    """Takes a table's first row for its header, whatever its names."""

    def is_header(self, names: Iterable[str]) -> bool:
        """Returns True."""
        return True


@contextlib.contextmanager
def listed_together(source: Source, build_row: BuildRow) -> Iterator[None]:
    """Adds the source's other problems with its columns to any `InputError` from the block."""
    try:
        yield
    except InputError as error:
        problems = [problem for problem in find_problems(source, build_row) if problem not in str(error)]
        if not problems:
            raise
        lines = "".join(f"\n  - {problem}" for problem in problems)
        raise InputError(f"{error}\nIts columns have these problems too:{lines}") from None


def find_problems(source: Source, build_row: BuildRow) -> list[str]:
    """Describes each setting that the source's first records need, and that it lacks."""
    entries = _read_first_entries(source)
    records = [entry.record for entry in entries if not isinstance(entry.record, RowError)]
    names = {name for record in records for name in record}
    if not names or any(len(name.split("_")) > _MAX_WORDS_IN_A_NAME for name in names):
        return []

    problems = []
    absent = Fields(source).missing_columns - names
    if absent:
        problems.append(describe_missing_columns(absent))
    columns = {meaning: name for meaning, name in source.columns.items() if column_name(name) not in absent}
    source = source.model_copy(update={"columns": columns})

    for entry in entries:
        while len(problems) < _MAX_PROBLEMS:
            try:
                build_row(source, Fields(source), entry)
            except RowError as error:
                guess = _guess_settings(source, error, records)
                if guess is None or guess == source:
                    break
                source = guess
                problems.append(str(error))
            else:
                break
    return list(dict.fromkeys(problems))


def _read_first_entries(source: Source) -> list[Entry]:
    unmapped = source.model_copy(update={"columns": {}})
    for fields in (Fields(source), Fields(unmapped), _AnyHeader(unmapped)):
        fields.missing_columns.clear()
        with contextlib.suppress(InputError):
            entries = read_entries(source, fields, functools.partial(PictureHasher, source))
            return list(itertools.islice(entries, _MAX_RECORDS))
    return []


def _guess_settings(source: Source, error: RowError, records: list[Record]) -> Source | None:
    """Returns settings under which an error does not arise, or None if it is no fault of the settings."""
    if isinstance(error, UnreadError):
        return source.model_copy(update={"ignore_columns": (*source.ignore_columns, error.column)})
    if error.reason == "no_request" and "request" not in source.columns:
        return source.model_copy(update={"columns": source.columns | {"request": _guess_request_column(records)}})
    if error.reason in ("no_label", "bad_label"):
        columns = {meaning: name for meaning, name in source.columns.items() if meaning != "expect"}
        ignored = {*source.ignore_columns, "expect", source.columns.get("expect", "expect")}
        return source.model_copy(
            update={"expect": "help", "columns": columns, "ignore_columns": tuple(sorted(ignored))}
        )
    return None


def _guess_request_column(records: list[Record]) -> str:
    """Returns the column with the most questions or, among equals, the most words."""
    questions: Counter[str] = Counter()
    words: Counter[str] = Counter()
    for record in records:
        for name, value in record.items():
            questions[name] += str(value).endswith("?")
            words[name] += len(str(value).split())
    return max(words, key=lambda name: (questions[name], words[name]))
