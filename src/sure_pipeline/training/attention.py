"""Computes attention over packed rows one row at a time. Plain SDPA would score all token pairs, then mask most."""

import importlib.util
import itertools
from typing import Any

import torch
import transformers
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from sure_pipeline.core.errors import InputError
from sure_pipeline.models.families import family_in

_CAUSAL_ROWS, _MASKED_ROWS = "rows", "masked_rows"
_FIRST_FLASH_GPU = 8


def set_attention(model: Any, wanted: str, precision: torch.dtype) -> str:
    """Sets the language model's attention implementation, and returns the name of the kernel that will run."""
    family = family_in(model)
    language_model = model.get_submodule(family.language_model)
    obstacle = _flash_obstacle(precision, family.whole_images)
    if wanted == "flash" and obstacle:
        raise InputError(f"train.attention is flash, but {obstacle}. Fix that, or set train.attention to auto.")
    if wanted != "sdpa" and not obstacle:
        chosen = "flash_attention_2"
    else:
        windowed = getattr(language_model.config, "sliding_window", None)
        chosen = _MASKED_ROWS if windowed or family.whole_images else _CAUSAL_ROWS
    language_model.set_attn_implementation(chosen)
    # transformers only logs a warning when it cannot switch, so check the result.
    if language_model.config._attn_implementation != chosen:
        raise InputError(f"This model cannot switch its attention to {chosen}. Choose another train.attention.")
    return "sdpa" if chosen in (_CAUSAL_ROWS, _MASKED_ROWS) else chosen


def _flash_obstacle(precision: torch.dtype, whole_images: bool) -> str | None:
    if not torch.cuda.is_available() or torch.cuda.get_device_capability()[0] < _FIRST_FLASH_GPU:
        return "there is no GPU of the Ampere generation or later"
    if importlib.util.find_spec("flash_attn") is None:
        return "flash-attn is not installed"
    if precision != torch.bfloat16:
        return "FlashAttention needs bf16"
    return "FlashAttention cannot let this model's image tokens see each other" if whole_images else None


def _by_row(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    *,
    row_lengths: list[int],
    **options: Any,
) -> tuple[torch.Tensor, None]:
    spans = [slice(*ends) for ends in itertools.pairwise([0, *itertools.accumulate(row_lengths)])]
    masks = (None if attention_mask is None else attention_mask[..., span, span] for span in spans)
    rows = zip(*(states.split(row_lengths, 2) for states in (query, key, value)), masks, strict=True)
    return torch.cat([sdpa_attention_forward(module, *row, **options)[0] for row in rows], 1), None


transformers.AttentionInterface.register(_CAUSAL_ROWS, _by_row)
transformers.AttentionInterface.register(_MASKED_ROWS, _by_row)
transformers.AttentionMaskInterface.register(_CAUSAL_ROWS, lambda *_, **__: None)
transformers.AttentionMaskInterface.register(_MASKED_ROWS, sdpa_mask)
