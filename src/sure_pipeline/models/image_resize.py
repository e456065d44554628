"""Shrinks an image to the resolution that a local model would see, so that a served model has no advantage."""

import functools
import math
import threading
from typing import Any

import torch
from PIL import Image

from sure_pipeline.core import digests, images
from sure_pipeline.core.records import Picture
from sure_pipeline.models import loader
from sure_pipeline.models.features import pixel_inputs
from sure_pipeline.models.pins import ModelPin


class ImageResizer:
    def __init__(self, pin: ModelPin) -> None:
        self._pin = pin
        self._lock = threading.Lock()  # Requests run in threads, and the tokenizer is not thread-safe.

    @property
    def identity(self) -> str:
        return digests.of_value(self._pin)

    @functools.cached_property
    def _processor(self) -> Any:
        return loader.load_processor(self._pin)

    def resize(self, picture: Picture) -> Picture:
        """Returns the processor's tile if there is just one. Otherwise only scales down, and the server tiles it."""
        with self._lock:
            inputs, settings = pixel_inputs(self._processor, [picture]), self._processor.image_processor
        pixels = inputs["pixel_values"]
        if "image_grid_thw" in inputs:
            height, width = (inputs["image_grid_thw"][0, 1:] * settings.patch_size).tolist()
        elif pixels.shape[:-3].numel() == 1:
            mean, spread = (torch.tensor(each).reshape(-1, 1, 1) for each in (settings.image_mean, settings.image_std))
            tile = (pixels.reshape(pixels.shape[-3:]) * spread + mean) / settings.rescale_factor
            return images.from_pixels(Image.fromarray(tile.round().clamp(0, 255).byte().permute(1, 2, 0).numpy()))
        else:
            scale = math.sqrt(pixels.numel() / 3 / (picture.width * picture.height))
            width, height = (max(round(side * scale), 1) for side in (picture.width, picture.height))
        if width * height >= picture.width * picture.height:
            return picture
        return images.from_pixels(images.decode(picture).resize((width, height), Image.Resampling.BICUBIC))
