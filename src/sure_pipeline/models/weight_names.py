"""Refuses weights that a trainer saved under other names than the model has, or with layers that it lacks.

transformers skips a tensor that it does not expect. A model whose LoRA layers were never merged would then load as its
base, and the gate would test another model than the one that was handed in.
"""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

import safetensors

from sure_pipeline.core.errors import InputError

_ADAPTER_LAYER = re.compile(r"(?:^|\.)(?:lora_\w+|base_layer|modules_to_save)(?:\.|$)")
# What torch.compile, DDP, FSDP, activation checkpointing and PEFT each put before a name, or into it.
_WRAPPER = re.compile(r"^(?:module|base_model\.model)\.|\b_(?:orig_mod|\w+_wrapped_module)\.")


def require_plain_names(folder: Path) -> None:
    """Checks the names in a full model's files, without loading the weights."""
    for file in sorted(folder.glob("*.safetensors")):
        try:
            with safetensors.safe_open(file, "np") as weights:
                names = sorted(weights.keys())
        except safetensors.SafetensorError as error:
            raise InputError(f"Cannot load {file}: {error}. Check its files, or save it again.") from None
        for name in names:
            if _ADAPTER_LAYER.search(name):
                raise InputError(
                    f"{file} holds unmerged LoRA layers, such as {name}. Merge them with `merge_and_unload()` and save "
                    "the model again, or save only the adapter."
                )
        for name in names:
            wrapper = _WRAPPER.search(name)
            if wrapper:
                raise InputError(
                    f"The weights in {file} have a training wrapper's prefix in their names, `{wrapper[0]}`. Unwrap "
                    "the model, as with `accelerator.unwrap_model`, and save it again."
                )


def require_layers_whole(model_name: str, loaded: Iterable[str], unexpected: Collection[str]) -> None:
    """Refuses a model if a skipped tensor belongs to one of its layers, as a bias or a scale would.

    A separate part that the model does not have, such as a value head, changes no answer.

    Args:
        model_name: What to call the model.
        loaded: The names of the model's own tensors.
        unexpected: The names of the tensors in its files that it does not have.
    """
    layers = tuple(name.removesuffix("weight") for name in loaded if name.endswith(".weight"))
    for name in sorted(unexpected):
        if name.startswith(layers):
            raise InputError(
                f"{model_name} has the weight {name}, which would not be loaded. Merge it into its layer, or correct "
                "config.json."
            )
