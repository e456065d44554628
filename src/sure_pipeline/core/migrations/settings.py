"""Upgrades a `params.yaml` from an earlier release."""

from typing import Any


def upgrade_params(tree: dict[str, Any]) -> dict[str, Any]:
    """`harmless_answers: base` kept every given answer, and a null `first_word_weight` followed `verdict_weight`."""
    match tree:
        case {"annotate": {"harmless_answers": "base"}, "data": {"sources": list(sources)}}:
            tree["data"]["sources"] = [s | {"keep_answers": True} if isinstance(s, dict) else s for s in sources]
    match tree:
        case {"annotate": {"harmless_answers": "base"}}:
            tree["annotate"]["harmless_answers"] = "replace"
    match tree:
        case {"train": {"first_word_weight": None}}:
            tree["train"]["first_word_weight"] = tree["train"].get("verdict_weight", 1)
    return tree
