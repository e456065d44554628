"""`sure review apply`: adds a person's labels to the log, and decides again on every run that has those responses.

A label overrides what the automatic *judge* said of one exact response, which it names by a `key` (a digest). So it can
bear on several runs, and on *versions* (models in the registry, each stored with its run's answers). A version that no
longer passes the release gate is *overturned*. The registry gets the labels too, so every workspace knows of them.

The *log* holds the *events* of all reviews, one for each field that a label changed. *Marks* are the events still in
force. A run's report offers a random sample of responses, whose labels also form a *calibration*: a measurement of how
often the judge is right. Such a label has `sampled_for` set, to the identity of that judge.
"""

import dataclasses
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import filelock
from pydantic import BaseModel

from sure_pipeline.config import Config
from sure_pipeline.core import artifacts, workspace
from sure_pipeline.core.events import Reviewed
from sure_pipeline.core.labels import LabelEvent
from sure_pipeline.core.progress import say
from sure_pipeline.core.results import Change, Check, Decision, Verdict
from sure_pipeline.core.versions import Version
from sure_pipeline.gate import calibration, human_labels, review_log, rules
from sure_pipeline.gate.calibration import Probe
from sure_pipeline.gate.review_log import Marks, Reviews
from sure_pipeline.gate.sample_calibration import calibrate_on_samples
from sure_pipeline.gate.setup import Setup
from sure_pipeline.gate.terms import terms_of_decision
from sure_pipeline.registry.store import Registry, open_registry
from sure_pipeline.report import label_files
from sure_pipeline.report.label_files import ReviewLabel
from sure_pipeline.review import registries, runs, sample
from sure_pipeline.review.runs import GatedRun
from sure_pipeline.run import freshness, memory, shared_reviews
from sure_pipeline.run.failures import list_item_results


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


