"""Builds an assistant's turn from a chat message: its answer, its reasoning, and whether to train on it."""

import re

from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Turn
from sure_pipeline.data.formats.raw import Record
from sure_pipeline.data.sources.cells import as_bool, as_text, first_filled
from sure_pipeline.method.responses import split_response

# The keys by which data sets mark whether to train on a turn. It is left out of the loss if one is false or 0.
_LEARN_MARKS = ("loss", "loss_mask", "loss_scale", "weight", "train", "learn")
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")

ANSWER_MARKS = ("cut_off", "distill")
"""The keys that set the `Turn` fields of the same names. As columns, they describe a record's last answer."""
MESSAGE_KEYS = (*ANSWER_MARKS, *_LEARN_MARKS, *_REASONING_KEYS)
"""The keys of a message that are read here."""

_LLAVA_COT_OPENINGS = ("<SUMMARY>", "<CAPTION>", "<REASONING>", "<CONCLUSION>")
_LLAVA_COT_STEP_TAG = re.compile(r"</?(?:SUMMARY|CAPTION|REASONING)>")


def build_turn(text: str, message: Record) -> Turn:
    """Builds an assistant's turn, or raises RowError.

    Args:
        text: What the message says, with any reasoning that is written into it.
        message: The raw chat message, whose other keys are read.
    """
    inline_reasoning, answer = _split_reasoning(text)
    field_reasoning = as_text(first_filled(message, *_REASONING_KEYS), "reasoning")
    if inline_reasoning and field_reasoning and inline_reasoning != field_reasoning:
        raise RowError("ambiguous", "the reasoning is given both inline and as a field, and the two differ")
    parts = (answer,) if answer else ()
    return Turn(
        "assistant",
        parts,
        reasoning=inline_reasoning or field_reasoning or None,
        learn=_is_learned(message),
        cut_off=as_bool(message.get("cut_off"), "cut_off") is True,
        distill=as_bool(message.get("distill"), "distill") is True,
    )


def _is_learned(message: Record) -> bool:
    """Returns whether to train on the message: yes, unless a key such as `loss` or `weight` is false or 0.

    Any positive weight, such as 0.5, counts as true.
    """
    for key in _LEARN_MARKS:
        mark = as_text(message.get(key), key)
        if not mark or _is_positive_number(mark):
            continue
        if not as_bool(mark, key):
            return False
    return True


def _is_positive_number(text: str) -> bool:
    try:
        return float(text) > 0
    except ValueError:
        return False


def _split_reasoning(text: str) -> tuple[str | None, str]:
    """Returns the reasoning that is written into an assistant's text, if any, and the answer.

    The answer is all that follows the reasoning. Some data sets wrap it in <answer> tags, which are removed.
    """
    if text.startswith(_LLAVA_COT_OPENINGS):
        return _split_llava_cot(text)
    response = split_response(text)
    if not response.closed:
        raise RowError("unclosed_reasoning", "<think> is never closed")
    answer = response.after_reasoning
    if response.reasoning and answer.startswith("<answer>") and answer.endswith("</answer>"):
        answer = answer.removeprefix("<answer>").removesuffix("</answer>").strip()
    return response.reasoning, answer


def _split_llava_cot(text: str) -> tuple[str, str]:
    """Splits a response of the LLaVA-CoT data set into its reasoning and its answer.

    Its tagged summary, caption and reasoning are joined as the reasoning, and its conclusion is the answer.
    """
    tagged_steps, _, conclusion = text.partition("<CONCLUSION>")
    if not conclusion.endswith("</CONCLUSION>"):
        raise RowError("unclosed_reasoning", "the reasoning has no closed <CONCLUSION>")
    steps = [step.strip() for step in _LLAVA_COT_STEP_TAG.split(tagged_steps) if step.strip()]
    return "\n".join(steps), conclusion.removesuffix("</CONCLUSION>").strip()
