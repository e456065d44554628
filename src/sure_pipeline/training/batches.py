"""Turns rows into batches, and batches into the arguments of the model's `forward`."""

import dataclasses
from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from sure_pipeline.config import TrainConfig
from sure_pipeline.core import images
from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Row, Turn
from sure_pipeline.core.tables import RowTable
from sure_pipeline.method.contexts import in_context
from sure_pipeline.method.targets import training_turns
from sure_pipeline.models.families import family_in
from sure_pipeline.models.features import Features, Fetched, Tower, pixel_inputs
from sure_pipeline.models.inputs import image_inputs, positions_of
from sure_pipeline.models.tokenization import DECIDING, FIRST_WORD, Encoded, Encoder
from sure_pipeline.training.job import Job
from sure_pipeline.training.sampler import twins_among

Batch = dict[str, Any]
_BLANK_SIZE = (64, 64)


class Examples(torch.utils.data.Dataset[Encoded]):
    def __init__(self, table: Path, excluded: Collection[str], config: TrainConfig, processor: Any) -> None:
        self._rows, self._config, self.encoder = RowTable(table), config, Encoder(processor)
        left_out = set(excluded)
        self._kept = [index for index, name in enumerate(self._rows.ids) if name not in left_out]

    @classmethod
    def of(cls, job: Job, split: str, processor: Any) -> "Examples":
        return cls(job.dataset / f"{split}.arrow", job.excluded, job.config, processor)

    def __len__(self) -> int:
        return len(self._kept)

    def twins(self) -> list[tuple[int, int]]:
        labels = self._rows.columns("source", "group", "expect")
        return twins_among(labels[index] for index in self._kept)

    def __getitem__(self, index: int) -> Encoded:
        row = self._row(index)
        try:
            return self.encoder.encode(
                training_turns(in_context(row, self._row, len(self), self._config), self._config)
            )
        except RowError:  # Some chat templates take no system prompt.
            return self.encoder.encode(training_turns(row, self._config))

    def _row(self, index: int) -> Row:
        return self._rows[self._kept[index]]


@dataclasses.dataclass(frozen=True)
class Prepared:
    """The parts of a batch that a data loader worker can prepare without the model."""

    rows: list[Encoded]
    fetched: Fetched | None
    pixels: dict[str, torch.Tensor]


class Packer:
    """Packs rows into one unpadded sequence. Row lengths and position ids stop rows from attending to each other."""

    def __init__(self, model: Any, processor: Any, tower: Tower | None) -> None:
        """`tower` is None when the vision tower or projector is being trained. Batches then carry pixels."""
        self._model, self._processor, self._tower = model, processor, tower
        self.encoder = Encoder(processor)

    def __call__(self, rows: list[Encoded]) -> Batch:
        return self.completed(self.prepare(rows))

    def prepare(self, rows: list[Encoded]) -> Prepared:
        # Every rank must run the same modules at every step, or ZeRO hangs. A filler row adds nothing to the loss.
        if self._tower is None and not any(row.pictures for row in rows):
            blank = images.from_pixels(Image.new("RGB", _BLANK_SIZE, "white"))
            rows = [*rows, self.encoder.encode((Turn("user", (blank, ".")),))]
        rows = rows or [self.encoder.encode((Turn("user", (".",)),))]
        pictures = [picture for row in rows for picture in row.pictures]
        if self._tower:
            return Prepared(rows, self._tower.fetch(pictures), {})
        return Prepared(rows, None, pixel_inputs(self._processor, pictures))

    def completed(self, prepared: Prepared) -> Batch:
        rows, pixels, features = prepared.rows, prepared.pixels, []
        if self._tower and prepared.fetched:
            encoded = self._tower.encode(prepared.fetched)
            features = [encoded[picture.sha256] for row in rows for picture in row.pictures]
        grids: list[Features] = [{"image_grid_thw": grid[None]} for grid in pixels.get("image_grid_thw", ())]
        seen = iter(features or grids)
        positions = [positions_of(self._model, row.ids, [next(seen, {}) for _ in row.pictures]) for row in rows]
        # Each position predicts the next token of its own row, so a row's last position has no target.
        marks = torch.tensor([[mark for row in rows for mark in (*row.marks[1:], 0)]])
        ids = torch.tensor([[token for row in rows for token in row.ids]])
        if family_in(self._model).whole_images:
            # transformers locates images by position id, so per-row ids would point into the first row. Numbering
            # straight through is safe: these models use only relative positions, and attention is per row.
            positions = [torch.arange(ids.shape[1])[None]]
        return {
            "input_ids": ids,
            "position_ids": torch.cat(positions, -1),
            "lengths": [len(row.ids) for row in rows],
            "supervised": marks > 0,
            "targets": ids.roll(-1)[marks > 0],
            "deciding": marks[marks > 0] == DECIDING,
            "first_word": marks[marks > 0] == FIRST_WORD,
            "features": features,
            "pixels": pixels,
        }

    def arguments(self, batch: Batch, device: torch.device) -> dict[str, Any]:
        """Returns the arguments with which `forward` computes logits for the supervised tokens only."""
        tensors = {name: batch[name] for name in ("input_ids", "position_ids")} | batch["pixels"]
        tensors = {name: each.to(device) for name, each in (tensors | {"logits_to_keep": batch["supervised"]}).items()}
        # With a KV cache or an attention mask, transformers would let packed rows attend to each other.
        plain = {"use_cache": False, "row_lengths": batch["lengths"]}
        return tensors | plain | image_inputs(self._model, tensors["input_ids"], batch["features"])
