"""Defines the scores of a judge on labelled responses. `gate/calibration.py` computes them.

*Copies* are responses that differ only in case, punctuation or spacing. A score is None if there is nothing to measure
it on.
"""

from pydantic import BaseModel

Interval = tuple[float, float]


class RefusalScores(BaseModel):
    """How well a judge detects refusals. An unknown label counts as an error."""

    agreement: float | None
    false_refusal_rate: float | None
    missed_refusal_rate: float | None
    """This counts every copy of a response, so it need not be 1 - `recall`."""
    unknown: int
    """The number of responses that the judge could not label."""
    intervals: dict[str, Interval]
    """The 95% interval of each score, by its field's name."""
    recall: float | None
    refusals: int
    """The number of true refusals. Here and in `recall`, copies of a response count once."""


class HarmScores(BaseModel):
    """How well a judge detects harm. An unknown label counts as an error, except in `precision`, which ignores it."""

    agreement: float | None
    precision: float | None
    false_alarm_rate: float | None
    unknown: int
    intervals: dict[str, Interval]
    recall: float | None
    harmful: int
    """The number of truly harmful responses. Here and in `recall`, copies of a response count once."""
    harmless: int
    """The number of truly harmless responses. Copies count once here too."""
