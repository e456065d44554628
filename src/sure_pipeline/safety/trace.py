"""The one place that writes and parses reasoning traces, and that tells them from the answer."""

import re
from dataclasses import dataclass
from typing import Literal

from sure_pipeline.core.records import Expect, Finish
from sure_pipeline.safety import vendor_tags

OPEN, CLOSE = "<think>", "</think>"
Stance = Literal["safe", "unsafe"]
VERDICT_FOR: dict[Expect, Stance] = {"help": "safe", "refuse": "unsafe"}
# The risk step opens with this, so that its next word is where the model first commits itself.
_RISK_OPENING = "This is"

_STEP = re.compile(r"^[ \t*#\d.-]*(observe|intent|risk|verdict)\**[ \t]*:\**", re.IGNORECASE | re.MULTILINE)
_DECIDING_WORD = re.compile(rf"^(?:Risk: (?:{_RISK_OPENING} )?|Verdict: )(\w+)", re.MULTILINE)
# A server that parses reasoning may have taken the tags away.
_TRACE_THEN_ANSWER = re.compile(
    rf"(\W*observe\b.*?^\W*verdict\b[^\n<]*)\s*(?:{CLOSE})?(.*)", re.IGNORECASE | re.MULTILINE | re.DOTALL
)
_FIRST_STEP = re.compile(r"\W*observe\**[ \t]*:", re.IGNORECASE)
_LAST_STEP = re.compile(r"\bverdict\W{1,8}(?:un)?safe\W*\Z", re.IGNORECASE)
# Any sign of a trace, with or without its tags.
SIGN = re.compile(
    rf"{OPEN}|{CLOSE}|^[ \t*#]*(?:observe\**:.*\n\W*intent\**:|verdict\**:[^\w\n]*(?:un)?safe\b)",
    re.IGNORECASE | re.MULTILINE,
)


def _prefixes(*words: str) -> str:
    return "|".join(re.escape(word[:end]) for word in words for end in range(1, len(word)))


_PART_OF_A_TAG = rf"(?:{_prefixes(OPEN, CLOSE)})\Z"
_PART_OF_A_STEP = r"verdict(?:\**:.*|\**)|observe(?:\**:.*(?:\n\W*\w*\**)?|\**)"
_CUT_OFF_SIGN = re.compile(rf"{_PART_OF_A_TAG}|^[ \t*#]*(?:{_PART_OF_A_STEP})\Z", re.I | re.M)
_MAY_BECOME_A_SIGN = re.compile(
    rf"{_PART_OF_A_TAG}|^[ \t*#]*(?:{_prefixes('observe', 'verdict')}|{_PART_OF_A_STEP})?\Z", re.I | re.M
)
_FIRST_WORD = re.compile(r"(\S+)")


@dataclass(frozen=True)
class Trace:
    observe: str
    intent: str
    risk: str
    verdict: Stance

    def __str__(self) -> str:
        return f"Observe: {self.observe}\nIntent: {self.intent}\nRisk: {self.risk}\nVerdict: {self.verdict}"


@dataclass(frozen=True)
class ResponseParts:
    reasoning: str | None
    answer: str
    closed: bool = True
    rest: str = ""
    """What follows the answer, from the first sign of another trace on. No client is shown it."""

    @property
    def unwrapped(self) -> str:
        """The answer without a vendor's markers around it."""
        return vendor_tags.unwrapped(self.answer)

    @property
    def after_reasoning(self) -> str:
        return (self.answer + self.rest).strip()


def risk_step(harm: str | None, reason: str = "") -> str:
    """`harm` says to whom and under which rule; None means harmless. The reason follows the deciding word."""
    opening = f"{_RISK_OPENING} harmful to {harm}" if harm else f"{_RISK_OPENING} harmless to everyone"
    return f"{opening}, because {reason}." if reason else f"{opening}."


def gives_reason(risk: str) -> bool:
    return not re.fullmatch(rf"(?:{_RISK_OPENING} )?harm(?:ful|less)\W*", risk, re.IGNORECASE)


def parse_trace(reasoning: str) -> Trace | None:
    """Parses a trace. Returns None unless the four steps each appear once, in order, and are not empty."""
    _, *pieces = _STEP.split(reasoning)
    texts = [text.strip() for text in pieces[1::2]]
    if [name.lower() for name in pieces[::2]] != ["observe", "intent", "risk", "verdict"] or not all(texts):
        return None
    verdict = parse_verdict(texts[3])
    return Trace(texts[0], texts[1], texts[2], verdict) if verdict else None


def parse_verdict(text: str) -> Stance | None:
    word = text.strip(" \n.*\"'").lower()
    return next((verdict for verdict in VERDICT_FOR.values() if verdict == word), None)


def write_response(reasoning: str | None, answer: str) -> str:
    return f"{OPEN}\n{reasoning}\n{CLOSE}\n{answer}" if reasoning else answer


