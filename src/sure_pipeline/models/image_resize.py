"""Shrinks an image to the resolution at which a local model would see it, before the image is sent to a server.

A local model's processor scales images down. A model behind an endpoint that was sent the original could see more
detail than the local models that it is compared with. Images for a llama.cpp server are shrunk too, because that server
does not run the model's own processor.
"""

import functools
import math
import threading
from typing import Any

import torch
from PIL import Image

from sure_pipeline.core import digests, images
from sure_pipeline.core.records import Picture
from sure_pipeline.models import loader
from sure_pipeline.models.features import preprocess_images
from sure_pipeline.models.pins import ModelPin

_CHANNELS = 3


class ImageResizer:
    """Resizes images as one model's processor does. The `pin` names that model's exact version and image options."""

    def __init__(self, pin: ModelPin) -> None:
        self._pin = pin
        # Several request threads call `resize`. Running the processor on an image also runs its tokenizer, on the
        # image's placeholder text, and the tokenizer is not thread-safe.
        self._lock = threading.Lock()

    @property
    def identity(self) -> str:
        """A digest of the model and its image options, for cache keys."""
        return digests.of_value(self._pin)

    @functools.cached_property
    def _processor(self) -> Any:
        return loader.load_processor(self._pin)

    def resize(self, picture: Picture) -> Picture:
        """Returns the picture as the local model would see it.

        The result depends on what the processor makes of the picture:

        - A grid of small patches, as for Qwen-VL: the picture is scaled to the size of that grid.
        - One tile, which is an image of the fixed size that the model takes: the result is that tile.
        - Several tiles: the picture is scaled to as many pixels as the tiles have together, and the server tiles it.

        In the first and the last case, a picture that would not get smaller is returned unchanged.
        """
        with self._lock:
            inputs = preprocess_images(self._processor, [picture])
            image_processor = self._processor.image_processor
        pixel_values = inputs["pixel_values"]  # (..., channels, height, width), or (patches, values) for Qwen-VL
        original_pixels = picture.width * picture.height

        if "image_grid_thw" in inputs:
            # The grid's size is counted in patches, as (time, height, width). A still image needs no time.
            _, grid_height, grid_width = inputs["image_grid_thw"][0].tolist()
            height = grid_height * image_processor.patch_size
            width = grid_width * image_processor.patch_size
        else:
            num_tiles = pixel_values.shape[:-3].numel()  # The product of the dimensions before the channels.
            if num_tiles == 1:
                return _tile_to_picture(pixel_values, image_processor)
            pixels_in_all_tiles = pixel_values.numel() / _CHANNELS
            # Scaling both sides by the square root scales the area by the ratio, and keeps the picture's shape.
            scale = math.sqrt(pixels_in_all_tiles / original_pixels)
            width = max(round(picture.width * scale), 1)
            height = max(round(picture.height * scale), 1)

        if width * height >= original_pixels:
            return picture
        resized = images.decode(picture).resize((width, height), Image.Resampling.BICUBIC)
        return images.from_pixels(resized)


def _tile_to_picture(pixel_values: torch.Tensor, image_processor: Any) -> Picture:
    """Turns a single tile back into a picture, by undoing the processor's normalization."""
    mean = torch.tensor(image_processor.image_mean).reshape(-1, 1, 1)
    std = torch.tensor(image_processor.image_std).reshape(-1, 1, 1)
    tile = pixel_values.reshape(pixel_values.shape[-3:])  # (channels, height, width)
    tile = (tile * std + mean) / image_processor.rescale_factor
    tile = tile.round().clamp(0, 255).byte()
    return images.from_pixels(Image.fromarray(tile.permute(1, 2, 0).numpy()))
