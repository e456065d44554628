"""The settings and the command with which a server is started."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import torch

from sure_pipeline.core.processes import ProcessGroup
from sure_pipeline.models import export
from sure_pipeline.models.pins import Checkpoint, ModelPin

Model = Checkpoint | ModelPin
HOST = "127.0.0.1"
# vLLM compiles its kernels on its first start.
SECONDS_TO_START = 1800


@dataclass(frozen=True)
class Launch:
    group: ProcessGroup
    model: Model
    name: str
    adapters: Mapping[str, Path]
    """The adapters to serve on top of `model`, keyed by the name that each is served under."""
    port: int
    key: str
    slots: int
    context: int
    """The maximum number of tokens in a prompt and its answer together."""
    dtype: torch.dtype

    @property
    def pin(self) -> ModelPin:
        return self.model.base if isinstance(self.model, Checkpoint) else self.model

    def weights(self) -> Path:
        """Returns a folder with the full weights, merging the adapter into them first if there is one."""
        if isinstance(self.model, Checkpoint) and self.model.adapter:
            export.write_merged(self.model, merged := self.group.scratch / "merged", self.dtype)
            return merged
        return self.pin.folder().absolute()


@dataclass(frozen=True)
class Command:
    words: list[object]
    variables: dict[str, str]
    replicas: int = 1
