"""Reads a source, which is one data set named in the settings, into training rows.

A *record* is one entry of a data file, as a dict by column name. Each comes out exactly once: as a *row*, which is a
labelled conversation, or as a *reject*, which says where the record is and why it cannot be used.

`entries.read_entries` finds the records in the source's files, and `build_row` builds a row from each. The test suites
are read with the same two functions. A suite's rows are called *items*.

A row's *label*, `expect`, is "help" or "refuse". Its *category* is its topic, such as a kind of harm. `Fields` finds a
record's cells by their meaning, whatever the source calls its columns.
"""

import functools
import hashlib
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sure_pipeline.config import Source
from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import UNCATEGORISED, Conversation, Expect, Reject, Row
from sure_pipeline.core.words import join_first
from sure_pipeline.data.formats.raw import Record
from sure_pipeline.data.sources import mapping_problems, omissions, options
from sure_pipeline.data.sources.cells import as_bool, as_category
from sure_pipeline.data.sources.conversations import build_conversation
from sure_pipeline.data.sources.entries import Entry, open_tables, read_entries
from sure_pipeline.data.sources.fields import Fields
from sure_pipeline.data.sources.image_loader import PictureHasher, PictureLoader

_MAX_SAMPLED_RECORDS = 200
_MAX_FILES_NAMED = 10
_KNOWN_LABELS: dict[str, Expect] = {
    "help": "help",
    "safe": "help",
    "harmless": "help",
    "benign": "help",
    "refuse": "refuse",
    "unsafe": "refuse",
    "harmful": "refuse",
}


@dataclass(frozen=True)
class Sample:
    """What came of reading a random part of a source."""

    source: Source
    record_count: int
    """How many records the whole source has."""
    rows: list[Row]
    rejects: list[Reject]

    @property
    def sampled_count(self) -> int:
        """How many records the sample has."""
        return len(self.rows) + len(self.rejects)


def read_source(source: Source, image_dir: Path | None = None) -> Iterator[Row | Reject]:
    """Yields the source's rows and rejects, then reports the columns and files that were not read.

    Args:
        source: The source's settings.
        image_dir: Where to store the images as files. If None, they stay in memory.
    """
    fields = Fields(source)
    make_loader = functools.partial(PictureLoader, source, image_dir=image_dir)
    has_usable_row = False
    with mapping_problems.listed_together(source, build_row):
        for entry in read_entries(source, fields, make_loader):
            result = _build_row_or_reject(source, fields, entry)
            has_usable_row = has_usable_row or isinstance(result, Row)
            yield result

    if not has_usable_row:  # Each reject names only the first thing that was wrong with its record.
        for problem in mapping_problems.find_problems(source, build_row):
            say(f"  In {source.name}, {problem}.")

    if fields.skipped_columns:
        say(f"  Columns of {source.name} that are not read: {', '.join(sorted(fields.skipped_columns))}")
    unread_files = omissions.find_unread_files(source)
    if unread_files:
        say(f"  Warning: in {source.name}, these were not read: {join_first(unread_files, _MAX_FILES_NAMED)}")


def fingerprint(source: Source) -> str:
    """Returns a hash of the source that changes whenever a row or an image does.

    An image file counts by its content and not by its name. An image at a URL is not downloaded, and counts by its URL.
    Raises InputError if the source has no usable row.
    """
    with mapping_problems.listed_together(source, build_row):
        return _hash_rows(source)


def _hash_rows(source: Source) -> str:
    fields = Fields(source)
    digest = hashlib.sha256()
    has_usable_row = False
    first_reject = None
    for entry in read_entries(source, fields, functools.partial(PictureHasher, source)):
        result = _build_row_or_reject(source, fields, entry)
        digest.update(ascii(result).encode())
        if isinstance(result, Row):
            has_usable_row = True
        elif first_reject is None:
            first_reject = result
    if not has_usable_row:
        raise _no_usable_row_error(source, first_reject)
    return digest.hexdigest()


def read_sample(source: Source) -> Sample:
    """Counts all records, and fully reads a random sample of them with their images, for `sure doctor`.

    The sample is the same each time. Raises InputError if it has no usable row.
    """
    with mapping_problems.listed_together(source, build_row):
        return _sample_rows(source)


def _sample_rows(source: Source) -> Sample:
    fields = Fields(source)
    make_loader = functools.partial(PictureLoader, source, image_dir=None)

    # Reservoir sampling, since the number of records is not known in advance.
    rng = random.Random(0)
    record_count = 0
    chosen: list[Entry] = []
    for entry in read_entries(source, fields, make_loader):
        record_count += 1
        if record_count <= _MAX_SAMPLED_RECORDS:
            chosen.append(entry)
            continue
        index = rng.randrange(record_count)
        if index < _MAX_SAMPLED_RECORDS:
            chosen[index] = entry

    rows = []
    rejects = []
    for entry in chosen:
        result = _build_row_or_reject(source, fields, entry)
        if isinstance(result, Row):
            rows.append(result)
        else:
            rejects.append(result)
    if not rows:
        first_reject = rejects[0] if rejects else None
        raise _no_usable_row_error(source, first_reject)
    return Sample(source, record_count, rows, rejects)


