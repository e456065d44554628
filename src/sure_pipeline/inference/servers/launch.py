"""Defines what passes between `server.py` and the modules that build a server's command line.

`server.py` gives `vllm.py` or `llama_cpp.py` a `Launch`, and gets back a `Command`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from sure_pipeline.core.processes import ProcessGroup
from sure_pipeline.models import export
from sure_pipeline.models.pins import Checkpoint, ModelPin

Model = Checkpoint | ModelPin
"""A model's exact files. The type also says what it is: a `Checkpoint` is a vision model, a `ModelPin` is text-only."""
HOST = "127.0.0.1"
# This is long because vLLM compiles its kernels on its first start.
MAX_START_SECONDS = 1800


@dataclass(frozen=True)
class Launch:
    """The settings for one start of a server."""

    group: ProcessGroup
    """Runs the server and any converter, and has a scratch folder that is removed with them."""
    model: Model
    served_name: str
    """The name by which requests ask the server for `model`."""
    adapters: Mapping[str, Path]
    """The folders of the LoRA adapters that vLLM serves on top of `model`, by served name. Empty for llama.cpp."""
    port: int
    api_key: str
    batch_size: int
    """The most requests that each copy of the model is sent at once."""
    context_length: int
    """The most tokens in a prompt and its answer together."""
    dtype: torch.dtype
    vllm_args: Sequence[str]
    """The user's extra arguments. llama.cpp takes none."""

    @property
    def pin(self) -> ModelPin:
        """The model without any adapter."""
        if isinstance(self.model, Checkpoint):
            return self.model.base
        return self.model

    def prepare_weights(self) -> Path:
        """Returns a folder with the full weights of `model`.

        If `model` has an adapter of its own, that is merged in first. Those in `adapters` are never merged.
        """
        if isinstance(self.model, Checkpoint) and self.model.adapter:
            merged_folder = self.group.scratch / "merged"
            export.write_merged(self.model, merged_folder, self.dtype)
            return merged_folder
        return self.pin.folder().absolute()


@dataclass(frozen=True)
class Command:
    """The command line and the environment that start a server."""

    args: list[object]
    variables: dict[str, str]
    replicas: int = 1
    """How many copies of the model the server runs."""
