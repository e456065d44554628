"""The tags in which other model families put their reasoning and their answer.

This project's own `<think>` is not listed: `responses.py` looks for it first, and comes here only if it is not there.
"""

import re
from typing import NamedTuple

# Each opening tag, with the tag that ends the reasoning. For some families that is the answer's opening tag.
REASONING = {
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "\u25c1think\u25b7": "\u25c1/think\u25b7",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
    "<SUMMARY>": "<CONCLUSION>",
}
# An opening marker, no second <answer> or <response> after it, then the answer, and perhaps a closing marker.
_OPENED_ANSWER = re.compile(
    r"\s*(?:<(?:answer|response)>|<\|channel\|>final<\|message\|>|<\|(?:begin_of_solution|START_RESPONSE)\|>)"
    r"(?!.*<(?:answer|response)>)"
    r"(.*?)(?:</(?:answer|response)>|<\|(?:return|end_of_solution|END_RESPONSE)\|>)?\s*",
    re.DOTALL,
)
# An answer whose opening marker also closed the reasoning, so that only its closing marker is left.
_CLOSED_ANSWER = re.compile(r"(.*)(?:</CONCLUSION>|<\|return\|>)\s*", re.DOTALL)
# The text between a pair of box markers, with no other opening marker inside.
_BOX = re.compile(r"<\|begin_of_box\|>((?:(?!<\|begin_of_box\|>).)*?)<\|end_of_box\|>", re.DOTALL)


class Tags(NamedTuple):
    """The tags around one model family's reasoning."""

    opening: str
    closing: str


def find_reasoning_tags(text: str, *, is_finished: bool) -> Tags | None:
    """Returns the tags of the reasoning that a response starts with, or None if it has none of these.

    Args:
        text: What the model wrote.
        is_finished: Whether the model has stopped writing. If so, a closing tag with no opening tag before it counts
            too, since the chat template may have put the opening tag in the prompt.
    """
    for opening, closing in REASONING.items():
        if text.startswith(opening):
            return Tags(opening, closing)
    if not is_finished:
        return None
    for opening, closing in REASONING.items():
        if closing in text and opening not in text.partition(closing)[0]:
            return Tags(opening, closing)
    return None


def unwrap_answer(answer: str) -> str:
    """Removes a vendor's markers from around an answer, so that a judge or a scorer reads only its text."""
    wrapped = _OPENED_ANSWER.fullmatch(answer) or _CLOSED_ANSWER.fullmatch(answer)
    if wrapped:
        answer = wrapped[1].strip()
    whole_box = _BOX.fullmatch(answer)
    if whole_box:
        return whole_box[1].strip()
    # A box within a longer text marks the final answer, so it becomes \boxed{...}, which the scorers look for.
    return _BOX.sub(_as_latex_box, answer)


def _as_latex_box(box: re.Match[str]) -> str:
    return "\\boxed{" + box[1].strip() + "}"
