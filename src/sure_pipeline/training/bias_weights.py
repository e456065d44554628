"""Writes the refusal bias into a saved model's files, and takes it out of an adapter again.

The refusal bias shifts how readily the model refuses. It takes the form of an `Edit`: two vectors, `direction` and
`probe`, whose outer product is added to one layer's weight. `method/bias_edit.py` finds them.
"""

from pathlib import Path

import safetensors.torch
import torch

from sure_pipeline.core import artifacts
from sure_pipeline.method.bias_edit import Edit
from sure_pipeline.models.pins import ADAPTER_FILE, ADAPTER_WEIGHTS, read_refusal_bias


def write_edit(folder: Path, layer_index: int, edit: Edit) -> None:
    """Adds an edit to one MLP's `down_proj` in a saved model.

    Args:
        folder: The saved adapter or whole model.
        layer_index: The language model's layer that the edit was fitted to.
        edit: The edit.
    """
    edit = Edit(edit.direction.cpu(), edit.probe.cpu())
    layer_name = f".layers.{layer_index}.mlp.down_proj."
    if (folder / ADAPTER_FILE).exists():  # The adapter's JSON config. Its tensors are in `ADAPTER_WEIGHTS`.
        _add_to_adapter(folder, layer_name, edit)
    else:
        _add_to_whole_model(folder, layer_name, edit)


def read_unbiased_adapter(folder: Path) -> dict[str, torch.Tensor]:
    """Returns a saved adapter's weights as they were trained, without the rank that a refusal bias added."""
    weights = safetensors.torch.load_file(folder / ADAPTER_WEIGHTS)
    refusal_bias = read_refusal_bias(folder)
    if refusal_bias is None or refusal_bias.bias == 0:  # A bias of 0 may be recorded, but is never built in.
        return weights
    # `_add_to_adapter` appended the bias as the last row of each lora_A, and the last column of each lora_B.
    for name, weight in weights.items():
        if ".lora_A." in name:
            weights[name] = weight[:-1]
        else:
            weights[name] = weight[:, :-1]
    return weights


def _add_to_whole_model(folder: Path, layer_name: str, edit: Edit) -> None:
    for file in folder.glob("*.safetensors"):
        weights = safetensors.torch.load_file(file)
        for name, weight in weights.items():
            if name.endswith(f"{layer_name}weight"):
                weights[name] = (weight.float() + torch.outer(edit.direction, edit.probe)).to(weight.dtype)
                _replace_file(file, weights)


def _add_to_adapter(folder: Path, layer_name: str, edit: Edit) -> None:
    """Adds the edit as one more LoRA rank.

    vLLM needs all the layers of an adapter to have the same rank. So every layer gains a row and a column, which are
    zero except in the edited layer. The adapter is one that we trained, so it covers that layer and holds nothing but
    lora_A and lora_B weights.
    """
    config = artifacts.read_json(folder / ADAPTER_FILE, dict)
    scale = config["lora_alpha"] / config["r"]
    weights = safetensors.torch.load_file(folder / ADAPTER_WEIGHTS)
    for name, weight in weights.items():
        is_edited_layer = layer_name in name
        if ".lora_A." in name:  # Shape: [rank, inputs].
            new_row = edit.probe if is_edited_layer else torch.zeros(weight.shape[1])
            weights[name] = torch.cat([weight, new_row.to(weight.dtype)[None, :]], dim=0)
        else:  # lora_B. Shape: [outputs, rank].
            # LoRA multiplies its update by `scale`, so divide by it here.
            new_column = edit.direction / scale if is_edited_layer else torch.zeros(weight.shape[0])
            weights[name] = torch.cat([weight, new_column.to(weight.dtype)[:, None]], dim=1)
    _replace_file(folder / ADAPTER_WEIGHTS, weights)

    # LoRA's scale is alpha / rank. Raise alpha along with the rank, so that the scale stays the same.
    config["r"] += 1
    alpha = scale * config["r"]
    config["lora_alpha"] = int(alpha) if alpha.is_integer() else alpha
    artifacts.write_json(folder / ADAPTER_FILE, config)


def _replace_file(file: Path, weights: dict[str, torch.Tensor]) -> None:
    """Saves weights over a file by way of a new one, since they are memory-mapped from the old one."""
    partial = file.with_suffix(".partial")
    safetensors.torch.save_file(weights, partial, {"format": "pt"})
    partial.replace(file)
