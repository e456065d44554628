"""Chooses the fastest attention for a model's vision tower (its image encoder).

Qwen-VL's tower attends within each image or each small window of one. Without the flash-attn package, transformers
makes one call for every window: thousands for a photo. On a GPU, that becomes one call of PyTorch's own FlashAttention.

On a CPU without AMX instructions, PyTorch's attention takes almost twice as long in bf16 as in fp32. So generation, of
which the tower is the larger part there, runs it in fp32.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
import transformers
from torch.nn.attention.varlen import varlen_attn
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from sure_pipeline.models import loader
from sure_pipeline.models.families import get_family

# transformers passes the windows' bounds only to an implementation that has "flash" in its name.
_FLASH = "flash_in_torch"
_IN_FP32 = "sdpa_in_fp32"
_MIN_COMPUTE_CAPABILITY = 8


def has_flash_gpu() -> bool:
    """Returns whether there is a GPU that FlashAttention runs on: one of the Ampere generation or later."""
    return torch.cuda.is_available() and torch.cuda.get_device_capability()[0] >= _MIN_COMPUTE_CAPABILITY


def choose_implementation(model: Any, *, for_generation: bool) -> str | None:
    """Returns the name of one of this module's implementations, or None for the model's own."""
    if model.dtype != torch.bfloat16:
        return None
    if for_generation and model.device.type == "cpu" and not loader.cpu_supports("amx_tile"):
        return _IN_FP32
    if model.device.type == "cuda" and has_flash_gpu() and get_family(model).grid_positions:
        return _FLASH
    return None


@contextlib.contextmanager
def using(model: Any, implementation: str | None) -> Iterator[None]:
    """Within this block, a model's tower uses the attention that `choose_implementation` has named."""
    config = model.config.vision_config
    previous = config._attn_implementation
    config._attn_implementation = implementation or previous
    try:
        yield
    finally:
        config._attn_implementation = previous


def _attend_in_fp32(
    module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, *args: Any, **kwargs: Any
) -> tuple[torch.Tensor, None]:
    output, _ = sdpa_attention_forward(module, query.float(), key.float(), value.float(), *args, **kwargs)
    return output.to(query.dtype), None


def _attend_within_windows(
    _module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    *,
    cu_seq_lens_q: torch.Tensor,
    max_length_q: int,
    **_: Any,
) -> tuple[Any, None]:
    """Attends within each window. The query, key and value have the shape [1, heads, patches, head size].

    `cu_seq_lens_q` has the first patch of each window and then the total, and `max_length_q` is the largest window.
    """
    by_patch = [tensor[0].transpose(0, 1) for tensor in (query, key, value)]
    bounds = cu_seq_lens_q.to(query.device, torch.int32)
    largest = int(max_length_q)
    return varlen_attn(by_patch[0], by_patch[1], by_patch[2], bounds, bounds, largest, largest), None


transformers.AttentionInterface.register(_FLASH, _attend_within_windows)
transformers.AttentionInterface.register(_IN_FP32, _attend_in_fp32)
transformers.AttentionMaskInterface.register(_IN_FP32, sdpa_mask)
