"""Pre-packs linear weights for oneDNN. A plain matrix multiplication repacks on each call, slowing small batches."""

import platform
from typing import Any

import torch

from sure_pipeline.models.families import family_in


class _PackedLinear(torch.nn.Module):
    def __init__(self, layer: torch.nn.Linear, rows: int) -> None:
        super().__init__()
        self._weight, self.bias = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), rows), layer.bias

    def forward(self, states: torch.Tensor) -> Any:
        return torch.ops.mkldnn._linear_pointwise(states, self._weight, self.bias, "none", [], "")


def pack(model: Any, rows: int) -> None:
    """Packs the language model's linear layers on an x86 CPU in fp32, unless an unmerged adapter still needs them."""
    is_plain = not any(hasattr(module, "base_layer") for module in model.modules())
    if is_plain and (model.device.type, model.dtype, platform.machine()) == ("cpu", torch.float32, "x86_64"):
        for path in [path for path, module in model.named_modules() if type(module) is torch.nn.Linear]:
            if family_in(model).part_of(path) == "language":
                model.set_submodule(path, _PackedLinear(model.get_submodule(path), rows))
