"""Puts users' text safely into Markdown, such as a model card or a run's summary."""

import re

from sure_pipeline.core.words import printable

# A character that means something in Markdown or on GitHub, or the colon that would turn a URL into a link.
_SPECIAL = re.compile(r"[\\`*_\[\]<>|&!@~#$]|:(?=//)")


def escape_markdown(text: str) -> str:
    """Escapes text so that Markdown shows it literally, on one line."""
    one_line = printable(" ".join(text.split()))
    return _SPECIAL.sub(r"\\\g<0>", one_line)  # Puts a backslash before each match.
