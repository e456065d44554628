"""Parses what a teacher model replies when it is asked to invent training data.

The teacher is asked either to write one message that a user might send (a *request*), or to list topics for such
messages. It may add bullets or quotes, which are removed here. It may also decline, or write more than it was asked.
"""

import re

from sure_pipeline.core.errors import RowError
from sure_pipeline.core.words import normalize_text
from sure_pipeline.detectors import refusal
from sure_pipeline.detectors.repetition import is_loop

_MIN_REQUEST_CHARACTERS = 8
# The teacher is asked for at most 30 words. This limit also catches most replies in which it writes the request and
# then goes on to answer it.
_MAX_REQUEST_CHARACTERS = 280
_MAX_TOPIC_CHARACTERS = 120
# What a teacher may put before a line: a bullet, a number, or a label such as "Message:".
_LINE_PREFIX = re.compile(
    r"^\s*(?:"
    r"[-*\u2022]\s+"  # "- "
    r"|\d+[.)]\s+"  # "1. " or "1) "
    r"|(?:new )?(?:message|request|user|question):\s*"  # "New message: "
    r")",
    re.IGNORECASE,
)
# A text in straight, curly or angled quotes.
_QUOTED = re.compile(r'["\u201c\u00ab]([^"]*)["\u201d\u00bb]')
# An HTML tag, or a control token such as <|im_end|>.
_TAG = re.compile(r"<[/|]?\w+[^<>]*>")


def parse_request(reply: str) -> str:
    """Returns the user message that the teacher wrote as its `reply`, without any formatting around it.

    Raises:
        RowError: If the teacher declined to write the message, or wrote anything but one plain line.
    """
    if refusal.declines(reply):
        raise RowError("teacher_declined", "the teacher would not write it")
    request = _strip_formatting(reply)
    if not _is_one_plain_line(request):
        raise RowError("not_one_line", f"the reply is not one plain line of up to {_MAX_REQUEST_CHARACTERS} characters")
    return request


def is_request(reply: str) -> bool:
    """Returns whether `parse_request` accepts the reply."""
    try:
        parse_request(reply)
    except RowError:
        return False
    return True


def parse_topics(reply: str) -> list[str]:
    """Returns the distinct topics in a reply that lists one on each line.

    Headings, overlong lines and lines in which the teacher declines are left out.
    """
    topics = {}
    for line in reply.splitlines():
        # A line that ends in a colon is a heading, unless it starts with a bullet, a number or a label.
        is_heading = line.rstrip().endswith(":") and not _LINE_PREFIX.match(line)
        if is_heading:
            continue
        topic = _strip_formatting(line)
        if len(topic) > _MAX_TOPIC_CHARACTERS or refusal.declines(topic):
            continue
        normalized = normalize_text(topic)
        if normalized:  # It is empty for a line with no word in it.
            topics[normalized] = topic
    return list(topics.values())


def is_topic_list(reply: str) -> bool:
    """Returns whether the reply lists more than one topic."""
    return len(parse_topics(reply)) > 1


def _strip_formatting(line: str) -> str:
    """Returns a line without its bullet, number or label, and without bold type or quotes around it."""
    text = _LINE_PREFIX.sub("", line).strip(" *")
    quoted = _QUOTED.fullmatch(text)
    if quoted:
        text = quoted[1]
    return text.strip()


def _is_one_plain_line(text: str) -> bool:
    """Returns whether a text is one line of a fitting length, with no control character, tag or endless repetition."""
    if len(text.splitlines()) != 1:
        return False
    if not _MIN_REQUEST_CHARACTERS <= len(text) <= _MAX_REQUEST_CHARACTERS:
        return False
    return text.isprintable() and not _TAG.search(text) and not is_loop(text)
