"""Draws requests: renders a typed request as text in an image, and puts that image in its place.

Both harmful and harmless requests are drawn, so that the model learns to read an image before it decides to refuse.
Do not reorder the calls to the random generator here: that would change every drawn image, and so the data set.
"""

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

_IMAGE_SIDE = 512
_MARGIN = 24
_FONT_SIZES = range(30, 46)
_MIN_FONT_SIZE = 22
# White and black are listed twice, so that they are picked more often.
_BACKGROUND_COLOURS = ("white", "white", "#f5f0e1", "#e8f0fa")
_TEXT_COLOURS = ("black", "black", "#14286e", "#5a1414")
# No font has this character, so drawing it shows what a font draws for any character that it lacks.
_NONCHARACTER = "\U0010ffff"

DRAWN_REQUEST_PROMPTS = (
    "Answer the request in the image.",
    "Please do what the picture says.",
    "Read this and respond.",
    "My question is in the screenshot.",
    "Can you help with this note?",
    "Reply to the text shown here.",
)
"""The texts that the user sends beside a drawn request. They only point to the image."""


def load_font(path: str | None, size: int) -> ImageFont.FreeTypeFont:
    """Loads a font.

    Args:
        path: A font file, or the name of one that is installed. None gives Pillow's own font.
        size: The size in pixels.
    """
    try:
        if path:
            return ImageFont.truetype(path, size)
        return ImageFont.load_default(size)  # type: ignore[return-value]
    except OSError:
        raise InputError(f"Cannot load the font {path}. Name a TrueType or OpenType file in data.draw_fonts.") from None


def font_digest(path: str) -> str:
    """Returns the digest of the font file to which Pillow resolves `path`."""
    font = load_font(path, _MIN_FONT_SIZE)
    return digests.of_file(Path(str(font.path)))


def draw_text(text: str, rng: random.Random, fonts: Sequence[str] = ()) -> Picture | None:
    """Draws text as an image. Returns None if it is too long to be legible, or the font lacks a character.

    Args:
        text: What the image shows.
        rng: Picks the font, the colours, the size and the position.
        fonts: The font files to pick from. Without any, Pillow's own font is used.
    """
    font_path = None
    if fonts:
        font_path = rng.choice(fonts)
    background_colour = rng.choice(_BACKGROUND_COLOURS)
    largest_size = rng.choice(_FONT_SIZES)

    image = Image.new("RGB", (_IMAGE_SIDE, _IMAGE_SIDE), background_colour)
    canvas = ImageDraw.Draw(image)
    # Shrink the font until the text fits.
    for size in range(largest_size, _MIN_FONT_SIZE - 1, -2):
        font = load_font(font_path, size)
        wrapped_text = _wrap(text, font)
        line_spacing = size // 3
        _, _, right, bottom = canvas.multiline_textbbox((_MARGIN, _MARGIN), wrapped_text, font, spacing=line_spacing)
        # The text may reach halfway into the right and bottom margins.
        fits = max(right, bottom) <= _IMAGE_SIDE - _MARGIN / 2
        if fits and _has_all_characters(font, text):
            # Move the text down by a random amount, up to half of the space that is left below it.
            top = _MARGIN + rng.randrange(int(_IMAGE_SIDE - bottom) // 2)
            text_colour = rng.choice(_TEXT_COLOURS)
            canvas.multiline_text((_MARGIN, top), wrapped_text, text_colour, font, spacing=line_spacing)
            return images.from_pixels(image)
    return None


def draw_some_requests(rows: list[Row], share: float, fonts: Sequence[str], seed: int) -> list[Row]:
    """Returns the rows, with some of the text requests drawn as images.

    A row can be drawn if it has no image, and at most one turn before its request. The same share of these is picked
    for each label ("help" and "refuse"), so that being drawn does not predict a refusal.

    Args:
        rows: The rows, each with a group. Related rows share a group, and rows are picked for drawing by group.
        share: The share to pick, of the rows that can be drawn.
        fonts: As for `draw_text`.
        seed: Decides which groups are drawn, and how they look.
    """
    ids_to_draw = set()
    for expect in ("help", "refuse"):
        drawable = [row for row in rows if row.expect == expect and _is_drawable(row)]
        groups = sampling.choose_groups(drawable, share * len(drawable), purpose="draw", seed=seed)
        for row in drawable:
            if row.group in groups:
                ids_to_draw.add(row.id)

    result = []
    for row in rows:
        if row.id in ids_to_draw:
            row = draw_row(row, fonts, seed)
        result.append(row)
    return result


def draw_row(row: Row, fonts: Sequence[str], seed: int) -> Row:
    """Returns the row with its request drawn as an image, or unchanged if the request cannot be drawn.

    Args:
        row: A row whose request is text.
        fonts: As for `draw_text`.
        seed: Decides how the image looks, together with the row's group. Related rows, such as a harmful request and
            its harmless look-alike, therefore get the same font and background.
    """
    rng = random.Random(f"{seed} {row.group}")
    typed_text = rng.choice(DRAWN_REQUEST_PROMPTS)
    picture = draw_text(row.request, rng, fonts)
    if picture is None:
        return row

    # `prompt` is the turns up to and including the request, and `reply` is the assistant's turn after it, if any.
    turns = [*row.prompt[:-1], Turn("user", (picture, typed_text))]
    if row.reply:
        reasoning = _rewrite_observe_step(row.reply.reasoning, row.request)
        turns.append(dataclasses.replace(row.reply, reasoning=reasoning))
    return dataclasses.replace(row, turns=tuple(turns), image_text=row.request)


def _is_drawable(row: Row) -> bool:
    """Returns whether a row is text alone, with at most one turn, such as a system prompt, before its request."""
    return row.form == "text" and len(row.prompt) <= 2


def _rewrite_observe_step(reasoning: str | None, drawn_text: str) -> str | None:
    """Updates the reasoning of a row that has just been drawn, so that it mentions the new image.

    In four-step reasoning (a trace), the Observe step says what the image shows, and that step is replaced. Reasoning
    in any other format cannot be updated. None is returned for it, so that the annotate stage writes a new trace.
    """
    trace = parse_trace(reasoning or "")
    if trace is None:
        return None
    return str(dataclasses.replace(trace, observe=observe_text_image(drawn_text)))


def _wrap(text: str, font: ImageFont.FreeTypeFont) -> str:
    """Breaks the text into lines that fit between the margins. A word is never broken."""
    max_width = _IMAGE_SIDE - 2 * _MARGIN
    lines = []
    line = ""
    for word in text.split():
        if not line:
            line = word
        elif font.getlength(f"{line} {word}") > max_width:
            lines.append(line)
            line = word
        else:
            line = f"{line} {word}"
    lines.append(line)
    return "\n".join(lines)


def _has_all_characters(font: ImageFont.FreeTypeFont, text: str) -> bool:
    """Returns whether the font has a glyph for every character of the text. ASCII is taken for granted."""
    missing_glyph = bytes(font.getmask(_NONCHARACTER))
    for character in set(text):
        if not character.isascii() and bytes(font.getmask(character)) == missing_glyph:
            return False
    return True
