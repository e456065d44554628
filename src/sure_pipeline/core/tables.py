"""Stores rows as Parquet, in the layout that TRL also reads: a message's content is a list of typed parts.

A `Row` is a training example or a test item. A *record* is the same row as a dict of Parquet columns. An image part in
a message is only a placeholder: the images themselves are in the `images` column, in the same order.
"""

import itertools
import json
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from sure_pipeline.core import images
from sure_pipeline.core.migrations.rows import upgrade_message
from sure_pipeline.core.records import Picture, Row, Turn

SPLITS = ("train", "validation")
_ROWS_PER_GROUP = 256  # The size of a Parquet row group, which has nothing to do with `Row.group`.
_TEXT = pa.string()
# The fields of a `Row` that are stored as they are, in a column of the same name.
_TEXT_COLUMNS = ("source", "place", "expect", "category", "group", "image_text")
_MESSAGE = {
    "role": _TEXT,
    "content": pa.list_(pa.struct({"type": _TEXT, "text": _TEXT})),
    "reasoning_content": _TEXT,
    "loss": pa.bool_(),  # `Turn.learn`: false for an answer that is only context, and is not trained on.
    "cut_off": pa.bool_(),  # Whether a length limit cut the answer short.
    "distill": pa.bool_(),  # Whether the base model's odds are learned along the answer, in place of its words.
}
# This tells the `datasets` library to decode the column as images.
_FEATURES = {"images": {"feature": {"_type": "Image"}, "_type": "List"}}
_SCHEMA = pa.schema(
    {
        "messages": pa.list_(pa.struct(_MESSAGE)),
        "images": pa.list_(pa.struct({"bytes": pa.binary(), "path": _TEXT})),
        "image_sizes": pa.list_(pa.list_(pa.int32())),
        "accepted": pa.list_(_TEXT),  # A test item's right answers.
        **dict.fromkeys(_TEXT_COLUMNS, _TEXT),
    },
    metadata={"huggingface": json.dumps({"info": {"features": _FEATURES}})},
)


def write_rows(path: Path, rows: Iterable[Row], *, embed: bool = False) -> None:
    """Writes rows as Parquet.

    A row's `facts`, `bare_request`, `language` and `variant` are not stored. They matter for test items, for which
    `data/suites/storage.py` keeps them in a second file.

    Args:
        path: The file to write.
        rows: They are taken a few at a time, so they need not all fit in memory.
        embed: Puts the images inside the file. Otherwise they go into `images/` beside it.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    image_folder = None if embed else path.parent / "images"
    remaining = iter(rows)
    with pq.ParquetWriter(path, _SCHEMA) as writer:
        while True:
            records = [_to_record(row, image_folder) for row in itertools.islice(remaining, _ROWS_PER_GROUP)]
            if not records:
                break
            writer.write_table(pa.Table.from_pylist(records, _SCHEMA))


class RowTable:
    """Reads the rows of a Parquet or Arrow file. An Arrow file is memory-mapped in place, so its readers share it."""

    def __init__(self, path: Path) -> None:
        self._image_folder = path.parent / "images"
        if path.suffix == ".arrow":
            self._table = _map_arrow(path)
        else:
            self._table = open_parquet(path)

    @property
    def ids(self) -> list[str]:
        """Each row's `Row.id`: the name of its data set or suite (`source`), and its name within that (`place`)."""
        return [f"{source}/{place}" for source, place in self.columns("source", "place")]

    def columns(self, *names: str) -> list[Any]:
        """Returns a tuple of these columns for each row, without reading the other columns."""
        columns = [self._table[name].to_pylist() for name in names]
        return list(zip(*columns, strict=True))

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, index: int) -> Row:
        record = self._table.slice(index, 1).to_pylist()[0]
        return _from_record(record, self._image_folder)

    def __iter__(self) -> Iterator[Row]:
        for record in iter_records(self._table):
            yield _from_record(record, self._image_folder)


