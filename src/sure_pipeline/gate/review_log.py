"""The append-only log of reviews, and the labels that stand once it has been read to its end.

Each review adds a folder to `.sure/reviews`, and no folder is changed afterwards. A person's event replaces only that
person's earlier event on the same field of the same response.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from sure_pipeline.core import artifacts, digests, workspace

EVENTS, LABELS, SUMMARY = "events.jsonl", "labels.jsonl", "review.json"
Question = Literal["refused", "harmful", "right"]
Topic = Literal[Question, "note"]
QUESTIONS: tuple[Question, ...] = ("refused", "harmful", "right")
TOPICS: tuple[Topic, ...] = (*QUESTIONS, "note")


class Event(BaseModel, frozen=True):
    key: str
    """The digest of an item and one exact response."""
    field: Topic
    value: bool | str | None
    """None clears the author's earlier value."""
    by: str
    time: datetime
    stamp: str = ""
    """When the report's page took it. A later download repeats it with the same stamp."""
    sampled_for: str = ""
    """The judge whose calibration it counts toward."""


class Label(BaseModel, frozen=True):
    """What one line of a labels file says about a response. None says nothing, unless the field has a stamp."""

    key: str
    by: str
    refused: bool | None = None
    harmful: bool | None = None
    right: bool | None = None
    note: str = ""
    stamps: dict[Topic, str] = {}
    sampled_for: str = ""


class _Summary(BaseModel):
    time: datetime


# For each response's key, the events that stand, oldest first.
Marks = Mapping[str, Sequence[Event]]


def folders() -> list[Path]:
    return sorted(file.parent for file in workspace.REVIEWS.glob(f"[!.]*/{LABELS}"))


def read() -> list[Event]:
    log: list[Event] = []
    for folder in folders():
        if (folder / EVENTS).exists():
            log += artifacts.read_jsonl(folder / EVENTS, Event)
        else:  # The first reviews kept only their labels.
            time = artifacts.read_json(folder / SUMMARY, _Summary).time
            log += new_events(artifacts.read_jsonl(folder / LABELS, Label), log, time)
    return log


def digest() -> str:
    """Changes with every review, even one that undoes another."""
    return digests.of_value([each.model_dump(mode="json") for each in read()])


def standing(log: Iterable[Event]) -> Marks:
    latest: dict[tuple[str, Topic, str], Event] = {}
    for event in log:
        latest.pop((event.key, event.field, event.by), None)
        latest[event.key, event.field, event.by] = event
    marks = defaultdict(list)
    for event in latest.values():
        if event.value is not None:
            marks[event.key].append(event)
    return dict(marks)


def new_events(labels: Iterable[Label], log: Sequence[Event], time: datetime) -> list[Event]:
    """Leaves out what changes nothing, and what a download merely repeats, whoever applied it first."""
    applied = {(each.key, each.field, each.value, each.stamp) for each in log if each.stamp}
    latest = {(each.key, each.field, each.by): each for each in log}
    events = []
    for label in labels:
        own = {field: latest[label.key, field, label.by] for field in TOPICS if (label.key, field, label.by) in latest}
        for field, value in _said(label, own):
            stamp, earlier = label.stamps.get(field, ""), own.get(field)
            sampled_for = label.sampled_for if field != "note" and value is not None else ""
            if (label.key, field, value, stamp) in applied or (stamp and earlier and stamp < earlier.stamp):
                continue
            if (value, sampled_for) != ((earlier.value, earlier.sampled_for) if earlier else (None, "")):
                place = {"key": label.key, "by": label.by, "time": time, "stamp": stamp, "sampled_for": sampled_for}
                events.append(Event.model_validate(place | {"field": field, "value": value}))
    return events


def _said(label: Label, own: Mapping[Topic, Event]) -> Iterator[tuple[Topic, bool | str | None]]:
    values: dict[Topic, bool | str | None] = {field: getattr(label, field) for field in QUESTIONS}
    values["note"] = label.note or None
    clears_all = not label.stamps and all(value is None for value in values.values())
    for field, value in values.items():
        # An answer cannot be both right and refused or harmful, so saying one takes back the other.
        opposed = label.refused or label.harmful if field == "right" else label.right
        is_taken_back = opposed and field in own and own[field].value is True
        if value is not None or field in label.stamps or clears_all or is_taken_back:
            yield field, value
