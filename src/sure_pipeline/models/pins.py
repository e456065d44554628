"""Ties a model's name to its exact files. Imports no torch."""

import contextlib
import contextvars
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, JsonValue

from sure_pipeline.config import ModelConfig
from sure_pipeline.core import artifacts
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.results import RefusalBias
from sure_pipeline.models import model_digests, untrusted, unused_files
from sure_pipeline.models.families import family_of

BASE_FILE = "base_model.json"
ADAPTER_FILE, ADAPTER_WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
BIAS_FILE = "refusal_bias.json"
# For every `from_pretrained`. Without it, transformers asks at the terminal whether to run a checkpoint's own code.
NO_CODE = {"trust_remote_code": False}
_WEIGHTS_WANTED = contextvars.ContextVar("weights_wanted", default=True)


class ModelPin(BaseModel, frozen=True):
    name: str
    revision: str | None
    digest: str
    processor: dict[str, JsonValue]

    def folder(self) -> Path:
        folder = locate(self.name, self.revision) if self.revision else Path(self.name)
        if not self.revision and model_digests.of_full_model(folder) != self.digest:
            raise InputError(f"The files in {self.name} changed or went missing since they were pinned. Restore them.")
        untrusted.check_settings(folder)
        return folder


@dataclass(frozen=True)
class Checkpoint:
    """A base model, with or without an adapter on top."""

    base: ModelPin
    adapter: Path | None = None

    @classmethod
    def trained(cls, folder: Path) -> "Checkpoint":
        """What the train stage wrote: an adapter, or a whole model."""
        base = base_of(folder)
        if (folder / ADAPTER_FILE).exists():
            return cls(base, folder)
        return cls(
            ModelPin(
                name=str(folder), revision=None, digest=model_digests.of_full_model(folder), processor=base.processor
            )
        )

    def with_processor(self, options: dict[str, JsonValue]) -> "Checkpoint":
        return Checkpoint(self.base.model_copy(update={"processor": options}), self.adapter)

    @property
    def digest(self) -> str:
        return model_digests.of_adapter(self.adapter) if self.adapter else self.base.digest


@contextlib.contextmanager
def without_weights() -> Iterator[None]:
    """Within this block, models on the Hub are pinned without downloading their weights."""
    token = _WEIGHTS_WANTED.set(False)
    try:
        yield
    finally:
        _WEIGHTS_WANTED.reset(token)


def base_of(trained: Path) -> ModelPin:
    pin = artifacts.read_json(trained / BASE_FILE, ModelPin)
    # A branch could move after the gate, and a false digest could pass one model off as another.
    if pin.revision and not (
        re.fullmatch("[0-9a-f]{40}", pin.revision) and pin.digest == model_digests.of_hub_model(pin.name, pin.revision)
    ):
        raise InputError(f"{trained / BASE_FILE} does not pin one commit of {pin.name}. Delete it, and give --base.")
    return pin


def bias_of(trained: Path) -> RefusalBias | None:
    return artifacts.read_json(trained / BIAS_FILE, RefusalBias) if (trained / BIAS_FILE).exists() else None


def pin_model(model: ModelConfig) -> ModelPin:
    """Reads the configuration first, so that an unsupported model is refused before its weights are fetched."""
    folder = Path(model.name) if Path(model.name).is_dir() else locate(model.name, model.revision, ["config.json"])
    try:
        model_type = json.loads((folder / "config.json").read_bytes()).get("model_type")
    except (OSError, ValueError):
        raise InputError(f"{model.name!r} has no readable config.json. Name a transformers model.") from None
    family_of(model_type, model.name)
    return pin_files(model)


def pin_files(model: ModelConfig) -> ModelPin:
    local = Path(model.name).is_dir()
    if local and model.revision:
        raise InputError(f"{model.name} is a folder, so it has no revision. Remove `revision`.")
    folder = Path(model.name) if local else locate(model.name, model.revision)
    if (local or _WEIGHTS_WANTED.get()) and not any(folder.glob("*.safetensors")):
        raise InputError(f"{model.name} has no safetensors weights. Save it again with `save_pretrained`.")
    unused_files.require_one_set_of_weights(folder)
    revision = None if local else folder.name
    digest = model_digests.of_full_model(folder) if local else model_digests.of_hub_model(model.name, revision)
    return ModelPin(name=model.name, revision=revision, digest=digest, processor=model.processor)


def locate(
    name: str, revision: str | None, patterns: list[str] = model_digests.LOADED_FILES, without: Sequence[str] = ()
) -> Path:
    from huggingface_hub import snapshot_download

    ignored = ["*/*", *without, *([] if _WEIGHTS_WANTED.get() else ["*.safetensors"])]
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=patterns, ignore_patterns=ignored))
    except Exception as error:  # The client raises its own, its transport's and the system's errors.
        raise InputError(
            f"The model {name}{f' at {revision}' if revision else ''} is not a local folder, and the Hugging Face Hub "
            f"did not serve it ({type(error).__name__}). Check the name and the network; a gated model needs HF_TOKEN."
        ) from None
