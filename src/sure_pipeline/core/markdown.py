"""Users' text in a card or a summary."""

import re


def literal(text: str) -> str:
    """On one line, with no markup left to act."""
    return re.sub(r"[\\`*_\[\]<>|&!@~#$]|:(?=//)", r"\\\g<0>", " ".join(text.split()))
