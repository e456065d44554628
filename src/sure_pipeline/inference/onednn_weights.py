"""Speeds up linear layers on x86 CPUs, by converting their weights once to the memory layout that oneDNN uses.

oneDNN is one of the libraries with which torch multiplies matrices. With a plain layer it converts ("packs") the
weights again on every call, which slows small batches.
"""

import platform
from typing import Any

import torch

from sure_pipeline.models import loader
from sure_pipeline.models.families import get_family


class _PackedLinear(torch.nn.Module):
    """A linear layer whose weight is held in oneDNN's own layout."""

    def __init__(self, layer: torch.nn.Linear, batch_size: int) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), batch_size)
        self.bias = layer.bias

    def forward(self, hidden_states: torch.Tensor) -> Any:
        # The last three arguments would name an activation to fuse, its scalars and its algorithm.
        return torch.ops.mkldnn._linear_pointwise(hidden_states, self._weight, self.bias, "none", [], "")


def pack_linear_layers(model: Any, batch_size: int) -> None:
    """Replaces the language model's linear layers with packed ones. The vision layers are left alone.

    Nothing changes if the model has an unmerged LoRA adapter, as PEFT needs the plain layers. Nor does it unless the
    model runs on an x86 CPU, in a precision that the CPU has instructions for.

    Args:
        model: The transformers model.
        batch_size: The batch size that the layout is tuned for.
    """
    has_unmerged_adapter = any(hasattr(module, "base_layer") for module in model.modules())
    is_on_x86_cpu = model.device.type == "cpu" and platform.machine() == "x86_64"
    is_native = model.dtype == torch.float32 or loader.cpu_supports("avx512_bf16")
    if has_unmerged_adapter or not is_on_x86_cpu or not is_native:
        return
    family = get_family(model)  # It knows which of this architecture's layers belong to the language model.
    # Only the paths are listed, so that each plain layer is freed as soon as it is replaced.
    linear_paths = [path for path, module in model.named_modules() if type(module) is torch.nn.Linear]
    for path in linear_paths:
        if family.component_of(path) == "language":
            model.set_submodule(path, _PackedLinear(model.get_submodule(path), batch_size))
