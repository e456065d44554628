"""Rows as Parquet, in the typed-parts layout that TRL also reads."""

import itertools
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa
import pyarrow.parquet as pq

from sure_pipeline.core import images
from sure_pipeline.core.records import Picture, Row, Turn

SPLITS = ("train", "validation")
_ROWS_PER_GROUP = 256
_TEXT = datasets.Value("string")
_PLAIN = ("source", "place", "expect", "category", "group", "image_text")
_FEATURES = datasets.Features(
    {
        "messages": datasets.List(
            {
                "role": _TEXT,
                "content": datasets.List({"type": _TEXT, "text": _TEXT}),
                "reasoning_content": _TEXT,
                "loss": datasets.Value("bool"),
                "cut_off": datasets.Value("bool"),
            }
        ),
        "images": datasets.List(datasets.Image()),
        "image_sizes": datasets.List(datasets.List(datasets.Value("int32"))),
        "accepted": datasets.List(_TEXT),
        **dict.fromkeys(_PLAIN, _TEXT),
    }
)


def write_rows(path: Path, rows: Iterable[Row], *, embed: bool = False) -> None:
    """Images go inside the file if `embed`, else once each into `images/` beside it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    folder = None if embed else path.parent / "images"
    remaining = iter(rows)
    with pq.ParquetWriter(path, _FEATURES.arrow_schema) as writer:
        while chunk := [_to_record(row, folder) for row in itertools.islice(remaining, _ROWS_PER_GROUP)]:
            writer.write_table(pa.Table.from_pylist(chunk, _FEATURES.arrow_schema))


class RowTable:
    """A file of `write_rows`, memory-mapped by `datasets`."""

    def __init__(self, path: Path) -> None:
        self._folder = path.parent / "images"
        self._table = _FEATURES.arrow_schema.empty_table()
        if pq.read_metadata(path).num_rows:  # `datasets` refuses an empty file.
            self._table = open_parquet(path)

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, index: int) -> Row:
        return _from_record(self._table.slice(index, 1).to_pylist()[0], self._folder)

    def __iter__(self) -> Iterator[Row]:
        return (_from_record(record, self._folder) for record in records_of(self._table))


def open_parquet(path: Path) -> pa.Table:
    # `datasets` keys its cache by path and time, not content. The mapping outlives the folder.
    with tempfile.TemporaryDirectory() as scratch:
        # It also reads a path as a pattern, so it is given a link with a plain name.
        link = Path(scratch, "rows.parquet")
        link.symlink_to(path.resolve())
        return datasets.Dataset.from_parquet(str(link), cache_dir=scratch).data.table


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
            message.get("cut_off", False),
        )
        for message in record["messages"]
    )
    return Row(turns=turns, accepted=tuple(record["accepted"]), **{name: record[name] for name in _PLAIN})
