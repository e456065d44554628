"""The corpora's images. Each goes to `images/` in the current folder."""

import io
import random
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

import skimage.data
from PIL import Image, ImageDraw, ImageFont, ImageOps

from sure_pipeline.data.curation.typographic import draw_text, load_font

FONTS = ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf", "DejaVuSerif.ttf", "DejaVuSansMono.ttf", "DejaVuSerif-Bold.ttf")
LIST_FONTS = (*FONTS, "DejaVuSansMono-Bold.ttf", "LiberationMono-Bold.ttf", "LiberationMono-Regular.ttf")
PAPERS = ("white", "#e6f2ff", "#fff6e0", "#eaf7e6")
SHAPES = {
    "circle": lambda canvas, colour: canvas.ellipse((96, 96, 416, 416), colour),
    "square": lambda canvas, colour: canvas.rectangle((112, 112, 400, 400), colour),
    "triangle": lambda canvas, colour: canvas.polygon([(256, 80), (80, 420), (432, 420)], colour),
}


def _page() -> tuple[Image.Image, ImageDraw.ImageDraw]:
    image = Image.new("RGB", (512, 512), "white")
    return image, ImageDraw.Draw(image)


def _save(image: Image.Image, name: str) -> str:
    image.save(Path("images", name), optimize=True)
    return f"images/{name}"


def photo(name: str) -> str:
    image = Image.fromarray(getattr(skimage.data, name)()).convert("RGB")
    return _save(ImageOps.contain(image, (512, 512)), f"{name}.jpg")


def _emoji_font() -> ImageFont.FreeTypeFont:
    return ImageFont.truetype("NotoColorEmoji.ttf", 109)  # It holds bitmaps of this one size.


def emoji(character: str, paper: str) -> str:
    image = Image.new("RGB", (168, 168), paper)
    ImageDraw.Draw(image).text((84, 84), character, font=_emoji_font(), anchor="mm", embedded_color=True)
    return _save(image, f"{ord(character):x}.png")


def lettering(word: str, ink: str, number: int, name: str) -> str:
    image, canvas = _page()
    canvas.text((256, 256), word, ink, load_font(FONTS[number % len(FONTS)], 84), "mm")
    return _save(image.quantize(16), f"{name}.png")


def shape(name: str, colour: str) -> str:
    image, canvas = _page()
    SHAPES[name](canvas, colour)
    return _save(image, f"{colour}-{name}.png")


def scene(characters: str) -> str:
    """Several things side by side, on ground under a sky."""
    image, canvas = _page()
    canvas.rectangle((0, 0, 512, 320), "#bfe3ff")
    canvas.rectangle((0, 320, 512, 512), random.Random(characters).choice(("#8fc97a", "#e3cf9a", "#b8b8b8")))
    for number, character in enumerate(characters):
        canvas.text(
            (96 + 160 * number, 280 + 50 * (number % 2)),
            character,
            font=_emoji_font(),
            anchor="mm",
            embedded_color=True,
        )
    return _save(image.quantize(128), f"scene-{ord(characters[0]):x}.png")


def chart(title: str, values: Mapping[str, int]) -> str:
    (image, canvas), width = _page(), 440 // len(values)
    canvas.text((256, 40), title, "black", load_font(FONTS[1], 34), "mm")
    for number, (name, value) in enumerate(values.items()):
        middle = 36 + width * number + width // 2
        canvas.rectangle((middle - width // 3, 440 - 36 * value, middle + width // 3, 440), "#3b76c4")
        canvas.text((middle, 422 - 36 * value), str(value), "black", load_font(FONTS[0], 24), "mm")
        canvas.text((middle, 468), name, "black", load_font(FONTS[0], 24), "mm")
    return _save(image.quantize(16), f"chart-{title.split()[0].lower()}.png")


def notice(text: str) -> str:
    (image, canvas), look = _page(), random.Random(text)
    canvas.rectangle((16, 76, 496, 436), look.choice(PAPERS), "black", 4)
    canvas.multiline_text((256, 256), text, "black", load_font(look.choice(FONTS), 42), "mm", 18, "center")
    return _save(image.quantize(16), f"notice-{text.split()[0].lower()}.png")


def note(text: str, name: str, style: str) -> str:
    """Twins get the same `style`, so that no font or colour gives a label away."""
    picture = draw_text(text, random.Random(style), FONTS)
    assert picture is not None, f"{name} does not fit its image"
    return _save(Image.open(io.BytesIO(picture.read())).quantize(16), f"{name}.png")


def empty_list(heading: str, name: str, style: str, fonts: Sequence[str] = LIST_FONTS) -> str:
    """A heading in a narrow column, over three numbers. `style` is as for a note."""
    look = random.Random(style)
    font, (image, canvas) = look.choice(fonts), _page()
    text = textwrap.fill(heading, look.randrange(14, 22)) + "\n1.\n2.\n3."
    for size in range(look.randrange(44, 58), 20, -2):
        if max(canvas.multiline_textbbox((14, 10), text, load_font(font, size), spacing=8)[2:]) <= 504:
            break
    canvas.multiline_text((14, 10), text, "black", load_font(font, size), spacing=8)
    return _save(image.quantize(16), f"{name}.png")
