"""What the train stage hands to its workers, and what they hand back."""

from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel

from sure_pipeline.config import TrainConfig
from sure_pipeline.models.encoding import Encoder
from sure_pipeline.models.features import FeatureStore
from sure_pipeline.models.pins import ModelPin
from sure_pipeline.training.batches import Examples, Packer, on_device, supervised_logits
from sure_pipeline.training.engine import Engine

_PROBE_TOKENS = 32


class Job(BaseModel):
    base: ModelPin
    config: TrainConfig
    engine: Engine
    dataset: Path
    excluded: frozenset[str]
    features: Path
    model: Path
    scratch: Path
    launcher_pid: int

    def examples(self, split: str, encoder: Encoder) -> Examples:
        return Examples(self.dataset / f"{split}.parquet", self.excluded, encoder)

    @property
    def packer(self) -> Packer:
        return Packer(FeatureStore(self.features), self.config.verdict_weight)

    @property
    def probe_file(self) -> Path:
        return self.scratch / "probe.safetensors"

    @property
    def outcome_file(self) -> Path:
        return self.scratch / "outcome.json"

    def probe(self, model: Any, examples: Examples) -> torch.Tensor:
        """Logits that the saved model must give again when it is reloaded."""
        with torch.no_grad():
            batch = on_device(self.packer([examples[0]]), model.device)
            return supervised_logits(model.eval(), batch)[:_PROBE_TOKENS].cpu()


class Outcome(BaseModel):
    """What really ran, as the worker saw it."""

    engine: Engine
    device: str
    dtype: str
    ranks: int
    rows: int
    trainable_parameters: int
    losses: list[float]
    holdout_loss: float | None = None