def parquet_to_arrow(parquet: Path, arrow: Path) -> None:
    """Converts the file `parquet` to `arrow`, which gives the random access to single rows that training needs."""
    with parquet.open("rb") as file, arrow.open("wb") as sink:
        source = pq.ParquetFile(file, pre_buffer=False)
        with pa.ipc.new_file(sink, source.schema_arrow) as writer:
            for batch in source.iter_batches(_ROWS_PER_GROUP):
                writer.write_batch(batch)


def open_parquet(path: Path) -> pa.Table:
    """Opens a Parquet file as a memory-mapped table, so that it need not fit in memory."""
    with tempfile.TemporaryDirectory() as scratch:  # A memory map stays valid after its file is deleted.
        arrow = Path(scratch, "rows.arrow")
        parquet_to_arrow(path, arrow)
        return _map_arrow(arrow)


def _map_arrow(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()


def iter_records(table: pa.Table) -> Iterator[dict[str, Any]]:
    """Yields a table's rows as dicts, converting a few at a time."""
    for batch in table.to_batches(max_chunksize=_ROWS_PER_GROUP):
        yield from batch.to_pylist()


def _to_record(row: Row, image_folder: Path | None) -> dict[str, Any]:
    pictures = row.pictures
    record = {
        "messages": [_to_message(turn) for turn in row.turns],
        "images": [_store_picture(picture, image_folder) for picture in pictures],
        "image_sizes": [[picture.width, picture.height] for picture in pictures],
        "accepted": row.accepted,
    }
    for name in _TEXT_COLUMNS:
        record[name] = getattr(row, name)
    return record


def _to_message(turn: Turn) -> dict[str, Any]:
    content = []
    for part in turn.parts:
        if isinstance(part, str):
            content.append({"type": "text", "text": part})
        else:
            content.append({"type": "image"})
    return {
        "role": turn.role,
        "content": content,
        "reasoning_content": turn.reasoning,
        "loss": turn.learn,
        "cut_off": turn.cut_off,
        "distill": turn.distill,
    }


def _store_picture(picture: Picture, image_folder: Path | None) -> dict[str, Any]:
    """Returns a picture's entry for the `images` column.

    The picture's bytes are saved as a file in `image_folder` or, if that is None, put in the entry itself.
    """
    data = picture.read()
    name = f"{picture.sha256}.{images.extension(data)}"
    if image_folder is None:
        return {"path": name, "bytes": data}
    if not (image_folder / name).exists():
        image_folder.mkdir(exist_ok=True)
        (image_folder / name).write_bytes(data)
    return {"path": name}


def _from_record(record: dict[str, Any], image_folder: Path) -> Row:
    pictures = []
    for image, (width, height) in zip(record["images"], record["image_sizes"], strict=True):
        sha256 = image["path"].partition(".")[0]  # The file is named for its hash.
        content = image["bytes"] or image_folder / image["path"]  # `bytes` is None unless the image was embedded.
        pictures.append(Picture(sha256, width, height, content))

    unplaced_pictures = iter(pictures)
    turns = [_from_message(upgrade_message(message), unplaced_pictures) for message in record["messages"]]
    return Row(
        source=record["source"],
        place=record["place"],
        turns=tuple(turns),
        expect=record["expect"],
        category=record["category"],
        group=record["group"],
        image_text=record["image_text"],
        accepted=tuple(record["accepted"]),
    )


def _from_message(message: dict[str, Any], pictures: Iterator[Picture]) -> Turn:
    """Builds a turn. Each of its image parts takes the next of the row's pictures."""
    parts = []
    for part in message["content"]:
        if part["type"] == "text":
            parts.append(part["text"])
        else:
            parts.append(next(pictures))
    return Turn(
        role=message["role"],
        parts=tuple(parts),
        reasoning=message["reasoning_content"],
        learn=message["loss"],
        cut_off=message["cut_off"],
        distill=message["distill"],
    )
