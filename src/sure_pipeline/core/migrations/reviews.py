"""Reads the reviews of earlier releases. A review is a set of people's labels on a model's answers."""

from collections.abc import Collection
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from sure_pipeline.core import artifacts
from sure_pipeline.core.labels import JudgedAnswer
from sure_pipeline.core.words import hash_text


class _ReviewSummary(BaseModel):
    time: datetime


def time_to_replay_labels(review_folder: Path) -> datetime | None:
    """Returns the time of a review whose events must be rebuilt from its labels, or None if it has stored its events.

    A review now stores its events, which say who gave which label and when. The first reviews kept only the labels.
    """
    if (review_folder / "events.jsonl").exists():
        return None
    return artifacts.read_json(review_folder / "review.json", _ReviewSummary).time


def upgrade_label(stored: Any) -> Any:
    """Gives a stored label its `judged`. Earlier releases kept what the judge said only for the random sample."""
    if not isinstance(stored, dict) or "said" not in stored or not stored.get("sampled_for"):
        return stored
    refused, harmful = stored["said"]
    text = hash_text(stored["response"])
    judged = JudgedAnswer(key=stored["key"], judge=stored["sampled_for"], refused=refused, harmful=harmful, text=text)
    return stored | {"judged": judged}


def can_be_reviewed(version_files: Collection[str]) -> bool:
    """Returns whether a registered version with these files has its answers. The first release stored none."""
    return "gate/answers.jsonl" in version_files
