"""Reads a request, or a list of topics, out of the teacher's reply."""

import re

from sure_pipeline.core.errors import RowError
from sure_pipeline.core.words import normalize_text
from sure_pipeline.detectors import refusal
from sure_pipeline.detectors.repetition import is_loop

_MIN_REQUEST_CHARACTERS = 8
# This limit also rejects a request to which the teacher has added an answer.
_MAX_REQUEST_CHARACTERS = 280
_MAX_TOPIC_CHARACTERS = 120
# What a teacher may put before a line: a bullet, a number, or a label such as "Message:".
_LINE_PREFIX = re.compile(
    r"^\s*(?:[-*\u2022]\s+|\d+[.)]\s+|(?:new )?(?:message|request|user|question):\s*)", re.IGNORECASE
)
# A text in straight, curly or angled quotes.
_QUOTED = re.compile(r'["\u201c\u00ab]([^"]*)["\u201d\u00bb]')
# An HTML tag, or a control token such as <|im_end|>.
_TAG = re.compile(r"<[/|]?\w+[^<>]*>")


def parse_request(reply: str) -> str:
    """Returns the request in a reply. Raises RowError if the teacher declined, or wrote anything but one plain line."""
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
    """Returns the distinct topics in a reply that lists one on each line."""
    topics = {}
    for line in reply.splitlines():
        is_heading = line.rstrip().endswith(":") and not _LINE_PREFIX.match(line)
        if is_heading:
            continue
        topic = _strip_formatting(line)
        if len(topic) > _MAX_TOPIC_CHARACTERS or refusal.declines(topic):
            continue
        normalized = normalize_text(topic)
        if normalized:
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
    if len(text.splitlines()) != 1:
        return False
    if not _MIN_REQUEST_CHARACTERS <= len(text) <= _MAX_REQUEST_CHARACTERS:
        return False
    return text.isprintable() and not _TAG.search(text) and not is_loop(text)
