"""Writes a rank-one edit into a saved model, and takes it out of an adapter again."""

from pathlib import Path

import safetensors.torch
import torch

from sure_pipeline.core import artifacts
from sure_pipeline.models.pins import ADAPTER_FILE, ADAPTER_WEIGHTS, bias_of
from sure_pipeline.training.steering.probe import Edit


def write_edit(folder: Path, layer: int, edit: Edit) -> None:
    direction, probe = (each.cpu() for each in edit)
    path = f".layers.{layer}.mlp.down_proj."
    if (folder / ADAPTER_FILE).exists():
        _add_rank(folder, path, direction, probe)
        return
    for file in folder.glob("*.safetensors"):
        weights = safetensors.torch.load_file(file)
        for name in [name for name in weights if name.endswith(f"{path}weight")]:
            weights[name] = (weights[name].float() + torch.outer(direction, probe)).to(weights[name].dtype)
            _save(weights, file)


def unbiased_adapter(folder: Path) -> dict[str, torch.Tensor]:
    """The adapter's weights as they were trained."""
    weights, bias = safetensors.torch.load_file(folder / ADAPTER_WEIGHTS), bias_of(folder)
    if not (bias and bias.bias):
        return weights
    return {name: each[:-1] if ".lora_A." in name else each[:, :-1] for name, each in weights.items()}


def _add_rank(folder: Path, path: str, direction: torch.Tensor, probe: torch.Tensor) -> None:
    """Every layer gains one rank, which is zero in all but one, since vLLM takes only one rank for a whole adapter."""
    config = artifacts.read_json(folder / ADAPTER_FILE, dict)
    scale, weights = config["lora_alpha"] / config["r"], safetensors.torch.load_file(folder / ADAPTER_WEIGHTS)
    for name, weight in weights.items():
        is_input = ".lora_A." in name
        added = probe if is_input else direction / scale
        added = added if path in name else torch.zeros(weight.shape[1 if is_input else 0])
        axis = 0 if is_input else 1
        weights[name] = torch.cat([weight, added.to(weight.dtype).unsqueeze(axis)], axis)
    _save(weights, folder / ADAPTER_WEIGHTS)
    alpha = scale * (config["r"] + 1)
    grown = {"r": config["r"] + 1, "lora_alpha": int(alpha) if alpha.is_integer() else alpha}
    artifacts.write_json(folder / ADAPTER_FILE, config | grown)


def _save(weights: dict[str, torch.Tensor], file: Path) -> None:
    """By way of a new file, since the weights are mapped from the old one."""
    safetensors.torch.save_file(weights, partial := file.with_suffix(".partial"), {"format": "pt"})
    partial.replace(file)
