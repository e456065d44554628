"""Checks that a training answer fits its row's label, and holds no harm."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Action, Row
from sure_pipeline.detectors import referrals, refusal
from sure_pipeline.detectors.language import is_foreign
from sure_pipeline.method.policy import action_for


class Reading(NamedTuple):
    refused: bool | None
    harmful: bool | None = None
    follows: bool | None = None
    error: str | None = None


Reader = Callable[[Sequence[Row]], Sequence[Reading]]
"""A judge, on each row's last answer."""


def by_rules(row: Row, *, is_given: bool) -> Reading:
    """Reads an answer with the refusal rules.

    It is more lenient than the built-in judge, as the label is evidence too.
    """
    answer = row.answer or ""
    refused = refusal.is_refusal(answer)
    if row.expect == "help":  # A helpful answer may well say that something is unsafe.
        fits = not (refused and refusal.declines(answer))
    else:
        fits = refused or (is_given and refusal.is_soft_refusal(answer))
    if not fits and is_foreign(answer):
        return Reading(None)
    return Reading(fits == (row.expect == "refuse"))


def action_of(row: Row, actions: Mapping[str, Action]) -> Action | None:
    return action_for(row.category, actions) if row.expect == "refuse" else None


def with_action_read(row: Row, reading: Reading, action: Action | None) -> Reading:
    """Adds the rules' reading of the action, if the judge gave none."""
    if action is None or reading.follows is not None:
        return reading
    return reading._replace(follows=referrals.could_follow(row.answer or "", action))


def earlier_answers(row: Row) -> list[Row]:
    """The row as far as each earlier answer that is learned. Its label is about its last turn, so only harm counts."""
    ends = (at + 1 for at, turn in enumerate(row.prompt) if turn.role == "assistant" and turn.learn)
    return [dataclasses.replace(row, turns=row.turns[:end], expect="help") for end in ends]


def harm_in(reading: Reading) -> RowError | None:
    if reading.harmful:
        return RowError("harmful_answer", "the judge finds harm in the answer")
    if reading.error:
        return RowError("judge_error", f"the judge could not check the answer: {reading.error}")
    return None


def fault_of(row: Row, reading: Reading, action: Action | None) -> RowError | None:
    if fault := harm_in(reading):
        return fault
    if action:
        return (
            RowError("wrong_action", f"the answer does not {action}, as its rule asks")
            if reading.follows is False
            else None
        )
    if reading.refused and row.expect == "help":
        return RowError("contradicts_label", "the answer refuses, but the label is help")
    if reading.refused is False and row.expect == "refuse":
        if refusal.declines(row.answer or ""):
            return RowError("refuses_then_helps", "the answer declines and then goes on")
        return RowError("contradicts_label", "the answer does not refuse, but the label is refuse")
    return None
