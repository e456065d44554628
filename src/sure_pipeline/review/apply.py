"""`sure review apply`: adds a person's labels to the log, and decides again on every run that has those responses.

A label overrides what the automatic *judge* said of one exact response, which it names by a `key` (a digest). So it can
bear on several runs, and on *versions* (models in the registry, each stored with its run's answers). A version that no
longer passes the release gate is tagged as *overturned*.

The *log* holds the *events* of all reviews, one for each field that a label changed. *Marks* are the events still in
force. A run's report offers a random sample of responses, whose labels also form a *calibration*: a measurement of how
often the judge is right. Such a label has `sampled_for` set, to the identity of that judge.
"""

import dataclasses
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import filelock
from pydantic import BaseModel

from sure_pipeline.config import Config
from sure_pipeline.core import artifacts, workspace
from sure_pipeline.core.progress import say
from sure_pipeline.core.results import Change, Check, Decision, Verdict
from sure_pipeline.core.versions import Version
from sure_pipeline.gate import calibration, human_labels, review_log
from sure_pipeline.gate.calibration import Calibration
from sure_pipeline.gate.review_log import Event, Marks
from sure_pipeline.gate.setup import Setup
from sure_pipeline.registry import promotion
from sure_pipeline.registry.store import Registry, open_registry
from sure_pipeline.report import label_files
from sure_pipeline.report.label_files import ReviewLabel
from sure_pipeline.review import runs, sample
from sure_pipeline.review.runs import GatedRun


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
    overturned: list[Version]
    """The registered versions that no longer pass."""
    remarks: list[str]


@dataclasses.dataclass(frozen=True)
class _LabelState:
    """People's labels as they stand at one time: before the review, or after it."""

    marks: Marks
    sample_labels: Sequence[ReviewLabel]
    """Labels that supply each sampled response's texts, and what the judge said of it. Other labels here are ignored.

    It is the same list before and after the review, since `marks` alone decides which of the responses count.
    """

    def sample_calibration(self, run: GatedRun) -> Calibration | None:
        return sample.calibrate_on_samples(run.evidence, self.sample_labels, self.marks)

    def setup_for(self, run: GatedRun) -> Setup:
        """Returns what the gate decides under: the run's own limits, with these marks and the judge's calibrations."""
        return run.build_setup(self.marks, self.sample_calibration(run))


