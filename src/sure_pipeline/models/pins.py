"""Pins a model, which means tying its name to one exact version of its files.

A name on the Hugging Face Hub, or the contents of a folder, can change between training a model and evaluating it. So
the rest of the package refers to a model by a `ModelPin`, or by a `Checkpoint`, which is a pin and an optional adapter.
This module imports no torch.
"""

import contextlib
import contextvars
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, JsonValue

from sure_pipeline.config import ModelConfig
from sure_pipeline.core import artifacts, workspace
from sure_pipeline.core.deployments import AnswerSettings, Deployment
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.results import RefusalBias
from sure_pipeline.models import export_files, known_folders, model_digests, untrusted, unused_files
from sure_pipeline.models.families import get_family_by_type

BASE_FILE = model_digests.BASE_FILE
"""In a trained model's folder, the pin of the model that it was trained from."""
ADAPTER_FILE = "adapter_config.json"
ADAPTER_WEIGHTS = "adapter_model.safetensors"
BIAS_FILE = "refusal_bias.json"
NO_REMOTE_CODE = {"trust_remote_code": False}
"""For every `from_pretrained`. Without it, transformers asks at the terminal whether to run a checkpoint's own code."""

_COMMIT_HASH = re.compile("[0-9a-f]{40}")
_DOWNLOAD_WEIGHTS = contextvars.ContextVar("download_weights", default=True)


class ModelPin(BaseModel, frozen=True):
    """A whole model at one exact version: a commit on the Hub, or a local folder with a digest of its files."""

    name: str
    """The model's name on the Hub, or the path of its folder."""
    revision: str | None
    """The commit on the Hub. None for a local folder."""
    digest: str
    """A hash of the name and the commit for a model on the Hub, or of the files for a local one."""
    processor: dict[str, JsonValue]
    """The image options with which the processor is loaded."""

    def folder(self) -> Path:
        """Returns the model's folder, downloading it if needed. Raises if its files have changed or are unsafe.

        Only a local folder is checked. On the Hub, the commit fixes the files.
        """
        if self.revision:
            folder = download_from_hub(self.name, self.revision)
        else:
            folder = self._find_local_folder()
        untrusted.check_settings(folder)
        return folder

    def _find_local_folder(self) -> Path:
        """Returns a folder with the pinned files. A copy from the registry comes first, as nobody overwrites that."""
        for folder in (workspace.MODELS / self.digest, Path(self.name)):
            if known_folders.look_up(folder, model_digests.of_full_model) == self.digest:
                return folder
        raise InputError(f"The files in {self.name} changed or went missing since they were pinned. Restore them.")


@dataclass(frozen=True)
class Checkpoint:
    """A base model, with or without an adapter on top."""

    base: ModelPin
    adapter: Path | None = None

    @classmethod
    def from_folder(cls, folder: Path) -> "Checkpoint":
        """Reads a folder that the train stage wrote, which holds an adapter or a full model.

        A full model becomes the checkpoint's own `base`. It keeps only the image options of the one it was tuned from.
        """
        base = read_base_pin(folder)
        if (folder / ADAPTER_FILE).exists():
            return cls(base, adapter=folder)
        digest = known_folders.look_up(folder, model_digests.of_full_model)
        return cls(ModelPin(name=str(folder), revision=None, digest=digest, processor=base.processor))

    def with_processor(self, options: dict[str, JsonValue]) -> "Checkpoint":
        """Returns the same weights with these image options, which replace all of the base pin's own."""
        return Checkpoint(self.base.model_copy(update={"processor": options}), self.adapter)

    @property
    def digest(self) -> str:
        """The digest of the adapter, or of the full model if there is no adapter."""
        if self.adapter:
            return model_digests.of_adapter(self.adapter)
        return self.base.digest

    def describe_deployment(self, settings: AnswerSettings) -> Deployment:
        """Returns the record of this model under some settings."""
        base_folder = self.base.folder()
        base_files = export_files.list_original_files(base_folder)
        base_tensors = known_folders.look_up(base_folder, model_digests.of_tensors)
        if self.adapter is None:
            config = model_digests.of_configuration(base_files)
            return Deployment(weights=base_tensors, config=config, settings=settings)
        return Deployment(
            weights=model_digests.of_tensors(self.adapter),
            base=base_tensors,
            config=model_digests.of_configuration(base_files, model_digests.loaded_files(self.adapter)),
            settings=settings,
        )


