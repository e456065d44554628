"""Chooses the attention implementation for training, whose batches are several rows packed into one sequence.

A row must not attend to the others. FlashAttention can see to that itself. PyTorch's SDPA would score all pairs of
tokens and then mask most of them, so this module registers implementations that run SDPA on one row at a time.
"""

import importlib.util
from typing import Any

import torch
import transformers
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from sure_pipeline.core.errors import InputError
from sure_pipeline.models.families import get_family, needs_mask
from sure_pipeline.models.tower_attention import has_flash_gpu

# Our two attention implementations, by the names under which transformers knows them. The first is plainly causal.
# The second takes a mask, for a sliding window or for image tokens that see each other.
_CAUSAL_ROWS = "rows"
_MASKED_ROWS = "masked_rows"
_FLASH = "flash_attention_2"


def set_attention(model: Any, setting: str, precision: torch.dtype) -> str:
    """Sets the language model's attention implementation, and returns its kernel: "flash_attention_2" or "sdpa".

    Args:
        model: The vision-language model.
        setting: The value of `train.attention`: "auto", "flash" or "sdpa". The settings' schema refuses any other.
        precision: The dtype that the model computes in.
    """
    family = get_family(model)
    language_model = model.get_submodule(family.language_model)
    obstacle = _find_flash_obstacle(precision, family.bidirectional_images)
    if setting == "flash" and obstacle:
        raise InputError(f"train.attention is flash, but {obstacle}. Fix that, or set train.attention to auto.")

    if setting != "sdpa" and not obstacle:
        implementation = _FLASH
    elif needs_mask(model):
        implementation = _MASKED_ROWS
    else:
        implementation = _CAUSAL_ROWS

    language_model.set_attn_implementation(implementation)
    # transformers only logs a warning when it cannot switch, so check the result.
    if language_model.config._attn_implementation != implementation:
        raise InputError(f"This model cannot switch its attention to {implementation}. Choose another train.attention.")
    return _FLASH if implementation == _FLASH else "sdpa"


def _find_flash_obstacle(precision: torch.dtype, bidirectional_images: bool) -> str | None:
    """Returns why FlashAttention cannot be used, or None if it can."""
    if not has_flash_gpu():
        return "there is no GPU of the Ampere generation or later"
    if importlib.util.find_spec("flash_attn") is None:
        return "flash-attn is not installed"
    if precision != torch.bfloat16:
        return "FlashAttention needs bf16"
    if bidirectional_images:
        return "FlashAttention cannot let this model's image tokens see each other"
    return None


def _attend_row_by_row(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    *,
    row_lengths: list[int],
    **options: Any,
) -> tuple[torch.Tensor, None]:
    """Runs SDPA on each packed row alone. The query, key and value have the shape [1, heads, tokens, head size].

    `batches.py` puts `row_lengths` among the model's arguments, and transformers passes it down to here.
    """
    queries = query.split(row_lengths, dim=2)
    keys = key.split(row_lengths, dim=2)
    values = value.split(row_lengths, dim=2)
    outputs = []
    start = 0
    for row, length in enumerate(row_lengths):
        end = start + length
        mask = None
        if attention_mask is not None:
            mask = attention_mask[..., start:end, start:end]
        output, _ = sdpa_attention_forward(module, queries[row], keys[row], values[row], mask, **options)
        outputs.append(output)
        start = end
    # Each output has the shape [1, tokens, heads, head size]. The None is for the attention weights, which SDPA omits.
    return torch.cat(outputs, dim=1), None


def _no_mask(*_: Any, **__: Any) -> None:
    """Builds no mask. Without one, transformers runs SDPA in its causal mode."""


transformers.AttentionInterface.register(_CAUSAL_ROWS, _attend_row_by_row)
transformers.AttentionInterface.register(_MASKED_ROWS, _attend_row_by_row)
transformers.AttentionMaskInterface.register(_CAUSAL_ROWS, _no_mask)
transformers.AttentionMaskInterface.register(_MASKED_ROWS, sdpa_mask)
