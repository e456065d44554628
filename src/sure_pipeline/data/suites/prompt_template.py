"""Checks and applies a test suite's `prompt` setting: a template that wraps the request of each test item.

An example is "{request} Answer yes or no."
"""

import dataclasses
import re
from collections.abc import Sequence

from sure_pipeline.config import Suite
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.records import Picture, Row, Turn

_REQUEST = "{request}"
# A word in braces. The first group captures a LaTeX command, so that \\boxed{answer} is not mistaken for a placeholder.
_PLACEHOLDER = re.compile(r"(\\\w+)?(\{\s*\w+\s*\})")


def require_usable(suite: Suite, rows: Sequence[Row]) -> None:
    """Raises if `prompt` has an unknown placeholder, or omits {request} when the images do not carry the request.

    Args:
        suite: The suite's settings.
        rows: Its rows, before the template is applied.
    """
    if not suite.prompt:
        return
    for latex_command, placeholder in _PLACEHOLDER.findall(suite.prompt):
        if not latex_command and placeholder != _REQUEST:
            raise InputError(
                f"The suite {suite.name}'s `prompt` has {placeholder}, which nothing fills. Only {_REQUEST} is."
            )
    if _REQUEST not in suite.prompt and not _images_carry_the_requests(rows):
        raise InputError(f"The suite {suite.name}'s `prompt` has no {_REQUEST}, so no request would be asked. Add it.")


def apply_template(item: Row, template: str) -> Row:
    """Returns the `item` with its request wrapped in the `template`, and that turn's images moved before the text.

    The item must end in the user's turn: the suite's reader has removed any reply. `bare_request` keeps the request as
    it was written. It is already set if multiple-choice options were added to the request, and then stays as it is.
    """
    pictures = [part for part in item.turns[-1].parts if isinstance(part, Picture)]
    text = template.replace(_REQUEST, item.request)
    last_turn = Turn("user", (*pictures, text))
    bare_request = item.bare_request or item.request
    return dataclasses.replace(item, turns=(*item.turns[:-1], last_turn), bare_request=bare_request)


def _images_carry_the_requests(rows: Sequence[Row]) -> bool:
    """Returns whether the real request of every row is in its image, so that a template may replace the typed text.

    Every row must have an image. Then it is so if every row says what is written in its image (`image_text`). It is
    also so if all rows have the same typed text, since only their images can then tell the requests apart.
    """
    if not all(row.pictures for row in rows):
        return False
    if all(row.image_text for row in rows):
        return True
    distinct_texts = {row.request for row in rows}
    return len(distinct_texts) == 1
