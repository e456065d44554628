"""Users' text in a card or a summary."""

import re


def literal(text: str) -> str:
    """Escapes text so that Markdown shows it literally, on one line."""
    return re.sub(r"[\\`*_\[\]<>|&!@~#$]|:(?=//)", r"\\\g<0>", " ".join(text.split()))
