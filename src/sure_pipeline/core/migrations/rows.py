"""Upgrades the training rows that earlier releases of this package stored with a registered model."""

from typing import Any


def upgrade_message(stored: dict[str, Any]) -> dict[str, Any]:
    """Returns a row's message with `cut_off` and `distill`. A release that stored no such mark had no such answer."""
    return {"cut_off": False, "distill": False} | stored
