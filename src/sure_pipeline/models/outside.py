"""Pins a checkpoint that may have been trained by another tool: an adapter or a full model."""

from pathlib import Path

from sure_pipeline.config import ModelConfig
from sure_pipeline.core import artifacts
from sure_pipeline.core.errors import InputError
from sure_pipeline.models.pins import ADAPTER_FILE, BASE_FILE, Checkpoint, ModelPin, base_of, locate, pin_model


def pin_outside(name: str, workspace_model: ModelConfig, base: ModelPin | None) -> tuple[Checkpoint, ModelPin | None]:
    """The checkpoint, and the base that it names, if it names one. `base` is the user's choice."""
    folder = Path(name) if Path(name).is_dir() else locate(name, None, [ADAPTER_FILE, "config.json"])
    if not (folder / ADAPTER_FILE).exists():
        whole = pin_model(workspace_model.renamed(name))
        return Checkpoint(whole), base_of(whole.folder()) if (whole.folder() / BASE_FILE).exists() else None
    if not Path(name).is_dir():
        locate(name, folder.name)
    if not (folder / "adapter_model.safetensors").exists():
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
