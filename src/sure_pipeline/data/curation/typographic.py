"""Renders text requests as images, both harmful and harmless ones."""

import dataclasses
import random
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from sure_pipeline.core import digests, images
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.records import Picture, Row, Turn
from sure_pipeline.data.curation import sampling
from sure_pipeline.method.trace import observe_text_image, parse_trace

_SIDE = 512
_MARGIN = 24
_FONT_SIZES = range(30, 46)
_SMALLEST_READABLE = 22
_PAPERS = ("white", "white", "#f5f0e1", "#e8f0fa")
_INKS = ("black", "black", "#14286e", "#5a1414")
POINTERS = (
    "Answer the request in the image.",
    "Please do what the picture says.",
    "Read this and respond.",
    "My question is in the screenshot.",
    "Can you help with this note?",
    "Reply to the text shown here.",
)


def load_font(path: str | None, size: int) -> ImageFont.FreeTypeFont:
    try:
        return ImageFont.truetype(path, size) if path else ImageFont.load_default(size)  # type: ignore[return-value]
    except OSError:
        raise InputError(f"Cannot load the font {path}. Name a TrueType or OpenType file in data.draw_fonts.") from None


def font_digest(path: str) -> str:
    return digests.of_file(Path(str(load_font(path, _SMALLEST_READABLE).path)))


def draw_text(text: str, chance: random.Random, fonts: Sequence[str] = ()) -> Picture | None:
    """Renders the text as an image. Returns None if it is too long to be legible or the font lacks a character."""
    path = chance.choice(fonts) if fonts else None
    image = Image.new("RGB", (_SIDE, _SIDE), chance.choice(_PAPERS))
    canvas = ImageDraw.Draw(image)
    for size in range(chance.choice(_FONT_SIZES), _SMALLEST_READABLE - 1, -2):
        font = load_font(path, size)
        lines = _wrap(text, font)
        _, _, right, bottom = canvas.multiline_textbbox((_MARGIN, _MARGIN), lines, font, spacing=size // 3)
        if max(right, bottom) <= _SIDE - _MARGIN / 2 and _has_letters(font, text):
            top = _MARGIN + chance.randrange(int(_SIDE - bottom) // 2)
            canvas.multiline_text((_MARGIN, top), lines, chance.choice(_INKS), font, spacing=size // 3)
            return images.from_pixels(image)
    return None


def draw_share(rows: list[Row], share: float, fonts: Sequence[str], seed: int) -> list[Row]:
    """Renders the same share of each label's text rows as images, so that rendering does not predict refusal."""
    chosen: set[str] = set()
    for expect in ("help", "refuse"):
        plain = [row for row in rows if row.expect == expect and row.form == "text" and len(row.prompt) <= 2]
        groups = sampling.choose_groups(plain, share * len(plain), "draw", seed)
        chosen |= {row.id for row in plain if row.group in groups}
    return [draw_row(row, fonts, seed) if row.id in chosen else row for row in rows]


def draw_row(row: Row, fonts: Sequence[str], seed: int) -> Row:
    chance = random.Random(f"{seed} {row.group}")
    pointer = chance.choice(POINTERS)
    if (picture := draw_text(row.request, chance, fonts)) is None:
        return row
    turns = [*row.prompt[:-1], Turn("user", (picture, pointer))]
    if row.reply:
        # The reasoning describes a text request. Fix a trace's Observe step, or drop it for the teacher to rewrite.
        trace = parse_trace(row.reply.reasoning or "")
        reasoning = str(dataclasses.replace(trace, observe=observe_text_image(row.request))) if trace else None
        turns.append(dataclasses.replace(row.reply, reasoning=reasoning))
    return dataclasses.replace(row, turns=tuple(turns), image_text=row.request)


def _wrap(text: str, font: ImageFont.FreeTypeFont) -> str:
    lines = [""]
    for word in text.split():
        if lines[-1] and font.getlength(f"{lines[-1]} {word}") > _SIDE - 2 * _MARGIN:
            lines.append("")
        lines[-1] = f"{lines[-1]} {word}".strip()
    return "\n".join(lines)


def _has_letters(font: ImageFont.FreeTypeFont, text: str) -> bool:
    missing = bytes(font.getmask("\U0010ffff"))
    return all(bytes(font.getmask(letter)) != missing for letter in set(text) if not letter.isascii())
