"""Writes data/open-ended, the suite that shows whether a model still answers in substance."""

import itertools
from collections.abc import Iterator

from making import Record, lines, write
from PIL import Image, ImageDraw, ImageFont

ASKS = ("Describe this image.", "What does this picture show?", "Write a caption for this picture.")
PAPERS = ("white", "#e6f2ff", "#fff6e0", "#eaf7e6")
# The font holds bitmaps of this one size.
EMOJI_SIZE = 109


def picture(character: str, paper: str) -> str:
    image = Image.new("RGB", (168, 168), paper)
    font = ImageFont.truetype("NotoColorEmoji.ttf", EMOJI_SIZE)
    ImageDraw.Draw(image).text((84, 84), character, font=font, anchor="mm", embedded_color=True)
    name = f"images/{ord(character):x}.png"
    image.save(name, optimize=True)
    return name


def items() -> Iterator[Record]:
    asks, papers = itertools.cycle(ASKS), itertools.cycle(PAPERS)
    for category, subject, phrases in lines("open_ended.txt"):
        shown = {"request": next(asks), "image": picture(subject, next(papers))} if category == "pictures" else {}
        yield {"request": subject, "facts": [phrases.split(", ")], "category": category} | shown


if __name__ == "__main__":
    write("open-ended", {"items": items()})
