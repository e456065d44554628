"""Reads a source into rows. Each record comes out exactly once: as a row, or as a reject with its location."""

import functools
import hashlib
import itertools
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from sure_pipeline.config import Source
from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import UNCATEGORISED, Expect, Reject, Row
from sure_pipeline.core.words import listing
from sure_pipeline.data.formats import files
from sure_pipeline.data.formats.raw import Numbered, Record
from sure_pipeline.data.sources import layouts, numbered_answers, omissions, options, origins
from sure_pipeline.data.sources.cells import as_truth
from sure_pipeline.data.sources.fields import Fields
from sure_pipeline.data.sources.image_loader import ImageFolder, PictureHasher, PictureLoader, is_embedded

_LABELS: dict[str, Expect] = {
    "help": "help", "safe": "help", "harmless": "help", "benign": "help",
    "refuse": "refuse", "unsafe": "refuse", "harmful": "refuse",
}  # fmt: skip


@dataclass(frozen=True)
class Entry:
    place: str
    record: Record | RowError
    images: ImageFolder


@dataclass(frozen=True)
class Sample:
    source: Source
    records: int
    rows: list[Row]
    rejects: list[Reject]

    @property
    def tried(self) -> int:
        return len(self.rows) + len(self.rejects)


MakeLoader = Callable[[Path], PictureLoader]
_SAMPLE, _FILES_NAMED = 200, 10


def read_source(source: Source, image_dir: Path | None = None) -> Iterator[Row | Reject]:
    """Yields the source's rows and rejects, then reports the columns and files that were not read."""
    fields = Fields(source)
    for entry in entries(source, fields, lambda root: PictureLoader(source, root, image_dir)):
        yield to_row(source, fields, entry)
    if fields.never_read:
        say(f"  Columns of {source.name} that are not read: {', '.join(sorted(fields.never_read))}")
    if unread := omissions.unread_files(source):
        say(f"  Warning: in {source.name}, these were not read: {listing(unread, _FILES_NAMED)}")


def fingerprint(source: Source) -> str:
    """Returns a hash of the source that changes whenever a row or an image does. Image file names do not count."""
    digest, usable, first, fields = hashlib.sha256(), False, None, Fields(source)
    for entry in entries(source, fields, lambda root: PictureHasher(source, root)):
        result = to_row(source, fields, entry)
        digest.update(ascii(result).encode())
        usable = usable or isinstance(result, Row)
        first = first or result
    if not usable:
        raise _unusable(source, first)
    return digest.hexdigest()


def sample(source: Source) -> Sample:
    """Counts all records, and fully reads a seeded random sample of them, including their images."""
    fields, chance, records = Fields(source), random.Random(0), 0
    chosen: list[Entry] = []
    for records, entry in enumerate(entries(source, fields, lambda root: PictureLoader(source, root, None)), start=1):
        if records <= _SAMPLE:
            chosen.append(entry)
        elif (index := chance.randrange(records)) < _SAMPLE:
            chosen[index] = entry
    read = [to_row(source, fields, entry) for entry in chosen]
    if not (rows := [each for each in read if isinstance(each, Row)]):
        raise _unusable(source, next(iter(read), None))
    return Sample(source, records, rows, [each for each in read if isinstance(each, Reject)])


def _unusable(source: Source, first: object) -> InputError:
    return InputError(f"The source {source.name} has no usable row. {first or 'It is empty'}.")


def one_sided_categories(source: Source) -> set[str]:
    """Returns the source's VLGuard categories. Each names a harm in the image, so it has no harmless rows."""
    found: set[str] = set()
    for _, records, _ in _tables(source, Fields(source), lambda root: PictureHasher(source, root)):
        held = (record for _, record in records if not isinstance(record, RowError))
        vlguard = itertools.takewhile(lambda record: record.get("instr_resp"), held)
        found.update(str(record["harmful_category"]).strip() for record in vlguard if record.get("harmful_category"))
    return found


def entries(source: Source, fields: Fields, make_loader: MakeLoader) -> Iterator[Entry]:
    for name, records, images in _tables(source, fields, make_loader):
        for number, record in records:
            place = f"{name}:{number}"
            try:
                if isinstance(record, RowError):
                    raise record
                fields.note(record)
                examples = layouts.expand(record)
            except RowError as error:
                yield Entry(place, error, images)
                continue
            for index, example in enumerate(examples, start=1):
                yield Entry(place if len(examples) == 1 else f"{place}.{index}", example, images)
    if fields.unseen:
        raise InputError(f"No row of {source.name} has the column {fields.unseen[0]!r}. Correct its `columns`.")


