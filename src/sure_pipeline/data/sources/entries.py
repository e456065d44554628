"""Finds the records in a data set's files, for `reader.py` and the test suites to build rows from.

A *record* is what a data file holds for one row, as a dict by column name. An *entry* is a record with its place, and
with the folder from which its images are loaded.
"""

import functools
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sure_pipeline.config import Source
from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.data.formats import files
from sure_pipeline.data.formats.raw import NumberedRecords, Record
from sure_pipeline.data.sources import layouts, numbered_answers, origins
from sure_pipeline.data.sources.fields import Fields
from sure_pipeline.data.sources.image_loader import ImageFolder, PictureLoader, is_embedded

MakeLoader = Callable[[Path], PictureLoader]
"""Makes a source's image loader, given the folder that its images may not leave."""


@dataclass(frozen=True)
class Entry:
    """A record with what is needed to build its row."""

    place: str
    """Where the record is, such as "train.jsonl:7", or "train.json:7.2" for the second example in a record."""
    record: Record | RowError
    """The record, or the error that says why it could not be parsed."""
    images: ImageFolder


class Table(NamedTuple):
    """One data file, or one split of a Hub data set."""

    name: str
    records: NumberedRecords
    images: ImageFolder


def read_entries(source: Source, fields: Fields, make_loader: MakeLoader) -> Iterator[Entry]:
    """Yields an entry for each record of the source, or one for each example if a record holds several.

    Args:
        source: The source's settings.
        fields: The meanings of its columns.
        make_loader: Makes the loader for its images.
    """
    for table in open_tables(source, fields, make_loader):
        for number, record in table.records:
            place = f"{table.name}:{number}"
            if isinstance(record, RowError):
                yield Entry(place, record, table.images)
                continue
            # This set starts with every column that the setting `columns` names, and loses each that a record has.
            fields.missing_columns.difference_update(record)
            yield from _split_into_entries(place, record, table.images)

    if fields.missing_columns:
        raise InputError(f"In {source.name}, {describe_missing_columns(fields.missing_columns)}.")


def describe_missing_columns(names: Collection[str]) -> str:
    """Says that the setting `columns` names some columns that the data does not have."""
    listed = " or ".join(repr(name) for name in sorted(names))
    return f"no row has the column {listed}; correct its `columns`"


def open_tables(source: Source, fields: Fields, make_loader: MakeLoader) -> Iterator[Table]:
    """Yields each of the source's data files, or its split on the Hub. The arguments are as for `read_entries`."""
    if source.hub:
        # The loader reads image files only under `root`. Unless `image_root` is set, a path in third-party data must
        # not reach any local file, so the root is then /dev/null, under which no file lies.
        root = Path(source.image_root or "/dev/null")
        read_records = functools.partial(files.read_arrow_table, origins.load_hub_table(source))
        records = numbered_answers.replace_with_letters(source.name, read_records, fields)
        yield Table(source.split or "train", records, ImageFolder(loader=make_loader(root), folder=root))
        return

    if source.subset:
        raise InputError(f"{source.name}: `subset` needs `hub`. For local data, name the subset's own file or folder.")
    paths = origins.find_local_paths(source)
    # An image's path starts at `start_folder`, and may not leave `root`. The setting `image_root` replaces both.
    root = paths.image_root or paths.folder
    loader = make_loader(root)
    for file in origins.list_data_files(paths.data, allow_outside_links=source.allow_outside_root):
        read_records = functools.partial(_read_with_shared_images, file, fields, source.encoding)
        records = numbered_answers.replace_with_letters(str(file), read_records, fields)
        name = file.relative_to(paths.folder).as_posix()
        start_folder = paths.image_root or file.parent
        yield Table(name, records, ImageFolder(loader, start_folder))


def _read_with_shared_images(file: Path, fields: Fields, encoding: str | None) -> NumberedRecords:
    """Yields the file's records, with shared images filled in.

    VLMEvalKit embeds a shared image in one row only. In the other rows, `image` holds the `index` of that row.
    """
    images_by_index = None
    for number, record in files.read_records(file, fields.is_header, encoding):
        if not isinstance(record, RowError) and "index" in record:
            image = str(record.get("image"))
            if image.isdigit():
                if images_by_index is None:
                    images_by_index = _index_embedded_images(files.read_records(file, fields.is_header, encoding))
                record["image"] = images_by_index.get(image, image)
        yield number, record


def _index_embedded_images(records: NumberedRecords) -> dict[str, object]:
    images_by_index = {}
    for _, record in records:
        if not isinstance(record, RowError) and is_embedded(record.get("image")):
            images_by_index[str(record.get("index"))] = record["image"]
    return images_by_index


def _split_into_entries(place: str, record: Record, images: ImageFolder) -> list[Entry]:
    try:
        examples = layouts.split_examples(record)
    except RowError as error:
        return [Entry(place, error, images)]
    if len(examples) == 1:
        return [Entry(place, examples[0], images)]
    example_entries = []
    for number, example in enumerate(examples, start=1):
        example_entries.append(Entry(f"{place}.{number}", example, images))
    return example_entries