@contextlib.contextmanager
def without_weights() -> Iterator[None]:
    """Within this block, models on the Hub are pinned without downloading their weights, as `sure doctor` needs."""
    token = _DOWNLOAD_WEIGHTS.set(False)
    try:
        yield
    finally:
        _DOWNLOAD_WEIGHTS.reset(token)


def read_base_pin(folder: Path) -> ModelPin:
    """Reads the pin of the model from which the one in this folder was trained."""
    file = folder / BASE_FILE
    pin = artifacts.read_json(file, ModelPin)
    if not pin.revision:  # A local folder, whose digest `ModelPin.folder` checks on each use.
        carried_base = folder / model_digests.CARRIED_BASE_DIR
        if carried_base.is_dir():
            return pin.model_copy(update={"name": str(carried_base)})
        return pin
    # The file may come from someone else, so check it. A branch name could point to other weights after the model has
    # been evaluated, and a false digest could pass one model off as another.
    is_commit = _COMMIT_HASH.fullmatch(pin.revision) is not None
    if not is_commit or pin.digest != model_digests.of_hub_model(pin.name, pin.revision):
        raise InputError(f"{file} does not pin one commit of {pin.name}. Delete it, and give --base.")
    return pin


def read_refusal_bias(folder: Path) -> RefusalBias | None:
    """Reads the record of a trained model's refusal bias. Returns None if the model in this folder has none.

    The refusal bias is an edit to the weights, made after training, that shifts how readily the model refuses.
    """
    file = folder / BIAS_FILE
    if not file.exists():
        return None
    return artifacts.read_json(file, RefusalBias)


def pin_vision_model(model: ModelConfig) -> ModelPin:
    """Pins a vision model. One of an unsupported family is refused before its weights are downloaded."""
    folder = Path(model.name)
    if not folder.is_dir():
        folder = download_from_hub(model.name, model.revision, include=["config.json"])
    try:
        config = json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError):
        raise InputError(f"{model.name!r} has no readable config.json. Name a transformers model.") from None
    get_family_by_type(config.get("model_type"), model.name)  # Raises if the family is not supported.
    return pin_any_model(model)


def pin_any_model(model: ModelConfig) -> ModelPin:
    """Pins a model of any architecture, such as a text-only one. A model on the Hub is downloaded."""
    is_local = Path(model.name).is_dir()
    if is_local:
        if model.revision:
            raise InputError(f"{model.name} is a folder, so it has no revision. Remove `revision`.")
        folder = Path(model.name)
    else:
        folder = download_from_hub(model.name, model.revision)

    expects_weights = is_local or _DOWNLOAD_WEIGHTS.get()
    if expects_weights and not any(folder.glob("*.safetensors")):
        raise InputError(f"{model.name} has no safetensors weights. Save it again with `save_pretrained`.")
    unused_files.require_one_set_of_weights(folder)

    if is_local:
        revision = None
        digest = known_folders.hash_and_remember(folder, model_digests.of_full_model)
    else:
        revision = folder.name  # The Hub's cache names the folder for the commit.
        digest = model_digests.of_hub_model(model.name, revision)
    return ModelPin(name=model.name, revision=revision, digest=digest, processor=model.processor)


def download_from_hub(
    name: str, revision: str | None, include: list[str] = model_digests.LOADED_FILES, exclude: Sequence[str] = ()
) -> Path:
    """Downloads those of a model's files that are not cached, and returns their folder, which is named for the commit.

    Args:
        name: The model's name on the Hub.
        revision: A commit, branch or tag. None is the default branch.
        include: Patterns for the files to download. Subfolders are always left out.
        exclude: Patterns for files to leave out.
    """
    from huggingface_hub import snapshot_download

    ignore_patterns = ["*/*", *exclude]
    if not _DOWNLOAD_WEIGHTS.get():
        ignore_patterns.append("*.safetensors")
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=include, ignore_patterns=ignore_patterns))
    except Exception as error:  # The client raises its own, its transport's and the system's errors.
        model = name
        if revision:
            model = f"{name} at {revision}"
        raise InputError(
            f"The model {model} is not a local folder, and the Hugging Face Hub "
            f"did not serve it ({type(error).__name__}). Check the name and the network; a gated model needs HF_TOKEN."
        ) from None
