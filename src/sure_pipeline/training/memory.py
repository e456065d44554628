"""Measures the memory that is left for a batch, and switches the recomputation of activations on and off.

`budget.py` explains both terms, and does the arithmetic.
"""

import os
from typing import Any

import torch
from transformers.modeling_layers import GradientCheckpointingLayer

from sure_pipeline.config import TrainConfig
from sure_pipeline.core import machine
from sure_pipeline.models import loader
from sure_pipeline.models.families import get_family
from sure_pipeline.training.budget import ActivationSize, Budget

# What training adds for each weight that learns: a gradient, Adam's two moments, and a copy or two in another dtype.
_STATE_BYTES_PER_TRAINED_WEIGHT = 18
# The loss's chunks, the vision tower's activations and the libraries' buffers.
_RESERVED_BYTES = 2e9
# The rest is a margin for fragmentation, and for the error of the estimate.
_SHARE_FOR_ACTIVATIONS = 0.85


def measure_budget(model: Any, config: TrainConfig, precision: torch.dtype, state_weights: float) -> Budget:
    """Returns what a batch may take on this rank's device. Call it before the optimizer exists.

    Args:
        model: The vision-language model, with its weights on the device.
        config: May limit a batch's rows, and say whether to recompute.
        precision: The dtype that the model computes in.
        state_weights: The number of weights whose optimizer state this device will hold.
    """
    text_config = model.config.get_text_config()
    size = ActivationSize(
        text_config.num_hidden_layers, text_config.hidden_size, text_config.intermediate_size, precision.itemsize
    )
    spare_bytes = _measure_free_bytes(model) - state_weights * _STATE_BYTES_PER_TRAINED_WEIGHT - _RESERVED_BYTES
    max_bytes = max(spare_bytes, 0) * _SHARE_FOR_ACTIVATIONS
    return Budget(size, max_bytes, max_rows=config.batch_size, recompute=config.gradient_checkpointing)


def _measure_free_bytes(model: Any) -> float:
    if loader.device().type == "cuda":
        torch.cuda.empty_cache()
        free_bytes, _ = torch.cuda.mem_get_info()
        return free_bytes
    # The host's free memory changes from one minute to the next. Going by its total gives a machine the same batches,
    # and so exactly the same weights, in every run.
    ranks_on_this_node = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    return float(machine.total_memory() / ranks_on_this_node - model.get_memory_footprint())


class Recomputation:
    """Sets which of a model's layers recompute their activations. It can change from one batch to the next."""

    def __init__(self, model: Any, config: TrainConfig) -> None:
        """Prepares a vision-language model for it. At first, none of its language layers recomputes."""
        model.activation_checkpointing_enable()
        model.disable_input_require_grads()  # That would send gradients through frozen parts, for nothing.
        # A budget counts only the language model. So on a GPU, a vision tower that learns recomputes by default.
        tower_recomputes = config.gradient_checkpointing
        if tower_recomputes is None:
            tower_recomputes = loader.device().type == "cuda"

        family = get_family(model)
        self._language_layers = []
        for path, module in model.named_modules():
            if not isinstance(module, GradientCheckpointingLayer):
                continue
            if family.component_of(path) == "language":
                self._language_layers.append(module)
            else:
                module.gradient_checkpointing = tower_recomputes
        self.was_used = False
        self.set_layers(0)

    def set_layers(self, count: int) -> None:
        """Has the first `count` language layers recompute. They come last in the backward pass, when memory is free."""
        for index, layer in enumerate(self._language_layers):
            layer.gradient_checkpointing = index < count
        if count:
            self.was_used = True
