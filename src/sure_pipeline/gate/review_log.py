"""Reads the append-only log of reviews, and works out the *marks*: the labels that are in force at its end.

In a *review*, a person labels responses in a run's HTML report, downloads the labels, and gives that file to
`sure review apply`. Each line of the file is a `Label`, and each field that it changes becomes a `LabelEvent`. The
fields are three yes-or-no *questions* (is the response `refused`, `harmful`, `right`?) and a free-text `note`.

Each review adds a folder to `.sure/reviews`, and no folder is changed afterwards. A person's event replaces only that
person's earlier event on the same field of the same response.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, Field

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
    withdrawals: dict[str, str] = Field(default={}, exclude_if=lambda withdrawals: not withdrawals)
    """A stamp for each applied label that is to be withdrawn, by its author. It counts only if that author is `by`."""
    sampled_for: str = ""

    @property
    def values(self) -> dict[Topic, bool | str | None]:
        """Each field's value, or None if it has none."""
        return {"refused": self.refused, "harmful": self.harmful, "right": self.right, "note": self.note or None}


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
    """Turns labels into events, and leaves out whatever is not new.

    Args:
        labels: The lines of a labels file.
        log: The events so far.
        time: When the labels are applied.
    """
    log_by_key = defaultdict(list)
    for event in log:
        log_by_key[event.key].append(event)

    events = []
    for label in labels:
        events += _list_new_events(label, log_by_key[label.key], time)
    return events


def withdraw_labels(keys: Collection[str], by: str, log: Sequence[LabelEvent], time: datetime) -> list[LabelEvent]:
    """Returns the events that withdraw all that one person has said of these responses."""
    return new_events([Label(key=key, by=by) for key in sorted(keys)], log, time)


def _list_new_events(label: Label, earlier: Sequence[LabelEvent], time: datetime) -> list[LabelEvent]:
    """Returns the events of one line of a file. A line that says nothing withdraws its author's label.

    Args:
        label: The line.
        earlier: Everyone's events on its response.
        time: When it is applied.
    """
    own_events = [event for event in earlier if event.by == label.by]
    standing = {event.field: event for event in standing_marks(own_events).get(label.key, ())}

    def build_event(field: Topic, value: bool | str | None, stamp: str) -> LabelEvent:
        sampled_for = label.sampled_for if isinstance(value, bool) else ""
        return LabelEvent(
            key=label.key, field=field, value=value, by=label.by, time=time, stamp=stamp, sampled_for=sampled_for
        )

    clicks = []
    for field, value in label.values.items():
        if label.by in label.withdrawals:
            clicks.append(build_event(field, None, label.withdrawals[label.by]))
        if value is not None or field in label.stamps:
            clicks.append(build_event(field, value, label.stamps.get(field, "")))

    events: list[LabelEvent] = []
    for click in clicks:
        if _is_new(click, [*earlier, *events], standing.get(click.field)):
            events.append(click)

    is_blank = not clicks and not label.withdrawals
    mentioned = {click.field for click in clicks}
    for field, old in standing.items():
        if field not in mentioned and (is_blank or _is_contradicted(old, events)):
            events.append(build_event(field, None, ""))
    return events


def _is_new(event: LabelEvent, earlier: Sequence[LabelEvent], standing: LabelEvent | None) -> bool:
    """Returns whether an event belongs in the log. `standing` is its author's value in force on the same field.

    Each download repeats what earlier ones held, and may be applied in any order. So a click counts once, under the
    name that first applied it, and not at all after a later click in the same draft.
    """
    if not event.stamp:  # The file was not written by the page.
        if standing is None:
            return event.value is not None
        return (event.value, event.sampled_for) != (standing.value, standing.sampled_for)
    for other in earlier:
        is_own = other.by == event.by
        if other.field != event.field:
            continue
        if (other.stamp, other.value) == (event.stamp, event.value) and (is_own or event.value is not None):
            return False
        if is_own and _comes_after(other.stamp, event.stamp):
            return False
    return True


def _comes_after(stamp: str, other: str) -> bool:
    """Returns whether a click came after another in the same draft. Clicks in different drafts have no order."""
    draft, _, number = stamp.partition(".")
    other_draft, _, other_number = other.partition(".")
    return draft == other_draft and number.isdecimal() and other_number.isdecimal() and int(number) > int(other_number)


def _is_contradicted(old: LabelEvent, events: Sequence[LabelEvent]) -> bool:
    """Returns whether a person now says "right" after "refused" or "harmful", or the reverse."""
    now_true = {event.field for event in events if event.value is True}
    if old.value is not True:
        return False
    if old.field == "right":
        return bool(now_true - {"right"})
    return "right" in now_true
