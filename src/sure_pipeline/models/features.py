"""Computes each image's features once, and reuses them across epochs, models and runs.

The *tower* is a vision model's image encoder, and the *projector* maps the tower's output into the language model. An
image's *features* are the projector's output. They can be cached as long as the weights of both parts stay frozen.
A *family* is a model architecture, such as Qwen3-VL. Some families cut an image into *tiles*, which are encoded apart.
"""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import safetensors.torch
import torch
import transformers

from sure_pipeline.core import code_digests, digests, images
from sure_pipeline.core.records import Picture
from sure_pipeline.models import tower_attention
from sure_pipeline.models.families import get_family
from sure_pipeline.models.feature_store import FeatureStore

Features = dict[str, torch.Tensor]
"""The tensors of one image, by name. An image has either `stacked` or `listed`, and may have the other two:

- `stacked`: (tiles, tokens, hidden), for a family that takes the tiles of all images as one tensor.
- `listed`: the image's entry, for a family that takes a list with one tensor for each image.
- `deepstack`: (layers, tokens, hidden), which Qwen3-VL adds in its first layers.
- `image_grid_thw`: (1, 3), the image's size in patches, for Qwen-VL's position ids.
"""
PixelInputs = dict[str, torch.Tensor]
"""One image's inputs to the tower, by name: `pixel_values`, and whatever else the processor computes."""
_TEXT_INPUTS = ("input_ids", "attention_mask", "token_type_ids", "mm_token_type_ids")
# The settings in a model's config that change its image features.
_FEATURE_SETTINGS = ("vision_feature_layer", "vision_feature_select_strategy", "image_grid_pinpoints")


class FetchedImages(NamedTuple):
    """The cached features of some pictures and the pixel inputs of the rest, keyed by each picture's digest."""

    features: dict[str, Features]
    pixels: dict[str, PixelInputs]


def preprocess_images(processor: Any, pictures: Sequence[Picture]) -> dict[str, torch.Tensor]:
    """Returns `pixel_values`, and whatever else a model's `processor` computes from the `pictures` of one row."""
    text = " ".join([processor.image_token] * len(pictures))
    decoded_images = [images.decode(picture) for picture in pictures]
    # Call the full processor, because it has defaults that its image processor lacks.
    inputs = processor(text=[text], images=[decoded_images], return_tensors="pt")
    return {name: value for name, value in inputs.items() if name not in _TEXT_INPUTS}


