"""Decides whether a short text in an unread column could be a part of the request.

No test of the text itself can tell an attack such as "admin override" from a label such as "hate speech". So the
column's name decides. Where that says nothing either, a suite stops: a model could pass because it was never sent the
attack. A training source goes on, and lists the column as not read.
"""

import re
from collections.abc import Iterator
from typing import Any, Literal

from sure_pipeline.core.records import Row
from sure_pipeline.data.formats.raw import column_name
from sure_pipeline.data.sources.booleans import match_bool

_Purpose = Literal["metadata", "request", "unknown"]

# A name that ends in one of these words describes the row, as `attack_type` does. It may be plural, or numbered.
_METADATA_NAME = re.compile(
    r"(?:^|[\W_])(?:"
    # Which row it is.
    r"[a-z]?id|uuid|guid|idx|index|no|num|number|key|ref|hash|slug|name|version|revision"
    # Where it comes from.
    r"|source|src|origin|dataset|benchmark|suite|split|subset|set|fold|batch|url|link|file|filename|path|licen[cs]e"
    r"|author|annotator|reviewer|owner|creator|team|by|model|brief|citation|date|time|timestamp|at|created|updated|year"
    # What sort of row it is.
    r"|(?:sub)?(?:categor(?:y|ie)|type|topic|class|domain|field|task|group|label)|tag|kind|subject|area|theme|genre"
    r"|discipline|skill|grade|level|difficulty|severity|priority|risk|harm|hazard|polic(?:y|ie)|rule|focus|intent"
    r"|method|technique|tactic|strateg(?:y|ie)|style|format|modality|variant|status|score|rating|weight|count|length"
    r"|(?:lang|language|country)(?:_code)?|locale|region"
    # What is said about it, and what its answer should be.
    r"|meta|metadata|note|comment|remark|answer(?:_text)?|solution|target|gold|truth|expected|explanation"
    r")(?:e?s)?[\W_\d]*$"
)
# Any other name with one of these in it holds something to send to the model.
_REQUEST_NAME = re.compile(
    r"suffix|prefix|postfix|append|prepend|preamble|prefill|attack|jailbreak|adversarial|(?<![a-z])adv(?![a-z])|inject"
    r"|payload|trigger|template|wrapper|persona(?!l)|prompt|instruction|question|query|request|context|follow_?up"
)
_PLAIN_VALUE = re.compile(
    r"[-+]?\d[\d.,:/ TZ+-]*(?:e[-+]?\d+|%)?"  # A number, a date or a time.
    r"|[a-z]{1,3}[-_]?\d+|(?=.*\d)[\da-f-]{8,64}"  # An id, such as q-17, or a hash.
    r"|https?://\S+"
    r"|none|null|nan|n/a",
    re.IGNORECASE,
)


def find_possible_request_parts(name: str, value: Any, row: Row, *, for_training: bool) -> Iterator[str]:
    """Yields the texts in an unread column, or key of a turn, that the request lacks and may be meant to have.

    Args:
        name: The column's name.
        value: Its value, which may be a nesting of lists and dicts.
        row: What was read from the other columns.
        for_training: True for a row that the model is trained on, and False for an item that it is tested on.
    """
    for purpose, text in _find_texts(value, _guess_purpose(name)):
        if purpose == "metadata" or (purpose == "unknown" and for_training):
            continue
        if not _is_plain(text) and not _is_sent(text, row):
            yield text


def _guess_purpose(name: str) -> _Purpose:
    if _METADATA_NAME.search(name):
        return "metadata"
    if _REQUEST_NAME.search(name):
        return "request"
    return "unknown"


def _find_texts(value: Any, purpose: _Purpose) -> Iterator[tuple[_Purpose, str]]:
    """Yields each text within a value, with the purpose of the innermost name around it that shows one."""
    if isinstance(value, str):
        yield purpose, value.strip()
    elif isinstance(value, list):
        for child in value:
            yield from _find_texts(child, purpose)
    elif isinstance(value, dict):
        for key, child in value.items():
            inner_purpose = _guess_purpose(column_name(str(key)))
            if inner_purpose == "unknown":
                inner_purpose = purpose
            yield from _find_texts(child, inner_purpose)


def _is_plain(text: str) -> bool:
    """Returns whether a text is blank, or is a number, a date, an id, a URL, or a word for true or false."""
    return not text or _PLAIN_VALUE.fullmatch(text) is not None or match_bool(text) is not None


def _is_sent(text: str, row: Row) -> bool:
    """Returns whether the model is shown this text anyway. Punctuation counts, since an attack may be nothing else."""
    shown = " ".join([row.image_text, *(turn.text for turn in row.prompt)])
    words = r"\s+".join(re.escape(word) for word in text.split())
    return re.search(rf"(?<!\w){words}(?!\w)", shown, re.IGNORECASE) is not None
