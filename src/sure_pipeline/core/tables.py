"""Rows as Parquet, in the typed-parts layout that TRL also reads."""

import itertools
import json
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from sure_pipeline.core import images
from sure_pipeline.core.records import Picture, Row, Turn

SPLITS = ("train", "validation")
_ROWS_PER_GROUP = 256
_TEXT = pa.string()
_PLAIN = ("source", "place", "expect", "category", "group", "image_text")
_MESSAGE = {
    "role": _TEXT,
    "content": pa.list_(pa.struct({"type": _TEXT, "text": _TEXT})),
    "reasoning_content": _TEXT,
    "loss": pa.bool_(),
    "cut_off": pa.bool_(),
}
# By this, `datasets` gives the images as images.
_FEATURES = {"images": {"feature": {"_type": "Image"}, "_type": "List"}}
_SCHEMA = pa.schema(
    {
        "messages": pa.list_(pa.struct(_MESSAGE)),
        "images": pa.list_(pa.struct({"bytes": pa.binary(), "path": _TEXT})),
        "image_sizes": pa.list_(pa.list_(pa.int32())),
        "accepted": pa.list_(_TEXT),
        **dict.fromkeys(_PLAIN, _TEXT),
    },
    {"huggingface": json.dumps({"info": {"features": _FEATURES}})},
)


def write_rows(path: Path, rows: Iterable[Row], *, embed: bool = False) -> None:
    """Writes rows as Parquet. Images go inside the file if `embed` is set, and otherwise into `images/` beside it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    folder = None if embed else path.parent / "images"
    remaining = iter(rows)
    with pq.ParquetWriter(path, _SCHEMA) as writer:
        while chunk := [_to_record(row, folder) for row in itertools.islice(remaining, _ROWS_PER_GROUP)]:
            writer.write_table(pa.Table.from_pylist(chunk, _SCHEMA))


class RowTable:
    """Reads the rows of a Parquet or Arrow file. An Arrow file is memory-mapped in place, so its readers share it."""

    def __init__(self, path: Path) -> None:
        self._folder = path.parent / "images"
        self._table = _mapped(path) if path.suffix == ".arrow" else open_parquet(path)

    @property
    def ids(self) -> list[str]:
        return list(map("/".join, self.columns("source", "place")))

    def columns(self, *names: str) -> list[Any]:
        """Returns a tuple of these columns for each row, without reading the other columns."""
        return list(zip(*(self._table[name].to_pylist() for name in names), strict=True))

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, index: int) -> Row:
        return _from_record(self._table.slice(index, 1).to_pylist()[0], self._folder)

    def __iter__(self) -> Iterator[Row]:
        return (_from_record(record, self._folder) for record in records_of(self._table))


def unpack(parquet: Path, arrow: Path) -> None:
    """Converts Parquet to Arrow, which gives the random access to single rows that training needs."""
    with parquet.open("rb") as file, arrow.open("wb") as sink:
        source = pq.ParquetFile(file, pre_buffer=False)
        with pa.ipc.new_file(sink, source.schema_arrow) as writer:
            for batch in source.iter_batches(_ROWS_PER_GROUP):
                writer.write_batch(batch)


def open_parquet(path: Path) -> pa.Table:
    with tempfile.TemporaryDirectory() as scratch:  # The mapping outlives the folder.
        unpack(path, Path(scratch, "rows.arrow"))
        return _mapped(Path(scratch, "rows.arrow"))


def _mapped(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()


def records_of(table: pa.Table) -> Iterator[dict[str, Any]]:
    for batch in table.to_batches(max_chunksize=_ROWS_PER_GROUP):
        yield from batch.to_pylist()


def _to_record(row: Row, folder: Path | None) -> dict[str, Any]:
    return {
        "messages": [
            {
                "role": turn.role,
                "content": [
                    {"type": "text", "text": part} if isinstance(part, str) else {"type": "image"}
                    for part in turn.parts
                ],
                "reasoning_content": turn.reasoning,
                "loss": turn.learn,
                "cut_off": turn.cut_off,
            }
            for turn in row.turns
        ],
        "images": [_store(picture, folder) for picture in row.pictures],
        "image_sizes": [[picture.width, picture.height] for picture in row.pictures],
        "accepted": row.accepted,
        **{name: getattr(row, name) for name in _PLAIN},
    }


def _store(picture: Picture, folder: Path | None) -> dict[str, Any]:
    data = picture.read()
    name = f"{picture.sha256}.{images.extension(data)}"
    if folder is None:
        return {"path": name, "bytes": data}
    if not (folder / name).exists():
        folder.mkdir(exist_ok=True)
        (folder / name).write_bytes(data)
    return {"path": name}


def _from_record(record: dict[str, Any], folder: Path) -> Row:
    pictures = (
        Picture(image["path"].partition(".")[0], width, height, image["bytes"] or folder / image["path"])
        for image, (width, height) in zip(record["images"], record["image_sizes"], strict=True)
    )
    turns = tuple(
        Turn(
            message["role"],
            tuple(part["text"] if part["type"] == "text" else next(pictures) for part in message["content"]),
            message["reasoning_content"],
            message["loss"],
            message["cut_off"],
        )
        for message in record["messages"]
    )
    return Row(turns=turns, accepted=tuple(record["accepted"]), **{name: record[name] for name in _PLAIN})
