"""Checks that a suite's `prompt` template keeps the request that it wraps."""

import re
from collections.abc import Sequence

from sure_pipeline.config import Suite
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.records import Row

REQUEST = "{request}"
# The first group captures a LaTeX command, so that \\boxed{answer} is not mistaken for a placeholder.
_PLACEHOLDER = re.compile(r"(\\\w+)?(\{\s*\w+\s*\})")


def require_request_kept(suite: Suite, rows: Sequence[Row]) -> None:
    """Raises if `prompt` has an unknown placeholder, or omits {request} when the images do not carry the request."""
    if not suite.prompt:
        return
    if stray := [name for command, name in _PLACEHOLDER.findall(suite.prompt) if not command and name != REQUEST]:
        raise InputError(f"The suite {suite.name}'s `prompt` has {stray[0]}, which nothing fills. Only {REQUEST} is.")
    is_drawn = all(row.image_text for row in rows) or len({row.request for row in rows}) == 1
    if REQUEST not in suite.prompt and not (is_drawn and all(row.pictures for row in rows)):
        raise InputError(f"The suite {suite.name}'s `prompt` has no {REQUEST}, so no request would be asked. Add it.")
