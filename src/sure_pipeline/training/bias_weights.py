"""Writes the refusal bias's rank-one edit into a saved model's files, and takes it out of an adapter again."""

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
    if (folder / ADAPTER_FILE).exists():
        _add_to_adapter(folder, layer_name, edit)
    else:
        _add_to_whole_model(folder, layer_name, edit)


def read_unbiased_adapter(folder: Path) -> dict[str, torch.Tensor]:
    """Returns a saved adapter's weights as they were trained, without the rank that a refusal bias added."""
    weights = safetensors.torch.load_file(folder / ADAPTER_WEIGHTS)
    refusal_bias = read_refusal_bias(folder)
    if refusal_bias is None or refusal_bias.bias == 0:
        return weights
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

    Every layer gains that rank, and it is zero in all but one, since vLLM takes only one rank for a whole adapter.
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
            new_column = edit.direction / scale if is_edited_layer else torch.zeros(weight.shape[0])
            weights[name] = torch.cat([weight, new_column.to(weight.dtype)[:, None]], dim=1)
    _replace_file(folder / ADAPTER_WEIGHTS, weights)

    # LoRA's scale is alpha / rank, so alpha grows with the rank.
    config["r"] += 1
    alpha = scale * config["r"]
    config["lora_alpha"] = int(alpha) if alpha.is_integer() else alpha
    artifacts.write_json(folder / ADAPTER_FILE, config)


def _replace_file(file: Path, weights: dict[str, torch.Tensor]) -> None:
    """Saves weights over a file by way of a new one, since they are memory-mapped from the old one."""
    partial = file.with_suffix(".partial")
    safetensors.torch.save_file(weights, partial, {"format": "pt"})
    partial.replace(file)