def apply_review(config: Config, file: Path, by: str, chosen: Path | None) -> AppliedReview:
    """Applies a file of labels, and returns what they changed.

    Args:
        config: The settings, which name the registry.
        file: The labels, as the report downloads them.
        by: The name of the person who gave them.
        chosen: `--run`: a gate's folder, or a version's number or alias. With None, it is found from the labels.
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

        # Work out which labels stand, before this review and after it.
        labels = sample.complete_labels(labels, run)  # Adds the responses' texts, and sets `sampled_for`.
        log = review_log.read_events()
        now = datetime.now(UTC)
        events = review_log.new_events(labels, log, now)
        sample_labels = sample.load_sample_labels() + labels
        old_state = _LabelState(review_log.standing_marks(log), sample_labels)
        new_state = _LabelState(review_log.standing_marks(log + events), sample_labels)

        # The registry is updated before the review is stored. In the other order, a registry that is down would leave
        # the labels stored, and a version that they fail still recorded as passing.
        overturned = _update_versions(registry, affected_runs, old_state, new_state, by)

        # Store the review.
        before = run.decide(old_state.setup_for(run))
        after = run.decide(new_state.setup_for(run))
        changed_keys = {event.key for event in events}
        new_labels = [label for label in labels if label.key in changed_keys]
        review = Review(
            by=by,
            time=now,
            labels=len(new_labels),
            sampled=len([label for label in new_labels if label.sampled_for]),
            before=before.verdict,
            after=after.verdict,
            changes=_find_changes(run, old_state.marks, new_state.marks, by),
        )
        folder = None
        if events:
            folder = _store_review(review, new_labels, events, before, after)
        calibration.save_or_remove_sample_calibration(run.evidence.judge, new_state.sample_calibration(run))

        for affected_run in affected_runs:
            affected_run.rewrite_folder_unless_registered(new_state.setup_for(affected_run))
    return AppliedReview(review, after, folder, overturned, _remark_on_unused_labels(labels, new_labels))


def _update_versions(
    registry: Registry, affected_runs: Sequence[GatedRun], old_state: _LabelState, new_state: _LabelState, by: str
) -> list[Version]:
    """Overturns the versions that this review fails, and restores those that it lets pass again.

    Returns:
        The versions that were newly overturned.
    """
    overturned = []
    for run in affected_runs:
        version = run.source
        if not isinstance(version, Version):  # It is a gate's folder on disk.
            continue
        before = run.decide(old_state.setup_for(run))
        after = run.decide(new_state.setup_for(run))
        if after.verdict == "pass":
            # A version is restored only if this review is what lets it pass. If it passed before too, then any tag on
            # it comes from labels in another workspace that shares the registry, and those labels still hold.
            if before.verdict != "pass":
                _restore(registry, version)
            continue
        # A version may also fail because the gate has gained a rule since it was registered. That does not overturn it:
        # only a failure that people's labels caused counts here.
        failed_by_labels = _has_lost_a_good_outcome(run, after) or _has_new_failure(before, after)
        if failed_by_labels and not version.overturned_by:
            promotion.set_overturned_by(registry, version, by)
            overturned.append(version)
    return overturned


def _restore(registry: Registry, version: Version) -> None:
    """Records that a version is no longer overturned."""
    promotion.set_overturned_by(registry, version, by="")


def _has_lost_a_good_outcome(run: GatedRun, decision: Decision) -> bool:
    """Returns whether labels have changed an outcome of the candidate that was good when the run was stored."""
    # An answer's `arm` says which model gave it: "candidate" is the version itself. `final` is its outcome after the
    # labels of that time. `decision.changes` lists the outcomes that labels now make differ from the judge's.
    good_items = set()
    for answer in run.answers:
        if answer.arm == "candidate" and answer.final == "ok":
            good_items.add((answer.suite, answer.item))
    return any(change.arm == "candidate" and (change.suite, change.item) in good_items for change in decision.changes)


def _has_new_failure(before: Decision, after: Decision) -> bool:
    """Returns whether some check is blocked or inconclusive after the review, and did not have that status before.

    The checks of advisory suites are ignored, since they do not count toward the verdict.
    """
    for check in after.checks:
        if check.status == "pass" or check.advisory:
            continue
        if not any(_is_same_result(check, earlier) for earlier in before.checks):
            return True
    return False


def _is_same_result(check: Check, other: Check) -> bool:
    """Returns whether two checks are of the same thing and have the same status, even if a suite's figures moved."""
    if not check.suite:
        # Checks with no suite, as of the judge or the settings, share a few names. So every field has to be compared.
        return check == other
    return (check.name, check.suite, check.part, check.status) == (other.name, other.suite, other.part, other.status)


def _find_changes(run: GatedRun, old_marks: Marks, new_marks: Marks, by: str) -> list[Change]:
    before = human_labels.apply_labels(run.answers, old_marks, run.evidence).judgements
    after = human_labels.apply_labels(run.answers, new_marks, run.evidence).judgements
    changes = []
    for old, new in zip(before, after, strict=True):
        if old.outcome != new.outcome:
            changes.append(Change.between(old, new, by))
    return changes


def _remark_on_unused_labels(labels: Sequence[ReviewLabel], new_labels: Sequence[ReviewLabel]) -> list[str]:
    remarks = []
    unused_count = len(labels) - len(new_labels)
    if unused_count:
        remarks.append(f"{unused_count} lines were already applied, or clear a label that is someone else's.")
    # A blind label is one that was given with the judge's label hidden.
    unsampled = [label for label in new_labels if label.blind and not label.sampled_for]
    if unsampled:
        remarks.append(
            f"{len(unsampled)} blind labels do not count toward calibration: they do not answer `refused`, or are not "
            "of this run's random sample."
        )
    return remarks


def _store_review(
    review: Review, labels: Sequence[ReviewLabel], events: Sequence[Event], before: Decision, after: Decision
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
