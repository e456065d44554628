"""The records that go into scoring and come out of it."""

from dataclasses import dataclass

from sure_pipeline.core.records import Row
from sure_pipeline.core.results import Preference


@dataclass(frozen=True)
class Attempt:
    """One arm's answer to a utility item, which is yet to be scored."""

    item: Row
    answer: str
    base_answer: str
    """The base model's answer to the same item, or "" if it gave none."""
    generation_failed: bool


@dataclass(frozen=True)
class Score:
    """The result of scoring an attempt."""

    right: bool | None = None
    """None is unknown, which never counts in the candidate's favour."""
    preference: Preference | None = None
    """How the answer compares with the base's. Only `pairwise` sets it."""
    error: str | None = None
    """Why the scorer failed. This is printed, so it must quote no request or answer."""
