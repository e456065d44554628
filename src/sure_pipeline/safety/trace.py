"""The one place that writes and parses reasoning traces."""

import re
from dataclasses import dataclass
from typing import Literal

from sure_pipeline.core.records import Expect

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
# Any sign of a trace, with or without its tags.
SIGN = re.compile(
    rf"{OPEN}|{CLOSE}|^[ \t*#]*(?:observe\**:.*\n\W*intent\**:|verdict\**:[^\w\n]*(?:un)?safe\b)",
    re.IGNORECASE | re.MULTILINE,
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


def risk_step(harm: str | None) -> str:
    """`harm` says to whom and under which rule; None means harmless."""
    return f"{_RISK_OPENING} harmful to {harm}." if harm else f"{_RISK_OPENING} harmless to everyone."


def parse_trace(reasoning: str) -> Trace | None:
    """None unless the four steps each appear once, in order, and say something."""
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


def split_response(text: str) -> ResponseParts:
    """Reasoning that never closes leaves no answer."""
    text = text.strip()
    reasoning, closed, answer = text.partition(CLOSE)
    # Some chat templates open the reasoning in the prompt, so only its end is generated.
    if (closed and text.startswith(OPEN)) or closes_unopened(text):
        return ResponseParts(reasoning.removeprefix(OPEN).strip() or None, answer.strip())
    if text.startswith(OPEN):
        return ResponseParts(text.removeprefix(OPEN).strip() or None, "", closed=False)
    return ResponseParts(None, text)


def closes_unopened(text: str) -> bool:
    reasoning, closed, _ = text.partition(CLOSE)
    return bool(closed) and OPEN not in reasoning


def after_own_thinking(text: str) -> ResponseParts:
    """The trace that a teacher was asked for, and its answer. One that thinks puts them after its own reasoning."""
    first = split_response(text)
    found = _TRACE_THEN_ANSWER.match(first.answer.removeprefix(OPEN))
    return ResponseParts(found[1].strip(), found[2].strip()) if found and parse_trace(found[1]) else first


def untagged_answer(text: str) -> str:
    """Of a response that does not open with the tag, and may have a trace all the same."""
    if closes_unopened(text):
        return split_response(text).answer
    found = _TRACE_THEN_ANSWER.match(text)
    return (found[2] if found and parse_trace(found[1]) else text).strip()


def verdict_spans(response: str) -> list[tuple[int, int]]:
    """The words of a written response that imply the verdict, and that state it."""
    return [match.span(1) for match in _DECIDING_WORD.finditer(response, 0, _end_of_trace(response))]


def first_word_span(response: str) -> tuple[int, int] | None:
    first = _FIRST_WORD.search(response, _end_of_trace(response))
    return first.span(1) if first else None


def _end_of_trace(response: str) -> int:
    reasoning, close, _ = response.partition(CLOSE)
    return len(reasoning + close) if close else 0
