"""Checks and pins a checkpoint that the user hands in for evaluation, and that another tool may have trained.

The checkpoint is an adapter or a full model. To *pin* it is to tie its name to one exact version of its files. Its
*base* is the model that it was trained from. A folder that this pipeline wrote records the base's pin in
base_model.json (`BASE_FILE`).

Beware that `Checkpoint.base` holds the weights to load. For an adapter that is its base, but for a full model it is the
checkpoint itself.
"""

import shutil
from pathlib import Path
from typing import NamedTuple

from sure_pipeline.config import ModelConfig
from sure_pipeline.core import artifacts
from sure_pipeline.core.errors import InputError
from sure_pipeline.models import export_files, untrusted, unused_files, weight_names
from sure_pipeline.models.pins import (
    ADAPTER_FILE,
    ADAPTER_WEIGHTS,
    BASE_FILE,
    Checkpoint,
    ModelPin,
    download_from_hub,
    pin_vision_model,
    read_base_pin,
)


class ExternalCheckpoint(NamedTuple):
    """A checkpoint, and the model that it was trained from. `base` is None for a full model that records none."""

    checkpoint: Checkpoint
    base: ModelPin | None


def pin_external(name: str, workspace_model: ModelConfig, base: ModelPin | None) -> ExternalCheckpoint:
    """Checks that a checkpoint is safe to load and that all its weights will be used, and pins it.

    Args:
        name: The checkpoint's folder, or its name on the Hub.
        workspace_model: The workspace's `model` settings. Their image options apply to any model pinned here.
        base: The base that the user chose, if any. An adapter with no base_model.json is loaded on top of it. Otherwise
            it is ignored here, and the caller chooses between it and the base that is returned.
    """
    is_local = Path(name).is_dir()
    if is_local:
        folder = Path(name)
    else:
        # Download only the settings for now. They show whether this is an adapter, and are checked first.
        folder = download_from_hub(name, revision=None, include=[ADAPTER_FILE, "config.json"])
    untrusted.check_links(folder)
    untrusted.check_settings(folder)

    if (folder / ADAPTER_FILE).exists():  # That is adapter_config.json, which only an adapter has.
        if not is_local:
            commit = folder.name  # The Hub's cache names the folder for the commit.
            folder = _download_all_weights(name, commit, is_adapter=True)
        unused_files.require_weights_used(folder, is_adapter=True)
        checkpoint = _pin_adapter(name, folder, workspace_model, base)
        return ExternalCheckpoint(checkpoint, checkpoint.base)

    pin = pin_vision_model(workspace_model.with_name(name))
    if not is_local:
        folder = _download_all_weights(name, commit=pin.revision, is_adapter=False)
    unused_files.require_weights_used(folder, is_adapter=False)
    weight_names.require_plain_names(folder)
    checked_folder = pin.folder()  # This checks the settings again, since more files may have been downloaded.
    if (checked_folder / BASE_FILE).exists():
        return ExternalCheckpoint(Checkpoint(pin), read_base_pin(checked_folder))
    return ExternalCheckpoint(Checkpoint(pin), base=None)


def copy_checkpoint(checkpoint: Checkpoint, base: ModelPin | None, folder: Path) -> Checkpoint:
    """Copies a checkpoint into a new folder, adds base_model.json if it has none, and returns the copy.

    The copy is both evaluated and registered, so a later change to the original cannot get into the registry untested.

    Args:
        checkpoint: What to copy. Only the files that transformers may read are copied.
        base: The base to record in the copy, if the checkpoint is a full model with no base_model.json. None if a
            server answers for it.
        folder: The folder to create.
    """
    folder.mkdir()
    source = checkpoint.adapter or checkpoint.base.folder()
    for file in export_files.list_original_files(source):
        shutil.copyfile(file, folder / file.name)
    if not (folder / BASE_FILE).exists():
        if checkpoint.adapter:
            artifacts.write_json(folder / BASE_FILE, checkpoint.base)
        elif base:
            artifacts.write_json(folder / BASE_FILE, base)
    elif checkpoint.adapter and read_base_pin(folder).name != checkpoint.base.name:
        artifacts.write_json(folder / BASE_FILE, checkpoint.base)  # It is an export, which carries its base.
    return Checkpoint.from_folder(folder)


def _download_all_weights(name: str, commit: str | None, *, is_adapter: bool) -> Path:
    """Downloads a checkpoint, along with any weights that would not be loaded, so that the caller can refuse them."""
    # Both downloads go to the same folder. The first gets the files that transformers reads, and the second the rest.
    download_from_hub(name, commit)
    harmless_files = unused_files.harmless_weight_patterns(is_adapter=is_adapter)
    return download_from_hub(name, commit, include=unused_files.WEIGHT_PATTERNS, exclude=harmless_files)


def _pin_adapter(name: str, folder: Path, workspace_model: ModelConfig, chosen_base: ModelPin | None) -> Checkpoint:
    """Returns an adapter together with its base model.

    The base is the first of these that exists: the pin in the folder's base_model.json, the user's choice, and the
    model that adapter_config.json names.
    """
    if not (folder / ADAPTER_WEIGHTS).exists():
        raise InputError(f"{name} has no adapter_model.safetensors. Save the adapter again with `save_pretrained`.")
    if (folder / BASE_FILE).exists():
        return Checkpoint.from_folder(folder)
    if chosen_base is not None:
        return Checkpoint(chosen_base, folder)

    adapter_config = artifacts.read_json(folder / ADAPTER_FILE, dict)
    base_name = adapter_config.get("base_model_name_or_path")
    if not base_name:
        raise InputError(f"{name} does not name its base model. Give it with --base.")
    try:
        named_base = pin_vision_model(workspace_model.with_name(base_name, adapter_config.get("revision")))
    except InputError as error:
        raise InputError(f"{error} {name} names that model as its base; give another with --base.") from None
    return Checkpoint(named_base, folder)
