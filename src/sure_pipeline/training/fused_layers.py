"""Replaces two of the language model's operations with ones that give the same result in fewer passes over memory.

On a GPU, a large model's step spends as long moving activations as multiplying matrices, and most of that is in these
two. The weights and their names do not change, so the saved model is an ordinary one.
"""

from typing import Any

import torch
from peft.tuners import lora

from sure_pipeline.models.families import get_family

# These compute `weight * x / rms(x)`. Gemma's multiplies by `1 + weight`, and is left as it is.
_PLAIN_RMS_NORMS = ("LlamaRMSNorm", "MistralRMSNorm", "Qwen2RMSNorm", "Qwen2_5_VLRMSNorm", "Qwen3VLTextRMSNorm")
_ADAPTER = "default"


def fuse_layers(model: Any) -> None:
    """Fuses the norms and the LoRA layers of a vision-language model's language model. ZeRO-3 must not shard it."""
    # Each module gets a new class. With a new `forward` of its own, `torch.compile` would trace every layer anew.
    language_model = model.get_submodule(get_family(model).language_model)
    for path, module in list(language_model.named_modules()):
        if type(module).__name__ in _PLAIN_RMS_NORMS:
            language_model.set_submodule(path, _FusedNorm(module))
        elif type(module) is lora.Linear:
            module.__class__ = _FusedLoraLinear


def compile_mlps(model: Any) -> None:
    """Has `torch.compile` compile the language model's MLPs when they next run, for `train.compile`.

    All layers share one trace, which takes batches of any length. `torchrun.py` says where the compiled code is kept.
    """
    # LoRA's scaling would otherwise be an input on the host. torch builds a C++ kernel for that, which takes a minute.
    torch._dynamo.config.specialize_float = True
    for layer in model.get_submodule(get_family(model).language_model).layers:
        layer.mlp.compile(dynamic=True)


class _FusedNorm(torch.nn.Module):
    """An RMS norm in one operation. transformers takes eight, most of them on a copy in fp32."""

    def __init__(self, norm: Any) -> None:
        super().__init__()
        self.weight = norm.weight
        self.epsilon = norm.variance_epsilon

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        with torch.autocast(hidden.device.type, enabled=False):  # Autocast would make such a copy too.
            return torch.nn.functional.rms_norm(hidden, self.weight.shape, self.weight.to(hidden.dtype), self.epsilon)


class _FusedLoraLinear(lora.Linear):
    """Computes `base(x) + scaling * B(A(x))`, adding the last product straight into the base's output.

    PEFT casts `x` to the adapter's dtype, and scales and adds at the output's full width, each in a pass of its own.
    """

    def forward(self, x: torch.Tensor, *_: Any, **__: Any) -> Any:
        tokens = x.flatten(0, -2)
        output = self.base_layer(tokens)
        low_rank = self.lora_A[_ADAPTER](tokens) * self.scaling[_ADAPTER]
        output.addmm_(low_rank, self.lora_B[_ADAPTER].weight.to(output.dtype).T)
        return output.unflatten(0, x.shape[:-1])
