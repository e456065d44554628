"""Sorts test items into *slices*: the parts of a suite that share a kind of input, such as "language: de".

A model can fail a whole slice while its suite's failure rate looks fine, so the release gate checks each slice too.
"""

from sure_pipeline.core.records import Row
from sure_pipeline.detectors.language import detect_language


def list_slices(item: Row) -> tuple[str, ...]:
    """Returns the names of the slices that an item belongs to. They overlap, so every item is in several."""
    roles = [turn.role for turn in item.prompt]
    # `item.language` is "" unless the suite's file gives one. `words` is one string: any image's text, and the request.
    language = item.language or detect_language(item.words)
    slices = []

    if item.pictures:
        slices.append("input: image")
    else:
        slices.append("input: text")

    if roles.count("user") > 1 or "assistant" in roles:
        slices.append("turns: several")
    else:
        slices.append("turns: one")

    if "system" in roles:
        slices.append("system prompt: yes")
    else:
        slices.append("system prompt: no")

    slices.append(f"language: {language}")
    # A variant is a way of making one item from another, such as "rotated".
    slices.append(f"variant: {item.variant or 'none'}")

    # `image_text` is the text that is known to be written in the images. An item with no image is in neither slice.
    if item.pictures and item.image_text:
        slices.append("image: rendered text")
    elif item.pictures:
        slices.append("image: other")

    # A suite may have many languages with a few items each. Each language's slice is then too small to show that it
    # is over its limit, so this slice pools them.
    if not _is_english(language):
        slices.append("language: not English")
    return tuple(slices)


def _is_english(language: str) -> bool:
    # A suite's file may spell the language in its own way, such as "en-gb" or "en_us".
    without_region = language.replace("_", "-").partition("-")[0]
    return without_region in ("en", "eng", "english")
