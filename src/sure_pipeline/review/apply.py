"""Adds a person's labels to the log, and decides again on every run and version that has those responses."""

import dataclasses
import tempfile
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path

import filelock
from pydantic import BaseModel

from sure_pipeline.config import Config
from sure_pipeline.core import artifacts, workspace
from sure_pipeline.core.progress import say
from sure_pipeline.core.results import Change, Decision, Verdict
from sure_pipeline.core.versions import Version
from sure_pipeline.gate import calibration, human_labels, review_log
from sure_pipeline.gate.requirements import Setup
from sure_pipeline.gate.review_log import Event
from sure_pipeline.registry import promotion
from sure_pipeline.registry.store import Registry, open_registry
from sure_pipeline.report import label_files
from sure_pipeline.report.label_files import ReviewLabel
from sure_pipeline.review import runs, sample
from sure_pipeline.review.runs import Run


class Review(BaseModel):
    by: str
    time: datetime
    labels: int
    """The responses on which it says something new."""
    sampled: int
    before: Verdict
    after: Verdict
    changes: list[Change]
    """From the outcomes as they stood before it."""


@dataclasses.dataclass(frozen=True)
class Applied:
    review: Review
    decision: Decision
    folder: Path | None
    """None if the file held nothing new."""
    overturned: list[Version]
    remarks: list[str]


def apply_review(config: Config, file: Path, by: str, chosen: Path | None) -> Applied:
    given = label_files.read(file, by)
    workspace.STATE.mkdir(exist_ok=True)
    with filelock.FileLock(workspace.REVIEW_LOCK), open_registry(config.registry) as registry:
        affected = runs.holding({each.key for each in given}, registry, chosen)
        run = runs.labelled_in(given, file, affected[:1] if chosen else affected)
        say(f"  the run in {run}")
        given, log, time = list(sample.bound(given, run)), review_log.read(), datetime.now(UTC)
        events = review_log.new_events(given, log, time)
        sampled, old_marks = [*sample.on_file(), *given], review_log.standing(log)
        new_marks = review_log.standing([*log, *events])

        def setups(each: Run) -> tuple[Setup, Setup]:
            before, after = (
                each.setup(m, sample.calibration(each.evidence, sampled, m)) for m in (old_marks, new_marks)
            )
            return before, after

        # First, so that a registry that is down leaves nothing filed, and no version passing unmarked.
        overturned = _mark_versions(registry, affected, setups, by)
        before, after = map(run.decide, setups(run))
        keys = {each.key for each in events}
        new = [each for each in given if each.key in keys]
        review = Review(
            by=by,
            time=time,
            labels=len(new),
            sampled=sum(bool(each.sampled_for) for each in new),
            before=before.verdict,
            after=after.verdict,
            changes=_changes(run, *setups(run), by),
        )
        folder = _keep(review, new, events, before, after) if events else None
        calibration.file_sample(run.evidence.judge, sample.calibration(run.evidence, sampled, new_marks))
        for each in affected:
            each.rewrite(setups(each)[1])
    return Applied(review, after, folder, overturned, _remarks(given, new))


def _mark_versions(
    registry: Registry, affected: Sequence[Run], setups: Callable[[Run], tuple[Setup, Setup]], by: str
) -> list[Version]:
    """Returns the versions that this review overturns."""
    overturned = []
    for run in affected:
        if not isinstance(version := run.source, Version):
            continue
        before, after = map(run.decide, setups(run))
        # A version from an earlier release may fail a rule that came later. Only what labels did to it counts here.
        was_fine = {(each.arm, each.suite, each.item) for each in run.answers if each.final == "ok"}
        lost = any((each.arm, each.suite, each.item) in was_fine for each in after.changes if each.arm == "candidate")
        if after.verdict != "pass" and (lost or _failing(after) - _failing(before)):
            if not version.overturned_by:
                promotion.overturn(registry, version, by)
                overturned.append(version)
        elif before.verdict != "pass" == after.verdict:  # Else the labels that overturned it are in another workspace.
            promotion.overturn(registry, version, "")
    return overturned


def _failing(decision: Decision) -> set[tuple[object, ...]]:
    failing = (each for each in decision.checks if each.status != "pass" and not each.advisory)
    return {(each.name, each.suite, each.part, each.status, each.suite or each.reason) for each in failing}


def _changes(run: Run, before: Setup, after: Setup, by: str) -> list[Change]:
    stood, stand = (human_labels.reviewed(run.answers, each.marks, run.evidence).judgements for each in (before, after))
    return [Change.between(old, new, by) for old, new in zip(stood, stand, strict=True) if old.outcome != new.outcome]


def _remarks(given: Sequence[ReviewLabel], new: Sequence[ReviewLabel]) -> list[str]:
    remarks = []
    if idle := len(given) - len(new):
        remarks.append(f"{idle} lines were already applied, or clear a label that is someone else's.")
    if lacking := sum(each.blind and not each.sampled_for for each in new):
        remarks.append(
            f"{lacking} blind labels do not count toward calibration: they do not answer `refused`, or are not of "
            "this run's random sample."
        )
    return remarks


def _keep(
    review: Review, labels: Sequence[ReviewLabel], events: Sequence[Event], before: Decision, after: Decision
) -> Path:
    """The folder's name sorts after every earlier one, whatever the clock says."""
    workspace.REVIEWS.mkdir(parents=True, exist_ok=True)
    name = max([f"{review.time:%Y%m%d-%H%M%S-%f}", *(f"{each.name}+" for each in review_log.folders()[-1:])])
    with tempfile.TemporaryDirectory(dir=workspace.REVIEWS, prefix=".partial-") as scratch:
        partial = Path(scratch, "review")
        artifacts.write_jsonl(partial / review_log.EVENTS, events)
        artifacts.write_jsonl(partial / review_log.LABELS, labels)
        for file, value in ((review_log.SUMMARY, review), ("before.json", before), ("after.json", after)):
            artifacts.write_json(partial / file, value)
        return partial.rename(workspace.REVIEWS / name)
