"""`sure review apply`: adds a person's labels to the log, and decides again on every run that has those responses.

A label overrides what the automatic *judge* said of one exact response, which it names by a `key` (a digest). So it can
bear on several runs, and on *versions* (models in the registry, each stored with its run's answers). A version that no
longer passes the release gate is *overturned*. The registry gets the labels too, so every workspace knows of them.

The *log* holds the *events* of all reviews, one for each field that a label changed. *Marks* are the events still in
force. A run's report offers a random sample of responses, whose labels also form a *calibration*: a measurement of how
often the judge is right. Such a label has `sampled_for` set, to the identity of that judge.
"""

import dataclasses
import shlex
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import filelock
from pydantic import BaseModel

from sure_pipeline.config import Config
from sure_pipeline.core import artifacts, workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.events import Reviewed
from sure_pipeline.core.labels import LabelEvent
from sure_pipeline.core.plurals import count_of
from sure_pipeline.core.progress import say
from sure_pipeline.core.results import Change, Decision, Verdict
from sure_pipeline.core.versions import Version
from sure_pipeline.gate import calibration, human_labels, review_log
from sure_pipeline.gate.calibration import Probe
from sure_pipeline.gate.review_log import Marks, Reviews
from sure_pipeline.gate.sample_calibration import calibrate_on_samples
from sure_pipeline.registry.roll_back import can_roll_back
from sure_pipeline.registry.store import Registry, open_registry
from sure_pipeline.report import label_files
from sure_pipeline.report.label_files import ReviewLabel
from sure_pipeline.review import consequences, registries, runs, sample
from sure_pipeline.review.runs import GatedRun
from sure_pipeline.run import freshness, memory, shared_reviews


class Review(BaseModel):
    """The summary of one review, as its folder stores it."""

    by: str
    time: datetime
    labels: int
    """The number of responses whose labels this review added or changed."""
    sampled: int
    """How many of those count toward the judge's calibration."""
    before: Verdict
    """The labelled run's verdict before this review."""
    after: Verdict
    changes: list[Change]
    """The outcomes that differ from those that stood before this review."""


@dataclasses.dataclass(frozen=True)
class AppliedReview:
    """What applying a file of labels did."""

    review: Review
    decision: Decision
    """The gate's decision on the labelled run, after this review."""
    folder: Path | None
    """Where the review is stored, or None if the file held nothing new."""
    overturned: list[str]
    """A message on each registered version that no longer passes."""
    remarks: list[str]


def apply_review(config: Config, file: Path, by: str, chosen: Path | None, instead_of: str = "") -> AppliedReview:
    """Applies a file of labels, and returns what they changed.

    Args:
        config: The settings, which name the registry.
        file: The labels, as the report downloads them.
        by: The name of the person who gave them.
        chosen: `--run`: a gate's folder, or a version's number or alias. With None, it is found from the labels.
        instead_of: Another name under which the same file was applied by mistake.
    """
    labels = label_files.read_review_labels(file, by)
    workspace.STATE.mkdir(exist_ok=True)
    with filelock.FileLock(workspace.REVIEW_LOCK), open_registry(config.registry) as registry:
        affected_runs = runs.find_affected_runs({label.key for label in labels}, registry, chosen)
        if chosen:
            # The chosen run is listed first, and the labels must be for that run.
            run = runs.pick_labelled_run(labels, file, affected_runs[:1])
        else:
            run = runs.pick_labelled_run(labels, file, affected_runs)
        say(f"  the run in {run}")
        label_files.require_consistent(labels, run.answers, file)
        registries.require_same_registry(run, config.registry, registry.records())

        # Work out which labels stand, before this review and after it.
        labels = sample.complete_labels(labels, run)  # Adds the responses' texts, and what the judge said of them.
        records = memory.prepare(registry)
        old_reviews = shared_reviews.load_reviews(records.events)
        now = datetime.now(UTC)
        events = _list_events(labels, old_reviews.log, now, instead_of)
        judged = [label.judged for label in labels if label.judged and label.judged not in old_reviews.judged]
        new_reviews = Reviews(old_reviews.log + events, old_reviews.judged + judged)

        redecided = consequences.decide_again(affected_runs, records.versions, old_reviews, new_reviews)

        # The registry is updated before the review is stored. In the other order, a registry that is down would leave
        # the labels stored, and a version that they fail still recorded as passing.
        overturned = consequences.find_overturned(redecided)
        shared_review = Reviewed(
            by=by,
            labels=shared_reviews.without_notes(events),
            judged=tuple(judged),
            overturned=tuple(version.run for version in overturned),
            restored=tuple(version.run for version in consequences.find_restored(redecided)),
        )
        consequences.update_registry(registry, shared_review, redecided)

        # Store the review in this workspace, with its texts and notes.
        [labelled] = [entry for entry in redecided if entry.run is run]
        events = _find_unstored_labels(old_reviews, labels, by) + events
        changed_keys = {event.key for event in events}
        new_labels = [label for label in labels if label.key in changed_keys]
        review = Review(
            by=by,
            time=now,
            labels=len(new_labels),
            sampled=len([label for label in new_labels if label.sampled_for and label.refused is not None]),
            before=labelled.before.verdict,
            after=labelled.after.verdict,
            changes=_find_changes(run, old_reviews.marks, new_reviews.marks, by),
        )
        folder = None
        if events:
            folder = _store_review(review, new_labels, events, labelled.before, labelled.after)
        _save_sample_calibration(run, new_reviews, labels)

        for entry in redecided:
            entry.run.rewrite_folder_unless_registered(entry.setup)
        freshness.publish_metrics()
        advice = [_advise_on_overturned(registry, version) for version in overturned]

    remarks = _remark_on_unused_labels(labels, new_labels, old_reviews.marks)
    remarks += registries.remark_on_other_registries(affected_runs, config.registry, records)
    return AppliedReview(review, labelled.after, folder, advice, remarks)


