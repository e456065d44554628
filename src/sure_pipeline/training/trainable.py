"""Decides which weights are trained, and where an adapter's weights start."""

import re
from pathlib import Path
from typing import Any

import peft
import torch

from sure_pipeline.config import TrainConfig
from sure_pipeline.core.errors import InputError
from sure_pipeline.models.families import get_family
from sure_pipeline.training.bias_weights import read_unbiased_adapter


def make_trainable(model: Any, config: TrainConfig) -> Any:
    """Returns the model with a new LoRA adapter or, for full fine-tuning, with the right weights unfrozen.

    Either way the language model is trained, along with any vision part ("projector" or "tower") in `train.unfreeze`.
    """
    family = get_family(model)
    if config.method == "full":
        for path, weight in model.named_parameters():
            weight.requires_grad_(family.component_of(path) in ("language", *config.unfreeze))
        return model

    # `language_model` is the path of that submodule. Match by full path, because the vision tower has projections with
    # the same names.
    patterns = [rf"{re.escape(family.language_model)}\..*_proj"]
    linear_layers = [path for path, module in model.named_modules() if isinstance(module, torch.nn.Linear)]
    for part in config.unfreeze:
        part_patterns = [re.escape(path) for path in linear_layers if family.component_of(path) == part]
        if not part_patterns:
            raise InputError(f"This model's {part} has no linear layer for LoRA. Set train.method to full.")
        patterns += part_patterns
    lora = peft.LoraConfig(r=config.lora_rank, lora_alpha=config.lora_alpha, target_modules="|".join(patterns))
    return peft.get_peft_model(model, lora)


def load_parent_adapter(model: Any, parent: Path) -> None:
    """Sets a model's new adapter to the weights in `parent`, the folder of the adapter that `train.start_from` names.

    That adapter may have a *refusal bias*: an edit to one layer, made after training, that shifts how readily the model
    refuses. The edit is left out.
    """
    report = peft.set_peft_model_state_dict(model, read_unbiased_adapter(parent))
    # The base model's own weights are always reported as missing. Only a missing LoRA weight is a mismatch.
    if report.unexpected_keys or any("lora_" in key for key in report.missing_keys):
        raise InputError("The adapter of train.start_from adapts other layers than this run would. Start from base.")
