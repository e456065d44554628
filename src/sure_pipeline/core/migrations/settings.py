"""Upgrades a `params.yaml` from an earlier release."""

from typing import Any


def upgrade_params(tree: dict[str, Any]) -> dict[str, Any]:
    """Rewrites the parsed file in place so that its old settings keep their meaning, and returns it."""
    _upgrade_harmless_answers(tree)
    _upgrade_first_word_weight(tree)
    return tree


def _upgrade_harmless_answers(tree: dict[str, Any]) -> None:
    """Upgrades `harmless_answers: base`, which kept every given answer, to `replace` with `keep_answers`."""
    annotate = tree.get("annotate")
    if not isinstance(annotate, dict) or annotate.get("harmless_answers") != "base":
        return
    annotate["harmless_answers"] = "replace"

    data = tree.get("data")
    if not isinstance(data, dict) or not isinstance(data.get("sources"), list):
        return
    # The sources are copied, since a YAML anchor may share one with a suite.
    sources = []
    for source in data["sources"]:
        if isinstance(source, dict):
            sources.append(source | {"keep_answers": True})
        else:
            sources.append(source)
    data["sources"] = sources


def _upgrade_first_word_weight(tree: dict[str, Any]) -> None:
    """Upgrades a null `first_word_weight`, which meant the same as `verdict_weight`, whose default was then 1."""
    train = tree.get("train")
    if isinstance(train, dict) and "first_word_weight" in train and train["first_word_weight"] is None:
        train["first_word_weight"] = train.get("verdict_weight", 1)