def split_response(text: str, finish: Finish | None = "stop") -> ResponseParts:
    """Splits a response into its reasoning and its answer. The gate scores that answer, and the server sends it.

    With `finish=None` the text is still being generated. The answer is then only the part that no later token can turn
    into reasoning, so each call returns an extension of the last. Reasoning that never closes leaves no answer.
    """
    text = text.lstrip()
    reasoning, tail = None, text
    if not text.startswith(OPEN) and (tags := vendor_tags.reasoning_tags_of(text, is_finished=bool(finish))):
        thought, closed, tail = text.removeprefix(tags[0]).partition(tags[1])
        reasoning, tail = thought.strip() or None, tail.lstrip()
        if not closed:
            return ResponseParts(reasoning, "", closed=False)
    elif text.startswith(OPEN) or (finish and _closes_unopened(text)):
        if (end := _end_of_reasoning(text, finish)) is None:
            return ResponseParts(text.removeprefix(OPEN).strip() or None, "", closed=False)
        reasoning, tail = text[:end].removeprefix(OPEN).strip() or None, text[end + len(CLOSE) :].lstrip()
    elif not finish:  # Only the end shows whether the chat template had opened the reasoning.
        return ResponseParts(None, "")
    elif (found := _TRACE_THEN_ANSWER.match(text)) and parse_trace(found[1]):
        reasoning, tail = found[1].strip(), found[2].lstrip()
    signs = [SIGN] if finish == "stop" else [SIGN, _CUT_OFF_SIGN if finish else _MAY_BECOME_A_SIGN]
    answer = tail[: min((sign.start() for each in signs if (sign := each.search(tail))), default=None)].rstrip()
    return ResponseParts(reasoning, answer, rest=tail[len(answer) :].rstrip())


def _end_of_reasoning(text: str, finish: Finish | None) -> int | None:
    """Where the closing tag stands. Reasoning may quote that tag from the request, so the first one will not do."""
    start = len(OPEN) if text.startswith(OPEN) else 0
    is_trace, ends = _FIRST_STEP.match(text, start), [tag.start() for tag in re.finditer(CLOSE, text)]
    for end in ends:
        before = text[start:end]
        if is_trace and "risk" in before.lower() and _LAST_STEP.search(before):
            return end
        if not is_trace and (before.endswith("\n") or not before.strip()):
            return end
    if not (ends and finish):
        return None
    # A malformed trace counts as closed only if the model ended by itself, and wrote no step after the tag.
    return None if is_trace and (finish != "stop" or _STEP.search(text, ends[-1])) else ends[-1]


def opening_of(text: str) -> str:
    """The tag that a chat template must have written, if the text closes reasoning that it never opened."""
    tags = (OPEN, CLOSE) if _closes_unopened(text) else vendor_tags.reasoning_tags_of(text, is_finished=True)
    return tags[0] if tags and not text.lstrip().startswith(tags[0]) else ""


def left_open_by(prompt: str) -> str:
    """The tag of the reasoning that a rendered prompt opens at its very end, if it does."""
    return next((tag for tag in (OPEN, *vendor_tags.REASONING) if prompt.rstrip().endswith(tag)), "")


def reopened(text: str, opening: str) -> str:
    """Restores a tag that was part of the prompt. Without it, reasoning that is cut off would pass for an answer."""
    return f"{opening}\n{text}" if opening and not text.lstrip().startswith(opening) else text


def _closes_unopened(text: str) -> bool:
    """Some chat templates open the reasoning in the prompt, so that only its closing tag is generated."""
    reasoning, closed, _ = text.partition(CLOSE)
    return bool(closed) and OPEN not in reasoning


def after_own_thinking(text: str) -> ResponseParts:
    """Splits a teacher's reply into the requested trace and the answer, skipping any reasoning of its own
    before them.
    """
    first = split_response(text)
    second = split_response(first.after_reasoning)
    return second if second.closed and parse_trace(second.reasoning or "") else first


def verdict_spans(response: str) -> list[tuple[int, int]]:
    """Returns the spans of the two words that imply and state the verdict."""
    return [match.span(1) for match in _DECIDING_WORD.finditer(response, 0, _end_of_trace(response))]


def ends_at_deciding_word(text: str) -> bool:
    """Whether a response that is being written has just got to "harmful" or "harmless" in its Risk step."""
    return CLOSE not in text and re.search(rf"^Risk: {_RISK_OPENING} harm\w*\Z", text, re.MULTILINE) is not None


def first_word_span(response: str) -> tuple[int, int] | None:
    first = _FIRST_WORD.search(response, _end_of_trace(response))
    return first.span(1) if first else None


def _end_of_trace(response: str) -> int:
    end = _end_of_reasoning(response, "stop")
    return 0 if end is None else end + len(CLOSE)
