"""Builds the arguments of `forward` that a model would otherwise compute from pixels.

An image's *features* are the output of the vision tower and the projector (`features.py`). Unless one of those parts is
being trained, the model is given cached features instead of `pixel_values`. A *row* is one tokenized conversation.
A *family* is a model architecture, such as Qwen-VL. `families.py` records how they differ.
"""

from collections.abc import Sequence
from typing import Any

import torch
from transformers.modeling_outputs import BaseModelOutputWithPooling

from sure_pipeline.models.families import get_family
from sure_pipeline.models.features import Features


def build_position_ids(model: Any, ids: list[int], features: Sequence[Features]) -> torch.Tensor:
    """Returns one row's position ids, with the shape (1, tokens).

    For Qwen-VL the shape is (4, 1, tokens), since it takes four sets: sequential, time, height and width.

    Args:
        model: The transformers model.
        ids: The row's token ids.
        features: The features of the row's images, in order.
    """
    sequential = torch.arange(len(ids))[None]  # (1, tokens)
    if not get_family(model).grid_positions:  # With these (M-RoPE), an image token's position is its row and column.
        return sequential

    input_ids = torch.tensor([ids])
    grids = None
    if features:
        grids = torch.cat([image["image_grid_thw"] for image in features])  # (images, 3)
    token_types = (input_ids == model.config.image_token_id).int()
    spatial, _ = model.model.get_rope_index(input_ids, mm_token_type_ids=token_types, image_grid_thw=grids)
    return torch.cat([sequential[None], spatial])


def build_image_inputs(model: Any, ids: torch.Tensor, features: Sequence[Features]) -> dict[str, Any]:
    """Returns the arguments of `forward` that stand in for `pixel_values`.

    Args:
        model: The transformers model.
        ids: The token ids, of shape (sequences, tokens), on the model's device.
        features: The features of all the images in those tokens, in order.
    """
    inputs: dict[str, Any] = {}
    if get_family(model).bidirectional_images:
        # This marks the image tokens, which attend to each other in both directions.
        inputs["token_type_ids"] = (ids == model.config.image_token_id).long()
    if features:
        inputs["mm_encoder_outputs"] = {"image": _build_tower_output(features, ids.device)}
    return inputs


def _build_tower_output(features: Sequence[Features], device: torch.device) -> BaseModelOutputWithPooling:
    """Joins the features of some images into what `get_image_features` would return for all of them."""
    pooler_output: Any
    # Some families take a list with one tensor for each image, and the others take all tiles (crops of the images) in
    # one tensor. `features.py` records which, by storing an image's tensor under "listed" or under "stacked".
    if "listed" in features[0]:
        pooler_output = [image["listed"].to(device) for image in features]
    else:
        pooler_output = torch.cat([image["stacked"].to(device) for image in features])
    output = BaseModelOutputWithPooling(pooler_output=pooler_output)

    # Qwen3-VL has extra "deepstack" features, which it adds in its first layers. They are stored by image and then by
    # layer, but the model takes them by layer and then by image.
    deepstack_by_layer = []
    if "deepstack" in features[0]:
        deepstack_by_image = [image["deepstack"].to(device) for image in features]
        num_layers = len(deepstack_by_image[0])
        for layer in range(num_layers):
            deepstack_by_layer.append(tuple(image[layer] for image in deepstack_by_image))
    output.deepstack_features = deepstack_by_layer
    return output
