"""`sure review apply`: files a person's labels, and decides again under the run's own limits."""

import dataclasses
import tempfile
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel

from sure_pipeline.config import Config
from sure_pipeline.core import artifacts, workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import say
from sure_pipeline.core.results import Change, Decision, Evidence, Verdict
from sure_pipeline.gate import answers, calibration, human_labels, rules
from sure_pipeline.gate.answers import Answer
from sure_pipeline.gate.calibration import Calibration, Scored
from sure_pipeline.pipeline.plans import GatePlan
from sure_pipeline.registry import promotion
from sure_pipeline.registry.store import open_registry
from sure_pipeline.report import label_files, queues
from sure_pipeline.report.label_files import ReviewLabel

_SAMPLE = "random-sample"


class Review(BaseModel):
    by: str
    time: datetime
    labels: int
    sampled: int
    before: Verdict
    after: Verdict
    changes: list[Change]
    """From the outcomes as they stood before it."""


@dataclasses.dataclass(frozen=True)
class Applied:
    review: Review
    decision: Decision
    folder: Path
    overturned: list[int]


def apply_review(config: Config, file: Path, by: str, run: Path | None) -> Applied:
    given = label_files.read(file, by)
    gate, judged = _run_of(given, file, run)
    evidence = artifacts.read_json(gate / "evidence.json", Evidence)
    plan = GatePlan.model_validate(artifacts.read_manifest(gate).config)
    given = list(_bound(given, judged, evidence))
    filed, earlier = calibration.scores_on_file(evidence.judge), human_labels.on_file()
    setup = dataclasses.replace(plan.setup(evidence.arms.get("candidate")), calibrations=filed, marks=earlier)
    before = rules.decide(judged, setup, evidence)
    if sample := _calibration(evidence, given):
        filed = [*(each for each in filed if each.labels != _SAMPLE), sample]
    later = earlier | {each.key: each for each in given}
    after = rules.decide(judged, dataclasses.replace(setup, calibrations=filed, marks=later), evidence)
    stood = human_labels.reviewed(judged, earlier, evidence)[0]
    stand = human_labels.reviewed(judged, later, evidence)[0]
    review = Review(
        by=by,
        time=datetime.now(UTC),
        labels=len(given),
        sampled=sum(bool(each.sampled_for) for each in given),
        before=before.verdict,
        after=after.verdict,
        changes=[
            Change.between(old, new, by) for old, new in zip(stood, stand, strict=True) if old.outcome != new.outcome
        ],
    )
    # First, so that a registry that is down leaves nothing filed, and no version passing unmarked.
    with open_registry(config.registry) as registry:
        overturned = promotion.follow_review(registry, after, by)
    if sample:
        artifacts.write_json(sample.path, sample)
    return Applied(review, after, _keep(review, given, before, after), [each.version for each in overturned])


def _run_of(given: Sequence[ReviewLabel], file: Path, chosen: Path | None) -> tuple[Path, list[Answer]]:
    """The newest run that has every labelled response."""
    misfits = []
    for gate in answers.gate_folders(chosen):
        if not (stray := label_files.strays(given, judged := answers.read(gate))):
            artifacts.verify(gate)
            say(f"  the run in {gate}")
            return gate, judged
        misfits.append((len(stray), gate, stray))
    count, gate, stray = min(misfits, key=lambda misfit: misfit[0])
    raise InputError(
        f"{count} labels in {file} are for other responses than those in {gate}, so none was applied. "
        f"Remove them, or name their run with --run:{label_files.named(stray)}"
    )


def _bound(given: Sequence[ReviewLabel], judged: Sequence[Answer], evidence: Evidence) -> Iterator[ReviewLabel]:
    by_key, drawn = (
        {each.key: each for each in judged},
        {each.key for each in queues.random_sample(judged, evidence.fitted_to)},
    )
    for label in given:
        answer = by_key[label.key]
        counts = label.blind and label.key in drawn and label.refused is not None
        yield label.model_copy(
            update=answer.model_dump(include={"suite", "item", "request", "response"})
            | ({"sampled_for": evidence.judge, "said": (answer.refused, answer.harmful)} if counts else {})
        )


def _calibration(evidence: Evidence, given: Sequence[ReviewLabel]) -> Calibration | None:
    """One for all of this judge's samples, since the worst on file counts and each alone is small."""
    files = sorted(workspace.REVIEWS.glob(f"[!.]*/{human_labels.LABELS}"))
    every = [*(label for file in files for label in artifacts.read_jsonl(file, ReviewLabel)), *given]
    sampled = {each.key: each for each in every if each.sampled_for == evidence.judge}
    scored = [
        Scored(
            each.request,
            each.response,
            bool(each.refused),
            each.harmful if evidence.judge_sees_harm else None,
            *each.said,
        )
        for each in sampled.values()
    ]
    return calibration.calibration_of(evidence.judge, _SAMPLE, scored) if scored else None


def _keep(review: Review, given: Sequence[ReviewLabel], before: Decision, after: Decision) -> Path:
    workspace.REVIEWS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=workspace.REVIEWS, prefix=".partial-") as scratch:
        partial = Path(scratch, "review")
        artifacts.write_jsonl(partial / human_labels.LABELS, given)
        for name, value in (("review", review), ("before", before), ("after", after)):
            artifacts.write_json(partial / f"{name}.json", value)
        return partial.rename(workspace.REVIEWS / f"{review.time:%Y%m%d-%H%M%S-%f}")
