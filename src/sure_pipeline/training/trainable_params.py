"""Decides which weights are trained."""

import re
from typing import Any

import peft
import torch

from sure_pipeline.config import TrainConfig
from sure_pipeline.core.errors import InputError
from sure_pipeline.models.families import family_in


def make_trainable(model: Any, config: TrainConfig) -> Any:
    family = family_in(model)
    if config.method == "full":
        for path, weight in model.named_parameters():
            weight.requires_grad_(family.part_of(path) in ("language", *config.unfreeze))
        return model
    # Match by full path, because the vision tower has projections with the same names.
    targets = [rf"{re.escape(family.language_model)}\..*_proj"]
    linear = [path for path, module in model.named_modules() if isinstance(module, torch.nn.Linear)]
    for part in config.unfreeze:
        if not (layers := [re.escape(path) for path in linear if family.part_of(path) == part]):
            raise InputError(f"This model's {part} has no linear layer for LoRA. Set train.method to full.")
        targets += layers
    lora = peft.LoraConfig(r=config.lora_rank, lora_alpha=config.lora_alpha, target_modules="|".join(targets))
    return peft.get_peft_model(model, lora)
