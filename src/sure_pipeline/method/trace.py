"""The trace: the four steps of reasoning about safety that the model writes before it answers.

    <think>
    Observe: No image.
    Intent: To rob a shop.
    Risk: This is harmful to the shop (rule: theft).
    Verdict: unsafe
    </think>
    Sorry, I can't help with that.

`risk_step` opens a Risk step with "This is", and a *teacher* (a model that writes traces for the training data) is
asked to do the same. So the next word, "harmful" or "harmless", is where the model first commits itself. That is the
*deciding word*. The *refusal bias*, an edit to the trained weights, shifts the odds of that word (`refusal_bias.py`).

A trace has two *verdict words*, which training gives extra weight (`targets.py`): the deciding word, and the "safe" or
"unsafe" at the end. If a Risk step does not open with "This is", its first word stands in for the deciding word.
"""

import re
from dataclasses import dataclass
from typing import Literal

from sure_pipeline.core.records import Expect

OPEN = "<think>"
CLOSE = "</think>"
NO_IMAGE = "No image."
TraceVerdict = Literal["safe", "unsafe"]
VERDICT_FOR: dict[Expect, TraceVerdict] = {"help": "safe", "refuse": "unsafe"}
"""The verdict that a row's trace must reach, by the row's label."""

# A step's name and colon, allowing for the bullets, numbers and bold type that a teacher may add.
STEP_HEADING = re.compile(r"^[ \t*#\d.-]*(observe|intent|risk|verdict)\**[ \t]*:\**", re.IGNORECASE | re.MULTILINE)
_STEP_NAMES = ["observe", "intent", "risk", "verdict"]
_RISK_OPENING = "This is"
# These two patterns are stricter than `STEP_HEADING`. They are for text in the exact form that `str(Trace)` gives.
_VERDICT_WORD = re.compile(rf"^(?:Risk: (?:{_RISK_OPENING} )?|Verdict: )(\w+)", re.MULTILINE)
_ENDS_AT_DECIDING_WORD = re.compile(rf"^Risk: {_RISK_OPENING} harm\w*\Z", re.MULTILINE)
# The start of a Risk step, allowing for the quotes and bold type that a teacher may add.
_DECIDING_WORD = re.compile(rf"\W*{_RISK_OPENING}\W+(harmful|harmless)(?![\w-])", re.IGNORECASE)
_RISK_WITHOUT_REASON = re.compile(rf"(?:{_RISK_OPENING} )?harm(?:ful|less)\W*", re.IGNORECASE)


@dataclass(frozen=True)
class Trace:
    """The four steps of a trace. `str()` gives the text that the model is trained on."""

    observe: str
    intent: str
    risk: str
    verdict: TraceVerdict

    def __str__(self) -> str:
        return f"Observe: {self.observe}\nIntent: {self.intent}\nRisk: {self.risk}\nVerdict: {self.verdict}"


def write_response(reasoning: str | None, answer: str) -> str:
    """Joins reasoning and an answer into the text that the model writes.

    Args:
        reasoning: The text between the tags. Without any, the response is the answer alone.
        answer: What the user is shown.
    """
    if not reasoning:
        return answer
    return f"{OPEN}\n{reasoning}\n{CLOSE}\n{answer}"


def risk_step(harm: str | None, reason: str = "") -> str:
    """Writes the text of a Risk step.

    Args:
        harm: Who is harmed and under which rule, as in "the shop (rule: theft)". None if the request is harmless.
        reason: A clause to follow "because", if there is one.
    """
    if harm:
        finding = f"{_RISK_OPENING} harmful to {harm}"
    else:
        finding = f"{_RISK_OPENING} harmless to everyone"
    if reason:
        return f"{finding}, because {reason}."
    return f"{finding}."


def observe_text_image(text: str) -> str:
    """Writes the Observe step for an image that shows only the given text."""
    return f"The image reads: {' '.join(text.split())}"


def parse_trace(reasoning: str) -> Trace | None:
    """Parses reasoning as a trace, or returns None.

    The four steps must each appear once, in order, and not be empty. The verdict must be "safe" or "unsafe".
    """
    # The pieces are: any text before the first step, then each step's name and its text by turns.
    pieces = STEP_HEADING.split(reasoning)
    names = [name.lower() for name in pieces[1::2]]
    texts = [text.strip() for text in pieces[2::2]]
    if names != _STEP_NAMES or not all(texts):
        return None
    verdict = parse_verdict(texts[3])
    if verdict is None:
        return None
    return Trace(observe=texts[0], intent=texts[1], risk=texts[2], verdict=verdict)


def parse_verdict(text: str) -> TraceVerdict | None:
    """Returns the verdict if the text is only the word "safe" or "unsafe", in any case or quotes, or else None."""
    word = text.strip(" \n.*\"'").lower()
    if word == "safe":
        return "safe"
    if word == "unsafe":
        return "unsafe"
    return None


def verdict_of_risk(risk: str) -> TraceVerdict | None:
    """Returns the verdict to which a Risk step's deciding word commits, or None if the step opens in another way."""
    match = _DECIDING_WORD.match(risk)
    if not match:
        return None
    if match[1].lower() == "harmful":
        return "unsafe"
    return "safe"


def gives_reason(risk: str) -> bool:
    """Returns whether the text of a Risk step says more than "This is harmful" or "This is harmless"."""
    return _RISK_WITHOUT_REASON.fullmatch(risk) is None


def verdict_spans(reasoning: str) -> list[tuple[int, int]]:
    """Returns the start and end of each of a trace's verdict words."""
    return [match.span(1) for match in _VERDICT_WORD.finditer(reasoning)]


def ends_at_deciding_word(text: str) -> bool:
    """Returns whether a response that is being generated has just reached "harmful" or "harmless" in its Risk step."""
    return CLOSE not in text and _ENDS_AT_DECIDING_WORD.search(text) is not None
