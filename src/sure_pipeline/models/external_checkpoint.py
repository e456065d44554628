"""Pins a checkpoint that may have been trained by another tool: an adapter or a full model."""

import shutil
from pathlib import Path

from sure_pipeline.config import ModelConfig
from sure_pipeline.core import artifacts
from sure_pipeline.core.errors import InputError
from sure_pipeline.models import untrusted, unused_files
from sure_pipeline.models.model_digests import loaded_files
from sure_pipeline.models.pins import (
    ADAPTER_FILE,
    ADAPTER_WEIGHTS,
    BASE_FILE,
    Checkpoint,
    ModelPin,
    base_of,
    locate,
    pin_model,
)


def pin_external(name: str, workspace_model: ModelConfig, base: ModelPin | None) -> tuple[Checkpoint, ModelPin | None]:
    """Returns the checkpoint, and the base that it names, if any. `base` is the user's choice."""
    folder = Path(name) if Path(name).is_dir() else locate(name, None, [ADAPTER_FILE, "config.json"])
    untrusted.check_links(folder)
    untrusted.check_settings(folder)
    is_adapter = (folder / ADAPTER_FILE).exists()
    whole = None if is_adapter else pin_model(workspace_model.renamed(name))
    if not Path(name).is_dir():
        commit = whole.revision if whole else folder.name
        locate(name, commit)
        folder = locate(name, commit, unused_files.WEIGHTS, unused_files.not_the_model(is_adapter=is_adapter))
    unused_files.require_weights_used(folder, is_adapter=is_adapter)
    if whole:
        return Checkpoint(whole), base_of(whole.folder()) if (whole.folder() / BASE_FILE).exists() else None
    if not (folder / ADAPTER_WEIGHTS).exists():
        raise InputError(f"{name} has no adapter_model.safetensors. Save the adapter again with `save_pretrained`.")
    if (folder / BASE_FILE).exists():
        checkpoint = Checkpoint.trained(folder)
        return checkpoint, checkpoint.base
    if base is None:
        adapter = artifacts.read_json(folder / ADAPTER_FILE, dict)
        if not adapter.get("base_model_name_or_path"):
            raise InputError(f"{name} does not name its base model. Give it with --base.")
        try:
            base = pin_model(workspace_model.renamed(adapter["base_model_name_or_path"], adapter.get("revision")))
        except InputError as error:
            raise InputError(f"{error} {name} names that model as its base; give another with --base.") from None
    return Checkpoint(base, folder), base


def gather(checkpoint: Checkpoint, base: ModelPin, folder: Path) -> Checkpoint:
    """Copies it into the form of a trained model, so that the files which are gated are those which are registered."""
    folder.mkdir()
    for file in loaded_files(checkpoint.adapter or checkpoint.base.folder()):
        shutil.copyfile(file, folder / file.name)
    if not (folder / BASE_FILE).exists():
        artifacts.write_json(folder / BASE_FILE, checkpoint.base if checkpoint.adapter else base)
    return Checkpoint.trained(folder)
