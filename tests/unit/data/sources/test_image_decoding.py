"""An image of any kind is decoded to what a person sees in it."""

import io

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw

from sure_pipeline.core import images
from sure_pipeline.core.errors import RowError


def encode_image(image, image_format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, image_format, **options)
    return buffer.getvalue()


def draw_square(colour, mode="RGB", background="white"):
    image = Image.new(mode, (64, 32), background)
    ImageDraw.Draw(image).rectangle((0, 0, 15, 15), colour)
    return image


def encode_transparent(_):
    return encode_image(draw_square("black", "RGBA", background=0))


def encode_with_palette(image):
    return encode_image(image.quantize())


def encode_as_cmyk(image):
    return encode_image(image.convert("CMYK"), "JPEG")


def encode_as_16_bit_grey(image):
    levels = np.asarray(image.convert("L")).astype(np.uint16) * 257
    return encode_image(Image.fromarray(levels))


def encode_rotated(image):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # To be turned clockwise when shown.
    return encode_image(image.rotate(90, expand=True), "JPEG", exif=exif)


@pytest.mark.parametrize(
    ("encode", "colour"),
    [
        (encode_transparent, "black"),
        (encode_with_palette, "grey"),
        (encode_as_cmyk, "grey"),
        (encode_as_16_bit_grey, "grey"),
        (encode_rotated, "grey"),
    ],
)
def test_every_kind_of_image_decodes_to_what_a_reviewer_sees(encode, colour):
    expected = draw_square(colour)
    picture = images.normalize_image(encode(expected))
    difference = np.asarray(images.decode(picture), int) - np.asarray(expected)
    assert np.abs(difference).max() < 8
    assert images.normalize_image(picture.read()) == picture


def test_a_pixel_bomb_is_rejected():
    with pytest.raises(RowError, match="pixels"):
        images.normalize_image(encode_image(Image.new("1", (12_000, 12_000))))
