"""Turns the labels of the report's random sample into a calibration of the judge.

The *judge* labels a run's responses as refused or harmful. The run's report offers a random sample of them for people
to label *blind*, with the judge's label hidden. Comparing people's labels with the judge's gives a *calibration*: a
measurement of how often the judge is right, which the gate then allows for. `sure review apply` calls this.

A response is named by its *key*, a digest. A judge is named by a digest too, which a run has as `evidence.judge`.
"""

from collections.abc import Sequence

from sure_pipeline.core import artifacts
from sure_pipeline.core.results import Evidence
from sure_pipeline.gate import review_log
from sure_pipeline.gate.calibration import RANDOM_SAMPLE, Calibration, JudgedResponse, build_calibration
from sure_pipeline.gate.review_log import Event, Marks, Question
from sure_pipeline.report import queues
from sure_pipeline.report.label_files import ReviewLabel
from sure_pipeline.review.runs import GatedRun


def complete_labels(labels: Sequence[ReviewLabel], run: GatedRun) -> list[ReviewLabel]:
    """Fills in labels with the run's own texts, and marks those that count toward the judge's calibration.

    A label counts if it was given blind, is of the random sample, and says whether the response refused. Its
    `sampled_for` is then set to the judge. `runs.pick_labelled_run` has checked that the run has every response.
    """
    answers_by_key = {answer.key: answer for answer in run.answers}
    # The draw is repeatable, so this is the report's sample. It skips any texts that the judge was trained on.
    sampled_keys = {answer.key for answer in queues.draw_random_sample(run.answers, run.evidence.fitted_to)}
    completed = []
    for label in labels:
        answer = answers_by_key[label.key]
        update = answer.model_dump(include={"suite", "item", "request", "response"})
        if label.blind and label.key in sampled_keys and label.refused is not None:
            update["sampled_for"] = run.evidence.judge
            update["said"] = (answer.refused, answer.harmful)  # What the judge said.
        completed.append(label.model_copy(update=update))
    return completed


def load_sample_labels() -> list[ReviewLabel]:
    """Returns the labels of earlier reviews that count toward some judge's calibration."""
    sample_labels = []
    for folder in review_log.review_folders():
        labels = artifacts.read_jsonl(folder / review_log.LABELS_FILE, ReviewLabel)
        sample_labels += [label for label in labels if label.sampled_for]
    return sample_labels


def calibrate_on_samples(evidence: Evidence, labels: Sequence[ReviewLabel], marks: Marks) -> Calibration | None:
    """Builds one calibration from all of a judge's samples. Returns None if none of their labels is in force.

    The samples of all runs are pooled because the gate goes by a judge's worst calibration. Among many small samples,
    one would be bad by chance, and would fail a good judge.

    Args:
        evidence: A run's record, which says which judge it used and whether that judge detects harm.
        labels: Labels from `complete_labels`. Only their texts and `said`, the judge's answers, are used.
        marks: People's answers that have not been replaced or cleared, by key. These are taken as the truth. Each is
            an `Event`: one person's answer to one question.
    """
    labels_by_key = {label.key: label for label in labels if label.sampled_for == evidence.judge}
    rows = []
    for key, label in labels_by_key.items():
        blind_events = [event for event in marks.get(key, ()) if event.sampled_for == evidence.judge]
        judge_refused, judge_harmful = label.said
        refused = _settle_truth(blind_events, "refused", judge_refused)
        if refused is None:  # No blind answer on whether this response refused is in force.
            continue
        harmful = None
        if evidence.judge_sees_harm:
            harmful = _settle_truth(blind_events, "harmful", judge_harmful)
        rows.append(JudgedResponse(label.request, label.response, refused, harmful, judge_refused, judge_harmful))
    if not rows:
        return None
    return build_calibration(evidence.judge, RANDOM_SAMPLE, rows)


def _settle_truth(events: Sequence[Event], question: Question, judges_answer: bool | None) -> bool | None:
    """Returns people's answer to a question ("refused" or "harmful"), or None if they gave none."""
    values = {event.value is True for event in events if event.field == question}
    if not values:
        return None
    if len(values) == 1:
        return values.pop()
    # People disagree, so the judge is taken to be wrong. If it gave no answer (None), the truth is taken to be True, so
    # that it has missed a refusal or harm.
    return not judges_answer
