"""Protects users' text on its way to a step, as a parameter of a pipeline.

A parameter travels in the command of several pods. Each time, Kubernetes turns `$$` into `$` and fills in `$(NAME)`,
and Argo fills in its own `{{names}}`. So a text with such characters is sent percent-encoded, behind a prefix:

    Price $$5    becomes    encoded:Price %24%245

Plans do not need this, since they travel as files.
"""

import re
from urllib.parse import unquote

from sure_pipeline.core.errors import InputError

_PREFIX = "encoded:"
_SPECIAL = re.compile(r"\$|\{\{")
_CHARACTERS_TO_ENCODE = re.compile(r"[$%{]")


def encode(text: str) -> str:
    """Returns a form of the text that arrives unchanged. That is the text itself, if nothing in it could be altered."""
    if not _SPECIAL.search(text) and not text.startswith(_PREFIX):
        return text
    return _PREFIX + _CHARACTERS_TO_ENCODE.sub(lambda match: f"%{ord(match[0]):02X}", text)


def decode(parameter: str, received: str) -> str:
    """Returns the text that was sent, and raises an error if it may have been changed on the way.

    Args:
        parameter: The parameter's name, for the error.
        received: Its value, as it arrived.
    """
    if "$" in received:  # It may have been `$$`.
        raise InputError(
            f"The parameter `{parameter}` holds a dollar sign, and Kubernetes may have changed such a text. Start the "
            "run with `sure submit`, pass the text through `sure_pipeline.api.encode_text`, or put it in params.yaml."
        )
    if received.startswith(_PREFIX):
        return unquote(received.removeprefix(_PREFIX))
    return received
