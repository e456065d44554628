"""Decides which weights learn."""

import re
from typing import Any

import peft
import torch

from sure_pipeline.config import TrainConfig
from sure_pipeline.core.errors import InputError
from sure_pipeline.models.families import family_in


class _InPlaceLora(peft.tuners.lora.Linear):
    """Adds the adapter's product into the base layer's output. PEFT makes, scales and adds a second one."""

    def forward(self, x: torch.Tensor) -> Any:
        if self.disable_adapters or self.merged:
            return super().forward(x)
        rows = x.flatten(0, -2)
        down, up = self.lora_A["default"], self.lora_B["default"].weight
        output, narrow = self.base_layer(rows), down(rows.to(up.dtype))
        output.addmm_(narrow.to(output.dtype), up.T.to(output.dtype), alpha=self.scaling["default"])
        return output.unflatten(0, x.shape[:-1])


def make_trainable(model: Any, config: TrainConfig, *, sharded: bool) -> Any:
    family = family_in(model)
    if config.method == "full":
        for path, weight in model.named_parameters():
            weight.requires_grad_(family.part_of(path) in ("language", *config.unfreeze))
        return model
    # By full path, since the vision tower has projections of the same names.
    targets = [rf"{re.escape(family.language_model)}\..*_proj"]
    linear = [path for path, module in model.named_modules() if isinstance(module, torch.nn.Linear)]
    for part in config.unfreeze:
        if not (layers := [re.escape(path) for path in linear if family.part_of(path) == part]):
            raise InputError(f"This model's {part} has no linear layer for LoRA. Set train.method to full.")
        targets += layers
    lora = peft.LoraConfig(r=config.lora_rank, lora_alpha=config.lora_alpha, target_modules="|".join(targets))
    if not sharded:  # ZeRO-3 gathers a weight only for a call of its own module.
        lora._register_custom_module({torch.nn.Linear: _InPlaceLora})
    return peft.get_peft_model(model, lora)
