"""Builds the arguments of `forward` that a model would otherwise compute from pixels."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers.modeling_outputs import BaseModelOutputWithPooling

from sure_pipeline.models.families import family_in
from sure_pipeline.models.features import Features


def positions_of(model: Any, ids: list[int], features: Sequence[Features]) -> torch.Tensor:
    """Returns one row's position ids as a batch of one. Qwen-VL takes four sets: sequential, time, height and width."""
    plain = torch.arange(len(ids))[None]
    if not family_in(model).grid_positions:
        return plain
    tokens = torch.tensor([ids])
    grids = torch.cat([each["image_grid_thw"] for each in features]) if features else None
    kinds = (tokens == model.config.image_token_id).int()
    spatial, _ = model.model.get_rope_index(tokens, mm_token_type_ids=kinds, image_grid_thw=grids)
    return torch.cat([plain[None], spatial])


def image_inputs(model: Any, ids: torch.Tensor, features: Sequence[Features]) -> dict[str, Any]:
    inputs: dict[str, Any] = {}
    if family_in(model).whole_images:
        inputs["token_type_ids"] = (ids == model.config.image_token_id).long()
    if features:
        held = {name: [each[name].to(ids.device) for each in features] for name in features[0]}
        output = BaseModelOutputWithPooling(pooler_output=held.get("listed") or torch.cat(held["stacked"]))
        output.deepstack_features = list(zip(*held.get("deepstack", ()), strict=True))
        inputs["mm_encoder_outputs"] = {"image": output}
    return inputs