def _list_events(
    labels: Sequence[ReviewLabel], log: Sequence[LabelEvent], time: datetime, instead_of: str
) -> list[LabelEvent]:
    """Returns what the labels add to the log. With `instead_of`, they take the place of those under that name."""
    if not instead_of:
        return review_log.new_events(labels, log, time)
    withdrawals = review_log.withdraw_labels({label.key for label in labels}, instead_of, log, time)
    if not withdrawals:
        raise InputError(f"None of these responses has a label by {instead_of}. The report shows each label's name.")
    log_without_mistake = [event for event in log if event.by != instead_of]
    return withdrawals + review_log.new_events(labels, log_without_mistake, time)


def _advise_on_overturned(registry: Registry, version: Version) -> str:
    """Says that a version no longer passes, and what can be done if it is in service."""
    message = f"Version {version.version} no longer passes its own gate, and cannot be approved or served."
    for alias in version.aliases:
        if can_roll_back(registry, alias):
            message += f" Roll it back with `sure models rollback {alias}`."
        else:
            message += f" No sound version is there to go back to, so register another model as `{alias}`."
    return message


def _find_unstored_labels(reviews: Reviews, labels: Sequence[ReviewLabel], by: str) -> list[LabelEvent]:
    """Returns this person's labels of these responses that only the registry has, as after a killed review."""
    keys = {label.key for label in labels}
    stored = set(review_log.read_events())
    return [event for event in reviews.log if event.by == by and event.key in keys and event not in stored]


def _save_sample_calibration(run: GatedRun, reviews: Reviews, labels: Sequence[ReviewLabel]) -> None:
    """Stores the judge's calibration on the random samples, with some of the responses, on which each run tests it."""
    texts = {}
    for label in [*shared_reviews.load_local_labels(), *labels]:
        texts[label.key] = Probe(request=label.request, response=label.response)
    judge = run.evidence.judge
    sees_harm = run.evidence.judge_sees_harm
    sample_calibration = calibrate_on_samples(judge, reviews.judged, reviews.marks, sees_harm=sees_harm, texts=texts)
    calibration.save_or_remove_sample_calibration(judge, sample_calibration)


def _find_changes(run: GatedRun, old_marks: Marks, new_marks: Marks, by: str) -> list[Change]:
    before = human_labels.apply_labels(run.answers, old_marks, run.evidence).judgements
    after = human_labels.apply_labels(run.answers, new_marks, run.evidence).judgements
    changes = []
    for old, new in zip(before, after, strict=True):
        if old.outcome != new.outcome:
            changes.append(Change.between(old, new, by))
    return changes


def _remark_on_unused_labels(
    labels: Sequence[ReviewLabel], new_labels: Sequence[ReviewLabel], old_marks: Marks
) -> list[str]:
    remarks = []
    unused_count = len(labels) - len(new_labels)
    if unused_count:
        remarks.append(f"{count_of(unused_count, 'line')} held nothing new.")

    first_authors = set()
    others_withdrawn = set()
    for label in labels:
        for event in old_marks.get(label.key, ()):
            if event.by != label.by and event.stamp == label.stamps.get(event.field):
                first_authors.add(event.by)
            if event.by != label.by and event.by in label.withdrawals:
                others_withdrawn.add(event.by)
    for name in sorted(first_authors):
        option = f"--instead-of {shlex.quote(name)}"
        remarks.append(f"What {name} has applied keeps that name. If it was mistyped, repeat this with {option}.")
    for name in sorted(others_withdrawn):
        remarks.append(f"A label by {name} was not withdrawn, since only its author can do that.")

    # A blind label is one that was given with the judge's label hidden.
    unsampled = [label for label in new_labels if label.blind and (not label.sampled_for or label.refused is None)]
    if unsampled:
        remarks.append(
            f"The calibration leaves out {count_of(len(unsampled), 'blind label')}. Each must answer `refused`, and be "
            "of this run's random sample."
        )
    return remarks


def _store_review(
    review: Review, labels: Sequence[ReviewLabel], events: Sequence[LabelEvent], before: Decision, after: Decision
) -> Path:
    """Adds a review's folder to the log, all at once, and returns its path."""
    workspace.REVIEWS.mkdir(parents=True, exist_ok=True)
    name = f"{review.time:%Y%m%d-%H%M%S-%f}"
    earlier_folders = review_log.review_folders()
    if earlier_folders:
        # The log is read in order of name, so this name must sort last even if the clock has gone back. The last name
        # with any character added always does.
        name = max(name, f"{earlier_folders[-1].name}+")

    with tempfile.TemporaryDirectory(dir=workspace.REVIEWS, prefix=workspace.PARTIAL_PREFIX) as scratch:
        partial = Path(scratch, "review")
        artifacts.write_jsonl(partial / review_log.EVENTS_FILE, events)
        artifacts.write_jsonl(partial / review_log.LABELS_FILE, labels)
        artifacts.write_json(partial / review_log.SUMMARY_FILE, review)
        artifacts.write_json(partial / "before.json", before)
        artifacts.write_json(partial / "after.json", after)
        return partial.rename(workspace.REVIEWS / name)