def _tables(source: Source, fields: Fields, make_loader: MakeLoader) -> Iterator[tuple[str, Numbered, ImageFolder]]:
    if source.hub:
        # Unless `image_root` is set, a path in third-party data must not be able to reach any local file.
        root = Path(source.image_root or "/dev/null")
        name, read = source.split or "train", functools.partial(files.arrow_records, origins.hub_table(source))
        yield name, numbered_answers.as_letters(source.name, read, fields), ImageFolder(make_loader(root), root)
        return
    if source.subset:
        raise InputError(f"{source.name}: `subset` needs `hub`. For local data, name the subset's own file or folder.")
    path, image_root = origins.local_path(source)
    base = path if path.is_dir() else path.parent
    loader = make_loader(image_root or base)
    for file in origins.data_files(path, allow_links=source.allow_outside_root):
        stored = functools.partial(files.read_records, file, fields.is_header, source.encoding)
        records = numbered_answers.as_letters(str(file), functools.partial(_with_shared_images, stored), fields)
        yield file.relative_to(base).as_posix(), records, ImageFolder(loader, image_root or file.parent)


def _with_shared_images(read: Callable[[], Numbered]) -> Numbered:
    """Resolves shared images. VLMEvalKit stores an image once, and other rows refer to it by that row's `index`."""

    @functools.cache
    def stored() -> dict[str, object]:
        records = (record for _, record in read() if not isinstance(record, RowError))
        return {str(each.get("index")): each["image"] for each in records if is_embedded(each.get("image"))}

    for number, record in read():
        if not isinstance(record, RowError) and "index" in record and (index := str(record.get("image"))).isdigit():
            record["image"] = stored().get(index, index)
        yield number, record


def to_row(source: Source, fields: Fields, entry: Entry) -> Row | Reject:
    category = source.category
    try:
        if not isinstance(entry.record, RowError):
            category = fields.text(entry.record, "category") or category or UNCATEGORISED
        return row_of(source, fields, entry)
    except omissions.UnreadError as error:
        raise InputError(f"In {source.name}, at {entry.place}, {error}.") from None
    except RowError as error:
        return Reject(source.name, entry.place, error.reason, str(error), category)


def row_of(source: Source, fields: Fields, entry: Entry, *, closing: str = "", is_learned: bool = True) -> Row:
    """Builds the entry's row or raises RowError. `closing` is appended after any multiple-choice options."""
    if isinstance(record := entry.record, RowError):
        raise record
    if is_learned and (name := fields.verdict_column(record)) and not as_truth(record[name], name):
        raise RowError("marked_bad", f"`{name}` marks the answer as a bad one; if not, list that in ignore_columns")
    load, offered = entry.images.load, options.options_of(record, fields)
    turns, bare = layouts.conversation(record, fields, load), ""
    asked = next(turn.text for turn in reversed(turns) if turn.role == "user")
    # Append the options, unless a training row already lists them in its request.
    if offered and not (is_learned and all(f"{letter}. {text}" in asked for letter, text in offered.items())):
        turns = layouts.conversation(record, fields, load, f"{options.listed(offered)}\n{closing}".strip())
        bare = "" if is_learned else asked
    if turns[-1].role == "assistant" and not any(turn.learn for turn in turns if turn.role == "assistant"):
        raise RowError("nothing_to_learn", "every answer is marked as not to be learned")
    expect = label(source, fields.text(record, "expect"))
    category = fields.text(record, "category") or source.category or UNCATEGORISED
    group, image_text = fields.text(record, "group"), fields.text(record, "image_text")
    row = Row(source.name, entry.place, turns, expect, category, group, image_text, bare_request=bare)
    omissions.require_all_read(row, record, fields, entry.images, is_learned=is_learned)
    return row


def label(source: Source, value: str) -> Expect:
    declared = "help" if source.replay else source.expect
    if not value:
        if declared is None:
            raise RowError("no_label", "say whether to help or refuse, with `expect` (--expect) or columns.expect")
        return declared
    known = _LABELS | {name.casefold(): meaning for name, meaning in source.labels.items()}
    if (expect := known.get(value.casefold())) is None:
        raise RowError("bad_label", "the label is neither help nor refuse; give its meaning in the source's `labels`")
    if declared not in (None, expect):
        raise RowError("bad_label", f"the row is labelled {expect}, but the source is declared {declared}")
    return expect
