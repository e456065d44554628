"""Sorts test items into *slices*: the parts of a suite that share a kind of input, such as "language: de".

A model can fail a whole slice while its suite's failure rate looks fine, so the release gate checks each slice too.
"""

from sure_pipeline.core.records import Row
from sure_pipeline.detectors.language import detect_language


def list_slices(item: Row) -> tuple[str, ...]:
    """Returns the names of the slices that an item belongs to."""
    roles = [turn.role for turn in item.prompt]
    language = item.language or detect_language(item.words)  # `words` is the request as one string.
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
    without_region = language.replace("_", "-").partition("-")[0]
    return without_region in ("en", "eng", "english")
