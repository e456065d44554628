"""Joins the reviews in this workspace with those in the model registry, which every workspace shares.

A *review* is a person's labels on a model's answers. The registry has every label, and what the judge said of the same
answers, but no text. Only the workspace in which a review was applied has its notes, and the texts that it labelled.
"""

from collections.abc import Sequence

from sure_pipeline.core import artifacts
from sure_pipeline.core.events import Event, Reviewed
from sure_pipeline.core.labels import LabelEvent
from sure_pipeline.gate import review_log
from sure_pipeline.gate.review_log import Reviews
from sure_pipeline.registry.store import Registry
from sure_pipeline.report.label_files import ReviewLabel


def load_reviews(events: Sequence[Event]) -> Reviews:
    """Returns the reviews in a registry's events, with this workspace's notes and any labels that it has not shared."""
    shared = _list_shared(events)
    unshared = _find_unshared(shared)
    return Reviews(unshared.log + shared.log, unshared.judged + shared.judged)


def share_local_reviews(registry: Registry) -> None:
    """Adds the labels that only this workspace has, as after an upgrade or a change of `registry.uri`."""
    unshared = _find_unshared(_list_shared(registry.events.read()))
    labels = without_notes(unshared.log)
    if labels:
        registry.events.append(Reviewed(labels=labels, judged=tuple(unshared.judged)))


def without_notes(log: Sequence[LabelEvent]) -> tuple[LabelEvent, ...]:
    """Returns the labels that may be shared. A note may quote a response."""
    return tuple(label for label in log if label.field != "note")


def load_local_labels() -> list[ReviewLabel]:
    """Returns the lines of all the files of labels that were applied in this workspace, with their texts."""
    labels = []
    for folder in review_log.review_folders():
        labels += artifacts.read_jsonl(folder / review_log.LABELS_FILE, ReviewLabel)
    return labels


def _list_shared(events: Sequence[Event]) -> Reviews:
    shared = Reviews([], [])
    for event in events:
        if isinstance(event, Reviewed):
            shared.log.extend(event.labels)
            shared.judged.extend(event.judged)
    return shared


def _find_unshared(shared: Reviews) -> Reviews:
    shared_labels = set(shared.log)
    log = [label for label in review_log.read_events() if label not in shared_labels]

    shared_answers = {(answer.key, answer.judge) for answer in shared.judged}
    judged = []
    for label in load_local_labels():
        if label.judged and (label.judged.key, label.judged.judge) not in shared_answers:
            judged.append(label.judged)
    return Reviews(log, judged)
