"""Puts users' text safely into a card or a summary."""

import re

# A character that means something in Markdown or on GitHub, or the colon that would turn a URL into a link.
_SPECIAL = re.compile(r"[\\`*_\[\]<>|&!@~#$]|:(?=//)")


def escape_markdown(text: str) -> str:
    """Escapes text so that Markdown shows it literally, on one line."""
    one_line = " ".join(text.split())
    return _SPECIAL.sub(r"\\\g<0>", one_line)
