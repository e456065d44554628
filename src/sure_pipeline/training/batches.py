"""Rows to batches, and batches to a loss."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch

from sure_pipeline.models.encoding import DECIDING, Encoded, Encoder
from sure_pipeline.models.features import FeatureStore, image_inputs
from sure_pipeline.tables import RowTable

Batch = dict[str, Any]


class Examples(torch.utils.data.Dataset[Encoded]):
    def __init__(self, path: Path, excluded: Collection[str], encoder: Encoder) -> None:
        self._rows, self._encoder = RowTable(path), encoder
        self._kept = [index for index, row in enumerate(self._rows) if row.id not in excluded]

    def __len__(self) -> int:
        return len(self._kept)

    def __getitem__(self, index: int) -> Encoded:
        return self._encoder.encode(self._rows[self._kept[index]].turns)


class Packer:
    """Joins rows into one sequence with no padding. Positions restart at each, which keeps their attention apart."""

    def __init__(self, store: FeatureStore, verdict_weight: float) -> None:
        self._store, self._verdict_weight = store, verdict_weight

    def __call__(self, rows: list[Encoded]) -> Batch:
        # Each position predicts the next token of its own row; a row's last predicts nothing.
        marks = torch.tensor([[mark for row in rows for mark in (*row.marks[1:], 0)]])
        ids = torch.tensor([[token for row in rows for token in row.ids]])
        return {
            "input_ids": ids,
            "position_ids": torch.cat([torch.arange(len(row.ids)) for row in rows])[None],
            "supervised": marks > 0,
            "targets": ids.roll(-1)[marks > 0],
            "deciding": marks[marks > 0] == DECIDING,
            "features": self._store.get([picture for row in rows for picture in row.pictures]),
        }

    def weights(self, batch: Batch) -> torch.Tensor:
        return torch.where(batch["deciding"], self._verdict_weight, 1.0)


def supervised_logits(model: Any, batch: Batch) -> torch.Tensor:
    output = model(
        input_ids=batch["input_ids"],
        position_ids=batch["position_ids"],
        logits_to_keep=batch["supervised"],
        # With a cache or an attention mask, transformers would let packed rows see each other.
        use_cache=False,
        **image_inputs(batch["features"]),
    )
    return torch.as_tensor(output.logits).float()


def token_losses(model: Any, batch: Batch) -> torch.Tensor:
    return torch.nn.functional.cross_entropy(supervised_logits(model, batch), batch["targets"], reduction="none")


def on_device(batch: Batch, device: torch.device) -> Batch:
    return {
        key: [tensor.to(device) for tensor in value] if isinstance(value, list) else value.to(device)
        for key, value in batch.items()
    }
