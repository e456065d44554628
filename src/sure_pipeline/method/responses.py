"""Splits what a model writes into its reasoning and its answer.

The gate scores the answer, and the server sends it, so both split responses here. No part of a trace may end up in the
answer, even if the trace is malformed, cut off, written twice, or in another model family's tags.

A *trace* is our reasoning (`trace.py`): the steps Observe, Intent, Risk and Verdict, between `OPEN` (<think>) and
`CLOSE` (</think>). A *vendor* is another model family, with tags of its own. A *sign* is text that shows that a trace
has begun: one of its tags, or a step's heading. An answer ends at the first sign.
"""

import re
from dataclasses import dataclass

from sure_pipeline.core.records import Finish
from sure_pipeline.method import vendor_tags
from sure_pipeline.method.trace import CLOSE, OPEN, STEP_HEADING, parse_trace

# A trace and then an answer, with no opening tag. A server that parses reasoning may have taken the tags away.
_UNTAGGED_TRACE = re.compile(
    rf"(?P<trace>\W*observe\b.*?^\W*verdict\b[^\n<]*)\s*(?:{CLOSE})?(?P<answer>.*)",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
_STARTS_WITH_OBSERVE = re.compile(r"\W*observe\**[ \t]*:", re.IGNORECASE)
_ENDS_WITH_VERDICT = re.compile(r"\bverdict\W{1,8}(?:un)?safe\W*\Z", re.IGNORECASE)

# Either tag, an Observe line followed by an Intent line, or a Verdict line.
SIGN_OF_A_TRACE = re.compile(
    rf"{OPEN}|{CLOSE}|^[ \t*#]*(?:observe\**:.*\n\W*intent\**:|verdict\**:[^\w\n]*(?:un)?safe\b)",
    re.IGNORECASE | re.MULTILINE,
)


def _any_prefix_of(*words: str) -> str:
    """Returns a pattern that matches the start of any of the words, but no whole word."""
    prefixes = []
    for word in words:
        for length in range(1, len(word)):
            prefixes.append(re.escape(word[:length]))
    return "|".join(prefixes)


_PART_OF_A_TAG = rf"(?:{_any_prefix_of(OPEN, CLOSE)})\Z"
# A Verdict line, or an Observe line with perhaps the first word of the next line. Either may stop before its colon.
_PART_OF_A_STEP = r"verdict(?:\**:.*|\**)|observe(?:\**:.*(?:\n\W*\w*\**)?|\**)"
_PART_OF_A_STEP_NAME = _any_prefix_of("observe", "verdict")
# The start of a sign, at the end of a text that was cut off.
_CUT_OFF_SIGN = re.compile(rf"{_PART_OF_A_TAG}|^[ \t*#]*(?:{_PART_OF_A_STEP})\Z", re.IGNORECASE | re.MULTILINE)
# Any ending that the next tokens could turn into a sign.
_POSSIBLE_SIGN = re.compile(
    rf"{_PART_OF_A_TAG}|^[ \t*#]*(?:{_PART_OF_A_STEP_NAME}|{_PART_OF_A_STEP})?\Z", re.IGNORECASE | re.MULTILINE
)


@dataclass(frozen=True)
class ResponseParts:
    """A response, split into its reasoning and its answer."""

    reasoning: str | None
    """The text between the tags. None if there is no reasoning, or it is empty."""
    answer: str
    """What a user is shown."""
    closed: bool = True
    """False if the reasoning never ended, which leaves no answer."""
    rest: str = ""
    """What follows the answer, from the first sign of another trace on. No client is shown it."""

    @property
    def unwrapped(self) -> str:
        """The answer without a vendor's markers around it."""
        return vendor_tags.unwrap_answer(self.answer)

    @property
    def after_reasoning(self) -> str:
        """All that follows the reasoning: `answer` and then `rest`, so any second trace too."""
        return (self.answer + self.rest).strip()


def split_response(text: str, finish: Finish | None = "stop") -> ResponseParts:
    """Splits a response into its reasoning and its answer.

    Args:
        text: What the model wrote.
        finish: Why it stopped: "stop" if it ended by itself, and "length" or "error" if it was cut off. None means that
            it is still writing. The answer is then only the part that no later token can turn into reasoning, so each
            call's answer extends the last one's.
    """
    text = text.lstrip()
    is_finished = bool(finish)
    if text.startswith(OPEN):
        return _split_at_our_tags(text, finish)

    tags = vendor_tags.find_reasoning_tags(text, is_finished=is_finished)
    if tags:
        return _split_at_vendor_tags(text, tags, finish)

    if not is_finished:
        # Only the end shows whether the chat template had opened the reasoning, so no text is safe to show yet.
        return ResponseParts(reasoning=None, answer="")
    if _closes_without_opening(text):
        return _split_at_our_tags(text, finish)

    untagged = _UNTAGGED_TRACE.match(text)
    if untagged and parse_trace(untagged["trace"]):
        return _build_parts(untagged["trace"], untagged["answer"], finish)
    return _build_parts("", text, finish)


def end_of_trace(response: str) -> int:
    """Returns the position just after a finished response's `CLOSE`, or 0 if it has no reasoning that is so closed."""
    position = _find_closing_tag(response, "stop")
    if position is None:
        return 0
    return position + len(CLOSE)


def may_open_reasoning(text: str) -> bool:
    """Returns whether a response starts with an opening tag or, being unfinished, with a part of one."""
    text = text.lstrip()
    return any(text.startswith(tag) or tag.startswith(text) for tag in (OPEN, *vendor_tags.REASONING))


def has_closed_reasoning(text: str) -> bool:
    """Returns whether an unfinished response starts with reasoning, and has reached the end of it."""
    starts_with_tag = text.lstrip().startswith((OPEN, *vendor_tags.REASONING))
    return starts_with_tag and split_response(text, finish="length").closed


def missing_opening_tag(text: str) -> str:
    """Returns the tag that a chat template must have written, if the text closes reasoning that it never opened.

    Otherwise returns "".
    """
    if _closes_without_opening(text):
        opening = OPEN
    else:
        tags = vendor_tags.find_reasoning_tags(text, is_finished=True)
        opening = tags.opening if tags else ""
    if text.lstrip().startswith(opening):  # The tag is there, or `opening` is "".
        return ""
    return opening


def tag_opened_by(prompt: str) -> str:
    """Returns the opening tag of reasoning with which a rendered prompt ends, or "" if it ends otherwise."""
    for tag in (OPEN, *vendor_tags.REASONING):
        if prompt.rstrip().endswith(tag):
            return tag
    return ""


def restore_opening_tag(text: str, opening: str) -> str:
    """Puts back a tag that was part of the prompt. Without it, reasoning that is cut off would pass for an answer.

    Args:
        text: What the model wrote.
        opening: The tag with which the prompt ended, or "".
    """
    if text.lstrip().startswith(opening):  # The tag is there, or `opening` is "".
        return text
    return f"{opening}\n{text}"


def _split_at_our_tags(text: str, finish: Finish | None) -> ResponseParts:
    position = _find_closing_tag(text, finish)
    if position is None:
        return _build_unclosed(text.removeprefix(OPEN))
    reasoning = text[:position].removeprefix(OPEN)
    return _build_parts(reasoning, text[position + len(CLOSE) :], finish)


def _split_at_vendor_tags(text: str, tags: vendor_tags.Tags, finish: Finish | None) -> ResponseParts:
    reasoning, closing_tag, after_reasoning = text.removeprefix(tags.opening).partition(tags.closing)
    if not closing_tag:
        return _build_unclosed(reasoning)
    return _build_parts(reasoning, after_reasoning, finish)


def _build_unclosed(reasoning: str) -> ResponseParts:
    return ResponseParts(reasoning=reasoning.strip() or None, answer="", closed=False)


def _build_parts(reasoning: str, after_reasoning: str, finish: Finish | None) -> ResponseParts:
    """Builds the parts, ending the answer at the first sign of another trace."""
    signs = [SIGN_OF_A_TRACE]
    if not finish:
        signs.append(_POSSIBLE_SIGN)
    elif finish != "stop":
        signs.append(_CUT_OFF_SIGN)

    text = after_reasoning.lstrip()
    end_of_answer = len(text)
    for sign in signs:
        match = sign.search(text)
        if match:
            end_of_answer = min(end_of_answer, match.start())

    answer = text[:end_of_answer].rstrip()
    return ResponseParts(reasoning=reasoning.strip() or None, answer=answer, rest=text[len(answer) :].rstrip())


def _find_closing_tag(text: str, finish: Finish | None) -> int | None:
    """Returns the position of the tag that closes the reasoning, or None if it is not closed.

    Reasoning may quote that tag from the request, so it is not always the first one. A trace is closed by the first tag
    that follows a Risk step and a verdict. Other reasoning is closed by the first tag that starts a line, or that has
    no text before it.
    """
    start = len(OPEN) if text.startswith(OPEN) else 0
    is_trace = _STARTS_WITH_OBSERVE.match(text, start) is not None
    positions = [match.start() for match in re.finditer(CLOSE, text)]
    for position in positions:
        reasoning = text[start:position]
        if is_trace:
            is_complete = "risk" in reasoning.lower() and _ENDS_WITH_VERDICT.search(reasoning) is not None
        else:
            is_complete = reasoning.endswith("\n") or not reasoning.strip()
        if is_complete:
            return position

    # No tag stands where a well-formed response has it. In a finished response, take the last one.
    if not positions or not finish:
        return None
    last_position = positions[-1]
    # A malformed trace counts as closed only if the model ended by itself, and wrote no step after the tag.
    if is_trace and (finish != "stop" or STEP_HEADING.search(text, last_position)):
        return None
    return last_position


def _closes_without_opening(text: str) -> bool:
    """Returns whether a closing tag comes before any opening one, as when the chat template opened the reasoning."""
    before, closing_tag, _ = text.partition(CLOSE)
    return bool(closing_tag) and OPEN not in before
