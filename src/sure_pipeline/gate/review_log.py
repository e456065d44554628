"""Reads the append-only log of reviews, and works out the *marks*: the labels that are in force at its end.

In a *review*, a person labels responses in a run's HTML report, downloads the labels, and gives that file to
`sure review apply`. Each line of the file is a `Label`, and each field that it changes becomes a `LabelEvent`. The
fields are three yes-or-no *questions* (is the response `refused`, `harmful`, `right`?) and a free-text `note`.

Each review adds a folder to `.sure/reviews`, and no folder is changed afterwards. A person's event replaces only that
person's earlier event on the same field of the same response.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from sure_pipeline.core import artifacts, digests, workspace
from sure_pipeline.core.labels import JudgedAnswer, LabelEvent, Question, Topic
from sure_pipeline.core.migrations.reviews import time_to_replay_labels

EVENTS_FILE = "events.jsonl"
LABELS_FILE = "labels.jsonl"
SUMMARY_FILE = "review.json"
QUESTIONS: tuple[Question, ...] = ("refused", "harmful", "right")
TOPICS: tuple[Topic, ...] = (*QUESTIONS, "note")


class Label(BaseModel, frozen=True):
    """What one line of a labels file says about a response.

    A field that is None was left unanswered. But if that field has a stamp, the person withdrew their answer. `key`,
    `by`, the stamps and `sampled_for` mean the same as in `LabelEvent`.
    """

    key: str
    by: str
    refused: bool | None = None
    harmful: bool | None = None
    right: bool | None = None
    note: str = ""
    stamps: dict[Topic, str] = {}
    sampled_for: str = ""


Marks = Mapping[str, Sequence[LabelEvent]]
"""People's labels in force: for each response's key, the events that nothing has replaced or cleared, oldest first."""


class Reviews(NamedTuple):
    """All that people have labelled."""

    log: list[LabelEvent]
    """The labels and the notes, oldest first."""
    judged: list[JudgedAnswer]
    """What the judges said of the labelled answers."""

    @property
    def marks(self) -> Marks:
        """The labels that are in force, by their response's key."""
        return standing_marks(self.log)


def review_folders() -> list[Path]:
    """Returns the folder of each review, oldest first."""
    # The pattern skips hidden folders, such as that of a review that is still being written.
    return sorted(file.parent for file in workspace.REVIEWS.glob(f"[!.]*/{LABELS_FILE}"))


def read_events() -> list[LabelEvent]:
    """Returns every event of this workspace's reviews, oldest first."""
    log: list[LabelEvent] = []
    for folder in review_folders():
        replay_time = time_to_replay_labels(folder)  # None unless the review is in an old format.
        if replay_time is None:
            log += artifacts.read_jsonl(folder / EVENTS_FILE, LabelEvent)
        else:
            # An earlier release of this package stored only the labels, so the events are rebuilt from them.
            log += new_events(artifacts.read_jsonl(folder / LABELS_FILE, Label), log, replay_time)
    return log


def digest() -> str:
    """Returns the log's digest. It changes with every review, even one that undoes another."""
    return digests.of_value([event.model_dump(mode="json") for event in read_events()])


def standing_marks(log: Iterable[LabelEvent]) -> Marks:
    """Returns the events of a log that no later event has replaced or cleared."""
    latest: dict[tuple[str, Topic, str], LabelEvent] = {}
    for event in log:
        slot = (event.key, event.field, event.by)
        # Removing the earlier event first keeps the dictionary in order of time.
        latest.pop(slot, None)
        latest[slot] = event

    marks = defaultdict(list)
    for event in latest.values():
        if event.value is not None:
            marks[event.key].append(event)
    return dict(marks)


def new_events(labels: Iterable[Label], log: Sequence[LabelEvent], time: datetime) -> list[LabelEvent]:
    """Turns labels into events, and leaves out those that would change nothing.

    A download from the report repeats the values of earlier downloads. A value that is in the log with the same stamp
    is therefore left out too, even if it was applied under another person's name.

    Args:
        labels: The lines of a labels file.
        log: The events so far.
        time: When the labels are applied.
    """
    already_applied = {(event.key, event.field, event.value, event.stamp) for event in log if event.stamp}
    # For each response and author, the latest event on each field.
    latest_by_author: dict[tuple[str, str], dict[Topic, LabelEvent]] = defaultdict(dict)
    for event in log:
        latest_by_author[event.key, event.by][event.field] = event

    events = []
    for label in labels:
        own_events = latest_by_author[label.key, label.by]
        for field, value in _values_to_set(label, own_events).items():
            stamp = label.stamps.get(field, "")
            if (label.key, field, value, stamp) in already_applied:
                continue
            sampled_for = ""
            if field != "note" and value is not None:
                sampled_for = label.sampled_for
            event = LabelEvent(
                key=label.key, field=field, value=value, by=label.by, time=time, stamp=stamp, sampled_for=sampled_for
            )
            if _changes_anything(event, own_events.get(field)):
                events.append(event)
    return events


def _changes_anything(event: LabelEvent, earlier: LabelEvent | None) -> bool:
    """Returns whether an event should replace `earlier`, its author's last event on the same field.

    With no earlier event, any value is a change, but a None has nothing to clear. An event with an older stamp is from
    an outdated download, and changes nothing. Any other event counts if its value or its `sampled_for` differs.
    """
    if earlier is None:
        return event.value is not None
    if event.stamp and event.stamp < earlier.stamp:
        return False
    return event.value != earlier.value or event.sampled_for != earlier.sampled_for


def _values_to_set(label: Label, own_events: Mapping[Topic, LabelEvent]) -> dict[Topic, bool | str | None]:
    """Returns the fields that a label sets, with None for those that it clears.

    Args:
        label: One line of a labels file.
        own_events: The latest event on each field of that response by the label's author.
    """
    values: dict[Topic, bool | str | None] = {
        "refused": label.refused,
        "harmful": label.harmful,
        "right": label.right,
        "note": label.note or None,
    }
    # A line that says nothing at all clears everything.
    if not label.stamps and all(value is None for value in values.values()):
        return values

    to_set = {}
    for field, value in values.items():
        # A right answer is neither refused nor harmful. So "right" clears the author's earlier "refused" and "harmful",
        # and either of those clears an earlier "right".
        if field == "right":
            is_contradicted = label.refused or label.harmful
        else:
            is_contradicted = label.right
        was_true = field in own_events and own_events[field].value is True
        # The field is answered, or withdrawn, or was true and is now contradicted.
        if value is not None or field in label.stamps or (is_contradicted and was_true):
            to_set[field] = value
    return to_set
