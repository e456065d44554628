"""Runs the attention of Qwen-VL's vision tower (its image encoder) as one FlashAttention call in each layer.

The tower attends within each image or each small window of one. Without the flash-attn package, transformers makes one
call for every window: thousands for a photo. PyTorch has FlashAttention for sequences of different lengths built in.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
import transformers
from torch.nn.attention.varlen import varlen_attn

from sure_pipeline.models.families import get_family

# transformers passes the windows' bounds only to an implementation that has "flash" in its name.
_IMPLEMENTATION = "flash_in_torch"
_MIN_COMPUTE_CAPABILITY = 8


def has_flash_gpu() -> bool:
    """Returns whether there is a GPU that FlashAttention runs on: one of the Ampere generation or later."""
    return torch.cuda.is_available() and torch.cuda.get_device_capability()[0] >= _MIN_COMPUTE_CAPABILITY


@contextlib.contextmanager
def flash_where_possible(model: Any) -> Iterator[None]:
    """Within this block, a Qwen-VL model's tower uses FlashAttention, if it is on a suitable GPU in bf16."""
    is_suitable = model.device.type == "cuda" and model.dtype == torch.bfloat16 and has_flash_gpu()
    if not (is_suitable and get_family(model).grid_positions):
        yield
        return
    config = model.model.visual.config
    previous = config._attn_implementation
    config._attn_implementation = _IMPLEMENTATION
    try:
        yield
    finally:
        config._attn_implementation = previous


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


transformers.AttentionInterface.register(_IMPLEMENTATION, _attend_within_windows)
