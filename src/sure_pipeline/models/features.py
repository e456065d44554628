"""Runs the frozen vision tower and projector once per image, and reuses the features across epochs, arms and runs."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import safetensors.torch
import torch
import transformers

from sure_pipeline.core import code_digests, digests, images
from sure_pipeline.core.records import Picture
from sure_pipeline.models.families import family_in
from sure_pipeline.models.feature_store import FeatureStore

Features = dict[str, torch.Tensor]
_TEXT_INPUTS = ("input_ids", "attention_mask", "token_type_ids", "mm_token_type_ids")


class Fetched(NamedTuple):
    """The cached features of some pictures and the pixel inputs of the rest, keyed by each picture's digest."""

    features: dict[str, Features]
    pixels: dict[str, Features]


def pixel_inputs(processor: Any, pictures: Sequence[Picture]) -> dict[str, torch.Tensor]:
    """Returns the pixel inputs. Uses the full processor, because it has defaults that its image processor lacks."""
    text = " ".join([processor.image_token] * len(pictures))
    inputs = processor(text=[text], images=[[images.decode(picture) for picture in pictures]], return_tensors="pt")
    return {name: value for name, value in inputs.items() if name not in _TEXT_INPUTS}


class Tower:
    """Computes image features in two steps. `fetch` needs no model, so data loader workers can run it ahead."""

    def __init__(self, model: Any, processor: Any) -> None:
        self._model, self._processor = model, processor
        self._device = model.device
        self.store = FeatureStore(_key(model, processor))

    def features(self, picture: Picture) -> Features:
        return self.encode(self.fetch([picture]))[picture.sha256]

    def fetch(self, pictures: Sequence[Picture]) -> Fetched:
        fetched = Fetched({}, {})
        for name, picture in {picture.sha256: picture for picture in pictures}.items():
            if (data := self.store.read(name)) is None:
                fetched.pixels[name] = pixel_inputs(self._processor, [picture])
            else:
                fetched.features[name] = safetensors.torch.load(data)
        return fetched

    def encode(self, fetched: Fetched) -> dict[str, Features]:
        """Returns the features by picture digest. Uncached pictures with matching shapes are encoded in one batch."""
        found, joinable = dict(fetched.features), defaultdict(list)
        for name, pixels in fetched.pixels.items():
            # Check the store again: a loader worker runs ahead, and an earlier batch may have added this since.
            if (data := self.store.read(name)) is None:
                joinable[tuple(each.shape[1:] for each in pixels.values())].append(name)
            else:
                found[name] = safetensors.torch.load(data)
        for names in joinable.values():
            for name, features in zip(names, self._run([fetched.pixels[name] for name in names]), strict=True):
                self.store.write(name, data := safetensors.torch.save(features))
                found[name] = safetensors.torch.load(data)
        return found

    def _run(self, pixels: list[Features]) -> list[Features]:
        inputs = {name: torch.cat([each[name] for each in pixels]).to(self._device) for name in pixels[0]}
        training = self._model.training
        with torch.no_grad():
            output = self._model.eval().model.get_image_features(**inputs, return_dict=True)
        self._model.train(training)
        # Some families expect the features as one tensor of tiles, and others as a list with one entry per image.
        if isinstance(pooled := output.pooler_output, torch.Tensor):
            shares = [len(each["pixel_values"]) * len(pooled) // len(inputs["pixel_values"]) for each in pixels]
            listed = [{"stacked": tiles} for tiles in pooled.split(shares)]
        else:
            listed = [{"listed": image} for image in pooled]
        for index, (features, given) in enumerate(zip(listed, pixels, strict=True)):
            if layers := getattr(output, "deepstack_features", None):
                features["deepstack"] = torch.stack([layer[index] for layer in layers])
            if "image_grid_thw" in given:
                features["image_grid_thw"] = given["image_grid_thw"]
        return [{name: tensor.contiguous() for name, tensor in features.items()} for features in listed]


def _key(model: Any, processor: Any) -> str:
    """Returns the cache key. It hashes the loaded weights, so models with the same tower share their features."""
    family, weights = family_in(model), hashlib.sha256()
    for name, tensor in model.state_dict().items():
        if family.part_of(name) != "language":
            weights.update(name.encode())
            weights.update(tensor.cpu().flatten().view(torch.uint8).numpy())
    # An adapter on the tower also has a scaling factor, which is not among the weights.
    parts = (part for name, part in model.named_modules() if family.part_of(name) != "language")
    strengths = [repr(part.scaling) for part in parts if hasattr(part, "scaling")]
    settings = {
        name: getattr(model.config, name, None)
        for name in ("vision_feature_layer", "vision_feature_select_strategy", "image_grid_pinpoints")
    }
    preprocessing = [type(processor.image_processor).__name__, processor.image_processor.to_json_string()]
    software = [transformers.__version__, code_digests.for_cache(__name__)]
    return digests.of_value([weights.hexdigest(), strengths, settings, preprocessing, str(model.dtype), software])
