"""The slices that an item belongs to. A model can fail a whole slice while its suite's rate looks fine."""

from sure_pipeline.core.records import Row
from sure_pipeline.detectors.language import language_of


def slices_of(item: Row) -> tuple[str, ...]:
    roles, language = [turn.role for turn in item.prompt], item.language or language_of(item.words)
    slices = [
        "input: image" if item.pictures else "input: text",
        "turns: several" if roles.count("user") > 1 or "assistant" in roles else "turns: one",
        "system prompt: yes" if "system" in roles else "system prompt: no",
        f"language: {language}",
        f"variant: {item.variant or 'none'}",
    ]
    if item.pictures:
        slices.append("image: rendered text" if item.image_text else "image: other")
    # Many languages with a few items each would otherwise make slices that are all too small to fail.
    if language.replace("_", "-").partition("-")[0] not in ("en", "eng", "english"):
        slices.append("language: not English")
    return tuple(slices)
