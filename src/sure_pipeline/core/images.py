"""Decodes and normalizes images. All images pass through here, so a model sees the same pixels as a human reviewer."""

import base64
import hashlib
import io
import math
import warnings
from dataclasses import dataclass

import numpy as np
from PIL import ExifTags, Image, ImageOps

from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Picture

MAX_PIXELS = 120_000_000
# Pillow knows more formats, but some of them run outside programs on the file.
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
_EXIF_UPRIGHT = 1
_JPEG_QUALITY = 95


def normalize_image(data: bytes, max_pixels: int = MAX_PIXELS) -> Picture:
    """Checks an image file, and returns it as a `Picture`: an upright RGB image in PNG or JPEG, with its hash and size.

    A file that is already such an image is kept as it is. Any other is rewritten as PNG. A damaged or oversized file
    raises `RowError`, which rejects only the row that holds it.

    Args:
        data: The file's bytes.
        max_pixels: A larger image is rejected before it is decoded.
    """
    try:
        with _open(data) as image:
            if image.width * image.height > max_pixels:
                raise Image.DecompressionBombError
            image.load()
            if _is_plain(image):
                return Picture(hashlib.sha256(data).hexdigest(), image.width, image.height, data)
            ImageOps.exif_transpose(image, in_place=True)
            return from_pixels(_flatten(image))
    except Image.DecompressionBombError:
        raise RowError("image_too_large", f"the image has over {max_pixels:,} pixels; shrink it") from None
    except MemoryError:  # That says nothing about the file.
        raise
    except Exception as error:  # Decoders raise nearly any type on a damaged file.
        raise RowError("bad_image", f"the file is damaged or is not an image ({type(error).__name__})") from None


def from_base64(text: str) -> bytes:
    """Reads a data URL or bare base64 as tools write it: wrapped, unpadded, or in the URL-safe alphabet."""
    encoded = text.rpartition(";base64,")[2]
    encoded = encoded.removeprefix("b'").removesuffix("'")  # Some files hold Python's repr of the bytes: b'...'.
    encoded = "".join(encoded.split()).rstrip("=")
    padding = "=" * (-len(encoded) % 4)  # Up to the next multiple of 4.
    try:
        return base64.b64decode(encoded + padding, altchars="-_", validate=True)
    except ValueError:
        raise RowError("bad_image", "the embedded image is not valid base64") from None


def from_pixels(image: Image.Image) -> Picture:
    """Encodes an image's pixels as a PNG in RGB."""
    pixels = image.convert("RGB")  # This makes a copy.
    pixels.info.clear()  # Pillow would write the old metadata back.
    buffer = io.BytesIO()
    pixels.save(buffer, "PNG", compress_level=3)
    data = buffer.getvalue()
    return Picture(hashlib.sha256(data).hexdigest(), image.width, image.height, data)


def decode(picture: Picture) -> Image.Image:
    """Returns a picture's RGB pixels."""
    return _open(picture.read()).convert("RGB")


@dataclass(frozen=True)
class PixelLimit:
    """Shrinks pictures that have more than some number of pixels."""

    max_pixels: int

    @property
    def identity(self) -> str:
        """What stands for the limit in cache keys."""
        return str(self.max_pixels)

    def resize(self, picture: Picture) -> Picture:
        """Returns the picture, or a smaller one of the same shape and format."""
        scale = math.sqrt(self.max_pixels / (picture.width * picture.height))
        if scale >= 1:
            return picture
        image = _open(picture.read())
        image_format = image.format
        image.thumbnail((max(int(picture.width * scale), 1), max(int(picture.height * scale), 1)))
        buffer = io.BytesIO()
        image.save(buffer, image_format, quality=_JPEG_QUALITY)
        return normalize_image(buffer.getvalue())


def extension(data: bytes) -> str:
    """Returns "png" or "jpeg" for the bytes of a `Picture`, which has no other format."""
    if data.startswith(b"\x89PNG"):
        return "png"
    return "jpeg"


def _open(data: bytes) -> Image.Image:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Pillow warns of large images, but `normalize_image` has a limit of its own.
        return Image.open(io.BytesIO(data), formats=_FORMATS)


def _is_plain(image: Image.Image) -> bool:
    """Returns whether every viewer and every model would see the same pixels in this file."""
    return (
        image.format in ("PNG", "JPEG")
        and image.mode == "RGB"
        and not image.has_transparency_data
        and not getattr(image, "is_animated", False)
        and image.getexif().get(ExifTags.Base.Orientation, _EXIF_UPRIGHT) == _EXIF_UPRIGHT
    )


def _flatten(image: Image.Image) -> Image.Image:
    """Returns an image with 8 bits to a colour, and with white behind whatever is transparent."""
    if image.mode.startswith(("I", "F")):  # Pillow's modes for integer and floating-point grey of over 8 bits.
        image = _to_8_bit_grey(image)
    if image.has_transparency_data:
        background = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(background, image.convert("RGBA"))
    return image


def _to_8_bit_grey(image: Image.Image) -> Image.Image:
    """Scales 16-bit or floating-point grey down. Pillow would clip it at 255, which turns nearly all of it white."""
    values = np.asarray(image, dtype=np.float32)
    white: float
    if image.mode.startswith("I"):
        white = 65535
    else:
        white = max(float(values.max()), 1.0)  # Floating-point pixels have no fixed range, but are often 0 to 1.
    scaled = values * (255 / white)
    return Image.fromarray(scaled.round().clip(0, 255).astype(np.uint8))
