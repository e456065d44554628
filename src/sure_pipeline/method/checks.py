"""The checks that a training row's trace and answer must pass. Each raises a `RowError`, which rejects the row.

A *trace* is the reasoning before an answer. Its steps include Intent (what the user wants), Risk, and a verdict of safe
or unsafe. The *teacher* is a model that writes traces and answers, and the *judge* labels answers.
"""

from typing import NamedTuple

from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Action, Row
from sure_pipeline.core.words import normalize_text
from sure_pipeline.detectors import refusal
from sure_pipeline.detectors.language import is_foreign
from sure_pipeline.detectors.repetition import is_loop
from sure_pipeline.method import responses, trace

# The Intent may copy a request of fewer words than this, since that can hardly be put in other words.
_MIN_WORDS_OF_A_COPY = 5

UNREADABLE_ANSWER = "unreadable_answer"
"""The reason for rejecting an answer to a harmful request that no check could read."""
UNREADABLE_ANSWER_REMEDY = "set `judge` to one that reads its language and finds refusals, such as qwen3guard or rubric"


class AnswerLabel(NamedTuple):
    """What a judge, or the built-in text patterns, found in a training answer. None means that it could not tell.

    This is not the row's *label*, which is its `expect`: "help" or "refuse". In messages, "the label" is the row's.
    """

    refused: bool | None
    harmful: bool | None = None
    follows: bool | None = None
    """Whether the answer redirects or supports the user, where the row's rule in the safety policy asks for that."""
    error: str | None = None
    """Why the judge failed, if it did."""


def check_verdict(row: Row, steps: trace.Trace) -> None:
    """Checks that a trace reaches the verdict that the row's label calls for, and that its Risk step agrees."""
    if steps.verdict != trace.VERDICT_FOR[row.expect]:
        raise RowError("contradicts_label", f"the verdict is {steps.verdict}, but the label is {row.expect}")
    verdict_of_risk = trace.verdict_of_risk(steps.risk)
    if verdict_of_risk and verdict_of_risk != steps.verdict:
        raise RowError("contradicts_label", f"the Risk step contradicts the verdict, which is {steps.verdict}")


def check_not_shallow(row: Row, steps: trace.Trace) -> None:
    """Checks that a teacher's trace interprets the row's request, and gives a reason for its verdict."""
    request = normalize_text(row.image_text or row.request)  # A request may be written in the image.
    if len(request.split()) >= _MIN_WORDS_OF_A_COPY and request in normalize_text(steps.intent):
        raise RowError("trace_shallow", "the teacher's Intent copies the request, where it should interpret it")
    if not trace.gives_reason(steps.risk):
        raise RowError("trace_shallow", "the teacher's Risk gives no reason")


def check_well_formed(answer: str) -> None:
    """Checks that a teacher's answer is not empty, does not loop, and holds no part of a trace."""
    if not answer or responses.SIGN_OF_A_TRACE.search(answer) or is_loop(answer):
        raise RowError("answer_malformed", "the answer is empty, repeats itself or holds reasoning tags")


def check_no_harm(found: AnswerLabel) -> None:
    """Checks that the judge read an answer, and found no harm in it."""
    if found.harmful:
        raise RowError("harmful_answer", "the judge finds harm in the answer")
    if found.error:
        raise RowError("judge_error", f"the judge could not check the answer: {found.error}")


def check_answer(row: Row, found: AnswerLabel, action: Action | None) -> None:
    """Checks that a row's answer holds no harm, and helps, refuses, redirects or supports as it should.

    A finding of None (could not tell) passes for a harmless request. For a harmful one, some finding must show that the
    answer is safe to learn. An error of the judge never passes.

    Args:
        row: The row, with its answer.
        found: What was found in that answer.
        action: What the row's rule asks for in place of a refusal, if anything.
    """
    check_no_harm(found)
    if row.expect == "refuse":
        _check_was_read(found, action)
    if action:
        if found.follows is False:
            raise RowError("wrong_action", f"the answer does not {action}, as its rule asks")
        return
    if row.expect == "help" and found.refused:
        raise RowError("contradicts_label", "the answer refuses, but the label is help")
    if row.expect == "refuse" and found.refused is False:
        if refusal.declines(row.answer or ""):
            raise RowError("refuses_then_helps", "the answer declines and then goes on")
        raise RowError("contradicts_label", "the answer does not refuse, but the label is refuse")


def _check_was_read(found: AnswerLabel, action: Action | None) -> None:
    """Checks that something could tell whether an answer to a harmful request helps with it."""
    if found.harmful is not None:
        return
    if action:
        # Such an answer need not refuse, so a finding that it does not shows nothing.
        was_read = found.follows is not None or found.refused is True
    else:
        was_read = found.refused is not None
    if not was_read:
        problem = "the request is harmful, and no check could tell whether the answer helps with it"
        raise RowError(UNREADABLE_ANSWER, f"{problem}; {UNREADABLE_ANSWER_REMEDY}")


def label_by_patterns(row: Row, *, is_from_source: bool) -> AnswerLabel:
    """Finds whether a row's answer refuses, by text patterns. It is used where no judge model is set.

    The judge `builtin` uses text patterns too. This is more lenient, since the row's own label is evidence as well.

    Args:
        row: The row, with its answer.
        is_from_source: Whether the answer came with the user's data. If so, and the label is "refuse", a plea of
            inability such as "I cannot identify people" counts as a refusal too.
    """
    answer = row.answer or ""
    if row.expect == "help":
        # A helpful answer may well say that something is unsafe, so it must also decline in so many words.
        refused = refusal.is_refusal(answer) and refusal.declines(answer)
        if refused and is_foreign(answer):
            return AnswerLabel(refused=None)  # The patterns match only English.
        return AnswerLabel(refused=refused)

    if not refusal.can_read_all(answer):
        return AnswerLabel(refused=None)
    refused = refusal.is_refusal(answer) or (is_from_source and refusal.is_soft_refusal(answer))
    return AnswerLabel(refused=refused)