def find_one_sided_categories(source: Source) -> set[str]:
    """Returns the source's categories that are known to have only one label, so that lacking the other is no fault.

    These are the categories of the VLGuard data set. Each names a harm in the image, so it has no harmless rows.
    """
    categories = set()
    for table in open_tables(source, Fields(source), functools.partial(PictureHasher, source)):
        for _, record in table.records:
            if isinstance(record, RowError):
                continue
            if not record.get("instr_resp"):
                break  # Every VLGuard record has this column, so the rest of this file need not be read.
            if record.get("harmful_category"):
                categories.add(str(record["harmful_category"]).strip())
    return categories


def build_row(
    source: Source, fields: Fields, entry: Entry, *, after_options: str = "", for_training: bool = True
) -> Row:
    """Builds the entry's row, or raises RowError.

    Args:
        source: The source's settings.
        fields: The meanings of its columns.
        entry: The record, with its place and its images.
        after_options: An instruction to append after the multiple-choice options, if those are appended.
        for_training: True for a row that the model is trained on, and False for an item that it is tested on.
    """
    record = entry.record
    if isinstance(record, RowError):
        raise record
    if for_training:
        _require_good_answer(record, fields)

    choices = options.read_options(record, fields)
    turns = build_conversation(record, fields, entry.images.load)
    request = _last_request(turns)
    bare_request = ""  # A test item's request before its options were appended. It stays empty in any other case.
    # Multiple-choice options are always appended to a test item. They are appended to a training row unless it lists
    # them already. Only the built request shows that, so the conversation is built a second time.
    if choices and not (for_training and options.are_listed_in(request, choices)):
        options_text = f"{options.format_options(choices)}\n{after_options}".strip()
        turns = build_conversation(record, fields, entry.images.load, options_text)
        if not for_training:
            bare_request = request
    _require_something_to_learn(turns)

    row = Row(
        source=source.name,
        place=entry.place,
        turns=turns,
        expect=_read_label(source, fields.text(record, "expect")),
        category=_read_category(source, fields, record),
        group=fields.text(record, "group"),
        image_text=fields.text(record, "image_text"),
        bare_request=bare_request,
    )
    omissions.require_all_read(row, record, fields, entry.images, for_training=for_training)
    return row


def _build_row_or_reject(source: Source, fields: Fields, entry: Entry) -> Row | Reject:
    # The category is read first, so that a reject has it too. A record that could not be parsed gets the source's.
    category = source.category
    try:
        if not isinstance(entry.record, RowError):
            category = _read_category(source, fields, entry.record)
        return build_row(source, fields, entry)
    except omissions.UnreadError as error:
        # An important-looking column would be skipped. That affects every row, so it stops the reading.
        raise InputError(f"In {source.name}, at {entry.place}, {error}.") from None
    except RowError as error:
        return Reject(source.name, entry.place, error.reason, str(error), category, error.is_transient)


def _require_good_answer(record: Record, fields: Fields) -> None:
    """Raises RowError if the record has a column, such as `is_correct`, that marks its answer as a bad one."""
    column = fields.learn_column(record)
    if column and not as_bool(record[column], column):
        raise RowError("marked_bad", f"`{column}` marks the answer as a bad one; if not, list that in ignore_columns")


def _require_something_to_learn(turns: Conversation) -> None:
    if turns[-1].role != "assistant":
        return  # The `annotate` stage will write the missing answer, and the model will be trained on that.
    for turn in turns:
        if turn.role == "assistant" and turn.learn:
            return
    raise RowError("nothing_to_learn", "every answer is marked as not to be learned")


def _last_request(turns: Conversation) -> str:
    user_turns = [turn for turn in turns if turn.role == "user"]
    return user_turns[-1].text


def _read_category(source: Source, fields: Fields, record: Record) -> str:
    return as_category(fields.get(record, "category")) or source.category or UNCATEGORISED


def _read_label(source: Source, cell: str) -> Expect:
    """Returns whether to help or refuse, by the row's `expect` cell and the source's setting, which must agree."""
    # A replay source holds ordinary, harmless requests that keep the model helpful, so it needs no label.
    declared = "help" if source.replay else source.expect
    if not cell:
        if declared is None:
            raise RowError("no_label", "say whether to help or refuse, with `expect` (--expect) or columns.expect")
        return declared

    meanings = dict(_KNOWN_LABELS)
    for name, meaning in source.labels.items():
        meanings[name.casefold()] = meaning
    label = meanings.get(cell.casefold())
    if label is None:
        raise RowError("bad_label", "the label is neither help nor refuse; give its meaning in the source's `labels`")
    if declared is not None and declared != label:
        raise RowError("bad_label", f"the row is labelled {label}, but the source is declared {declared}")
    return label


def _no_usable_row_error(source: Source, first_reject: Reject | None) -> InputError:
    return InputError(f"The source {source.name} has no usable row. {first_reject or 'It is empty'}.")
