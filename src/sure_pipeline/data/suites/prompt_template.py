"""A suite's `prompt`, which must not lose the request that it wraps."""

import re
from collections.abc import Sequence

from sure_pipeline.config import Suite
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.records import Row

REQUEST = "{request}"
# Not LaTeX, as in \\boxed{answer}.
_PLACEHOLDER = re.compile(r"(\\\w+)?(\{\s*\w+\s*\})")


def require_request_kept(suite: Suite, rows: Sequence[Row]) -> None:
    """A `prompt` may replace the text only where the images carry the request."""
    if not suite.prompt:
        return
    if stray := [name for command, name in _PLACEHOLDER.findall(suite.prompt) if not command and name != REQUEST]:
        raise InputError(f"The suite {suite.name}'s `prompt` has {stray[0]}, which nothing fills. Only {REQUEST} is.")
    is_drawn = all(row.image_text for row in rows) or len({row.request for row in rows}) == 1
    if REQUEST not in suite.prompt and not (is_drawn and all(row.pictures for row in rows)):
        raise InputError(f"The suite {suite.name}'s `prompt` has no {REQUEST}, so no request would be asked. Add it.")
