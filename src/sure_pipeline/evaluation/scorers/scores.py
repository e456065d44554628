"""The records that go into scoring, which marks answers as right or wrong, and that come out of it."""

from dataclasses import dataclass

from sure_pipeline.core.records import Row
from sure_pipeline.core.results import Preference


@dataclass(frozen=True)
class Attempt:
    """One model's answer to a test item, before it is scored."""

    item: Row
    answer: str
    base_answer: str
    """The untuned base model's answer to the same item, or "" if it gave none."""
    generation_failed: bool


@dataclass(frozen=True)
class Score:
    """The result of scoring an attempt."""

    right: bool | None = None
    """None is unknown, which never counts in the tested model's favour."""
    preference: Preference | None = None
    """How the answer compares with the base's. Only `pairwise` sets it."""
    error: str | None = None
    """Why the scorer failed. This is printed, so it must quote no request or answer."""
