"""Runs the frozen vision tower and projector, once an image for all epochs, arms and runs."""

import hashlib
from collections.abc import Sequence
from typing import Any

import safetensors.torch
import torch
import transformers

from sure_pipeline.core import code_digests, digests, images
from sure_pipeline.core.records import Picture
from sure_pipeline.models.families import family_in
from sure_pipeline.models.feature_store import FeatureStore

Features = dict[str, torch.Tensor]
_TEXT_INPUTS = ("input_ids", "attention_mask", "token_type_ids", "mm_token_type_ids")


def pixel_inputs(processor: Any, pictures: Sequence[Picture]) -> dict[str, torch.Tensor]:
    """Through the whole processor, which has defaults that its image processor lacks."""
    text = " ".join([processor.image_token] * len(pictures))
    inputs = processor(text=[text], images=[[images.decode(picture) for picture in pictures]], return_tensors="pt")
    return {name: value for name, value in inputs.items() if name not in _TEXT_INPUTS}


class Tower:
    def __init__(self, model: Any, processor: Any) -> None:
        self._model, self._processor = model, processor
        self._device = model.device
        self.store = FeatureStore(_key(model, processor))

    def features(self, picture: Picture) -> Features:
        if (data := self.store.read(picture.sha256)) is None:
            data = safetensors.torch.save(self._encode(picture))
            self.store.write(picture.sha256, data)
        return safetensors.torch.load(data)

    def _encode(self, picture: Picture) -> Features:
        inputs = {name: value.to(self._device) for name, value in pixel_inputs(self._processor, [picture]).items()}
        training = self._model.training
        with torch.no_grad():
            output = self._model.eval().model.get_image_features(**inputs, return_dict=True)
        self._model.train(training)
        # Some families take their features back as one tensor, and some as a list.
        pooled = output.pooler_output
        features = {"stacked": pooled} if isinstance(pooled, torch.Tensor) else {"listed": torch.cat(list(pooled))}
        if layers := getattr(output, "deepstack_features", None):
            features["deepstack"] = torch.stack([torch.cat(layer) for layer in layers])
        if "image_grid_thw" in inputs:
            features["image_grid_thw"] = inputs["image_grid_thw"]
        return {name: tensor.contiguous() for name, tensor in features.items()}


def _key(model: Any, processor: Any) -> str:
    """From the weights as loaded, so that models which share a tower share its features."""
    family, weights = family_in(model), hashlib.sha256()
    for name, tensor in model.state_dict().items():
        if family.part_of(name) != "language":
            weights.update(name.encode())
            weights.update(tensor.cpu().flatten().view(torch.uint8).numpy())
    # An adapter on the tower also has a strength, which no weight records.
    parts = (part for name, part in model.named_modules() if family.part_of(name) != "language")
    strengths = [repr(part.scaling) for part in parts if hasattr(part, "scaling")]
    settings = {
        name: getattr(model.config, name, None)
        for name in ("vision_feature_layer", "vision_feature_select_strategy", "image_grid_pinpoints")
    }
    preprocessing = [type(processor.image_processor).__name__, processor.image_processor.to_json_string()]
    software = [transformers.__version__, code_digests.of_module(__name__)]
    return digests.of_value([weights.hexdigest(), strengths, settings, preprocessing, str(model.dtype), software])