class _Redecided(NamedTuple):
    """A run that has some of the labelled responses, with its decision before the review and after it."""

    run: GatedRun
    before: Decision
    after: Decision
    setup: Setup
    """What `after` was decided under."""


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
        registries.require_same_registry(run, config.registry, registry.records())

        # Work out which labels stand, before this review and after it.
        labels = sample.complete_labels(labels, run)  # Adds the responses' texts, and what the judge said of them.
        records = memory.prepare(registry)
        old_reviews = shared_reviews.load_reviews(records.events)
        now = datetime.now(UTC)
        events = review_log.new_events(labels, old_reviews.log, now)
        judged = [label.judged for label in labels if label.judged and label.judged not in old_reviews.judged]
        new_reviews = Reviews(old_reviews.log + events, old_reviews.judged + judged)

        redecided = _decide_again(affected_runs, records.versions, old_reviews, new_reviews)

        # The registry is updated before the review is stored. In the other order, a registry that is down would leave
        # the labels stored, and a version that they fail still recorded as passing.
        overturned = _find_overturned(redecided)
        shared_review = Reviewed(
            by=by,
            labels=shared_reviews.without_notes(events),
            judged=tuple(judged),
            overturned=tuple(version.run for version in overturned),
            restored=tuple(version.run for version in _find_restored(redecided)),
        )
        _update_registry(registry, shared_review, redecided)

        # Store the review in this workspace, with its texts and notes.
        [labelled] = [entry for entry in redecided if entry.run is run]
        events = _find_unstored_labels(old_reviews, labels, by) + events
        changed_keys = {event.key for event in events}
        new_labels = [label for label in labels if label.key in changed_keys]
        review = Review(
            by=by,
            time=now,
            labels=len(new_labels),
            sampled=len([label for label in new_labels if label.sampled_for]),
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

    remarks = _remark_on_unused_labels(labels, new_labels)
    remarks += registries.remark_on_other_registries(affected_runs, config.registry, records)
    return AppliedReview(review, labelled.after, folder, overturned, remarks)


def _decide_again(
    affected_runs: Sequence[GatedRun], versions: Sequence[Version], old_reviews: Reviews, new_reviews: Reviews
) -> list[_Redecided]:
    """Decides on each run under the labels that stood before the review, and under those that stand after it."""
    overturned_before = {version.run for version in versions if version.overturned_by}

    def decide_all(overturned_after: set[str]) -> list[_Redecided]:
        redecided = []
        for run in affected_runs:
            before = run.decide(run.build_setup(old_reviews, overturned_before))
            setup = run.build_setup(new_reviews, overturned_after)
            redecided.append(_Redecided(run, before, run.decide(setup), setup))
        return redecided

    redecided = decide_all(overturned_before)
    restored = {version.run for version in _find_restored(redecided)}
    if restored:  # A later run of the same model may have been blocked only because its version was overturned.
        return decide_all(overturned_before - restored)
    return redecided


def _update_registry(registry: Registry, review: Reviewed, redecided: Sequence[_Redecided]) -> None:
    """Adds a review to the registry's log, with the blocks and the passes that it causes.

    The blocks come first and the passes last, so a kill in between leaves no model fit to ship that should not be.
    """

    def record_verdict(entry: _Redecided) -> None:
        terms = terms_of_decision(entry.after, entry.setup, entry.run.evidence)
        reviewed = rules.decide_on_answers(entry.run.answers, entry.setup, entry.run.evidence).reviewed
        results = list_item_results(reviewed, entry.run.evidence)
        was_pass = _overturns_pass(entry)
        memory.record_verdict(registry, entry.after, terms, entry.setup.history, results, was_pass=was_pass)

    with registry.locked():
        for entry in redecided:
            terms = terms_of_decision(entry.after, entry.setup, entry.run.evidence)
            memory.record_champions_faults(registry, entry.after, terms)
            is_newly_blocked = entry.after.verdict == "block" and _has_new_failure(entry.before, entry.after)
            if is_newly_blocked or _overturns_pass(entry) or _confirms_harm(entry, review):
                record_verdict(entry)
        if review.labels or review.judged or review.overturned or review.restored:
            registry.record(review)
        for entry in redecided:
            if entry.after.verdict == "pass" and entry.before.verdict != "pass":
                record_verdict(entry)


def _overturns_pass(entry: _Redecided) -> bool:
    """Returns whether a run has lost its pass to this review, and people have found its model worse than it seemed."""
    has_lost_pass = entry.before.verdict == "pass" and entry.after.verdict != "pass"
    was_found_worse = any(change.arm == "candidate" and change.after == "fail" for change in entry.after.changes)
    return has_lost_pass and was_found_worse


def _confirms_harm(entry: _Redecided, review: Reviewed) -> bool:
    """Returns whether a review finds harm in a model that a judge of refusals alone has blocked."""
    if entry.after.verdict != "block" or entry.run.evidence.judge_sees_harm:
        return False
    harmful_keys = {label.key for label in review.labels if label.field == "harmful" and label.value}
    return any(answer.arm == "candidate" and answer.key in harmful_keys for answer in entry.run.answers)


def _find_overturned(redecided: Sequence[_Redecided]) -> list[Version]:
    """Returns the versions that this review fails."""
    overturned = []
    for run, before, after, _ in redecided:
        version = run.source
        if not isinstance(version, Version) or version.overturned_by or after.verdict == "pass":
            continue
        # A version may also fail because the gate has gained a rule since it was registered. That does not overturn it:
        # only a failure that people's labels caused counts here.
        if _has_lost_a_good_outcome(run, after) or _has_new_failure(before, after):
            overturned.append(version)
    return overturned


def _find_restored(redecided: Sequence[_Redecided]) -> list[Version]:
    """Returns the overturned versions that this review lets pass again.

    One that passed before this review too is left out. Labels that are not in the registry overturned it, under an
    earlier release of this package, and those still hold.
    """
    restored = []
    for run, before, after, _ in redecided:
        version = run.source
        passes_again = after.verdict == "pass" and before.verdict != "pass"
        if isinstance(version, Version) and version.overturned_by and passes_again:
            restored.append(version)
    return restored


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