class ImageFeaturizer:
    """Computes a model's image features through a cache on disk, in two steps: `fetch` and then `encode`."""

    def __init__(self, model: Any, processor: Any, *, for_generation: bool = False) -> None:
        self._model = model
        self._processor = processor
        self._device = model.device
        self._attention = tower_attention.choose_implementation(model, for_generation=for_generation)
        self.store = FeatureStore(_build_cache_key(model, processor, self._attention))

    def fetch(self, pictures: Sequence[Picture]) -> FetchedImages:
        """Reads the pictures' features from the cache, and preprocesses those that are not there.

        It does not run the model, so a data loader's workers can call it ahead of time.
        """
        distinct_pictures = {picture.sha256: picture for picture in pictures}
        fetched = FetchedImages(features={}, pixels={})
        stored = self.store.read_many(distinct_pictures)
        for (digest, picture), data in zip(distinct_pictures.items(), stored, strict=True):
            if data is None:
                fetched.pixels[digest] = preprocess_images(self._processor, [picture])
            else:
                fetched.features[digest] = safetensors.torch.load(data)
        return fetched

    def encode(self, fetched: FetchedImages) -> dict[str, Features]:
        """Computes and caches the features that `fetch` did not find. Returns all of them, by picture digest."""
        features_by_digest = dict(fetched.features)
        # Pictures whose inputs have the same shapes are encoded in one batch.
        digests_by_shapes = defaultdict(list)
        # Check the store again. A data loader's worker calls `fetch` several batches ahead, so an earlier batch may
        # have stored a picture's features since then.
        stored = self.store.read_many(fetched.pixels)
        for (digest, pixels), data in zip(fetched.pixels.items(), stored, strict=True):
            if data is None:
                shapes = tuple(tensor.shape[1:] for tensor in pixels.values())
                digests_by_shapes[shapes].append(digest)
            else:
                features_by_digest[digest] = safetensors.torch.load(data)

        for batch_digests in digests_by_shapes.values():
            batch_features = self._encode_batch([fetched.pixels[digest] for digest in batch_digests])
            for digest, features in zip(batch_digests, batch_features, strict=True):
                data = safetensors.torch.save(features)
                self.store.write(digest, data)
                # Loaded back, so that new features are on the CPU just as cached ones are.
                features_by_digest[digest] = safetensors.torch.load(data)
        return features_by_digest

    def _encode_batch(self, image_pixels: list[PixelInputs]) -> list[Features]:
        """Runs the tower and the projector once on the pixel inputs of several images, and returns each one's share."""
        inputs = {}
        for name in image_pixels[0]:
            inputs[name] = torch.cat([pixels[name] for pixels in image_pixels]).to(self._device)
        was_training = self._model.training
        self._model.eval()
        with torch.no_grad(), tower_attention.using(self._model, self._attention):
            output = self._model.model.get_image_features(**inputs, return_dict=True)
        self._model.train(was_training)

        image_features = _split_by_image(output.pooler_output, image_pixels)
        deepstack_layers = getattr(output, "deepstack_features", None)
        for index, (features, pixels) in enumerate(zip(image_features, image_pixels, strict=True)):
            if deepstack_layers:
                features["deepstack"] = torch.stack([layer[index] for layer in deepstack_layers]).contiguous()
            if "image_grid_thw" in pixels:
                features["image_grid_thw"] = pixels["image_grid_thw"].contiguous()
        return image_features


def _split_by_image(pooler_output: Any, image_pixels: list[PixelInputs]) -> list[Features]:
    """Splits the features of a batch by image.

    Despite its name, `pooler_output` is the projector's output. It is one tensor of tiles in some families, and a list
    with a tensor for each image in others.
    """
    if not isinstance(pooler_output, torch.Tensor):
        return [{"listed": image.contiguous()} for image in pooler_output]
    # Each image has the same share of the output's tiles as it had of the batch's `pixel_values`.
    input_sizes = [len(pixels["pixel_values"]) for pixels in image_pixels]
    total_input_size = sum(input_sizes)
    tile_counts = [size * len(pooler_output) // total_input_size for size in input_sizes]
    return [{"stacked": tiles.contiguous()} for tiles in pooler_output.split(tile_counts)]


def _build_cache_key(model: Any, processor: Any, attention: str | None) -> str:
    """Returns a digest of all that shapes the features.

    It hashes the loaded weights outside the language model, so models with the same tower share their features.
    """
    family = get_family(model)
    weights_hash = hashlib.sha256()
    for name, tensor in model.state_dict().items():
        if family.component_of(name) != "language":
            weights_hash.update(name.encode())
            # Viewed as bytes, since NumPy has no bf16.
            weights_hash.update(tensor.cpu().flatten().view(torch.uint8).numpy())

    # An adapter on the tower also has a scaling factor, which is not among the weights.
    scaling_factors = []
    for name, module in model.named_modules():
        if family.component_of(name) != "language" and hasattr(module, "scaling"):
            scaling_factors.append(repr(module.scaling))

    settings = {name: getattr(model.config, name, None) for name in _FEATURE_SETTINGS}
    preprocessing = [type(processor.image_processor).__name__, processor.image_processor.to_json_string()]
    software = [transformers.__version__, code_digests.of_code_and_libraries(__name__)]
    return digests.of_value(
        [weights_hash.hexdigest(), scaling_factors, settings, preprocessing, str(model.dtype), attention, software]
    )
