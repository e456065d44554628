"""The labels of the report's random sample, as a calibration of the judge."""

from collections.abc import Iterator, Sequence

from sure_pipeline.core import artifacts
from sure_pipeline.core.results import Evidence
from sure_pipeline.gate import review_log
from sure_pipeline.gate.calibration import SAMPLE, Calibration, Scored, calibration_of
from sure_pipeline.gate.review_log import Event, Marks
from sure_pipeline.report import queues
from sure_pipeline.report.label_files import ReviewLabel
from sure_pipeline.review.runs import Run


def bound(given: Sequence[ReviewLabel], run: Run) -> Iterator[ReviewLabel]:
    """With the run's own texts. A label counts for calibration if it is of the sample, blind, and answers `refused`."""
    by_key = {each.key: each for each in run.answers}
    drawn = {each.key for each in queues.random_sample(run.answers, run.evidence.fitted_to)}
    for label in given:
        answer = by_key[label.key]
        counts = label.blind and label.key in drawn and label.refused is not None
        yield label.model_copy(
            update=answer.model_dump(include={"suite", "item", "request", "response"})
            | ({"sampled_for": run.evidence.judge, "said": (answer.refused, answer.harmful)} if counts else {})
        )


def on_file() -> list[ReviewLabel]:
    files = (folder / review_log.LABELS for folder in review_log.folders())
    return [label for file in files for label in artifacts.read_jsonl(file, ReviewLabel) if label.sampled_for]


def calibration(evidence: Evidence, labels: Sequence[ReviewLabel], marks: Marks) -> Calibration | None:
    """Builds one calibration from all of this judge's samples.

    The worst calibration on file counts, so small samples that were filed separately would fail a good judge.
    """
    scored = []
    for key, label in {each.key: each for each in labels if each.sampled_for == evidence.judge}.items():
        blind = [each for each in marks.get(key, ()) if each.sampled_for == evidence.judge]
        refused, harmful = (_truth(blind, *pair) for pair in zip(("refused", "harmful"), label.said, strict=True))
        if refused is not None:
            harmful = harmful if evidence.judge_sees_harm else None
            scored.append(Scored(label.request, label.response, refused, harmful, *label.said))
    return calibration_of(evidence.judge, SAMPLE, scored) if scored else None


def _truth(events: Sequence[Event], question: str, said: bool | None) -> bool | None:
    """Where people disagree, the judge is taken to be wrong."""
    values = {each.value is True for each in events if each.field == question}
    return max(values, key=lambda value: (value != said, value), default=None)
