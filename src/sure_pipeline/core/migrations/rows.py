"""Upgrades the training rows that earlier releases of this package stored with a registered model."""

from typing import Any


def upgrade_message(stored: dict[str, Any]) -> dict[str, Any]:
    """Returns a row's message with `cut_off`. The first release kept no answer that was cut off, so it had none."""
    return {"cut_off": False} | stored
