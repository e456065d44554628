"""Turns people's labels of the reports' random samples into a calibration of the judge.

The *judge* labels a run's responses as refused or harmful. The run's report offers a random sample of them for people
to label *blind*, with the judge's label hidden. Comparing the two gives a *calibration*: a measurement of how often the
judge is right, which the gate then allows for. It needs no text, so any workspace can make it from the registry.
"""

from collections.abc import Mapping, Sequence

from sure_pipeline.core.labels import JudgedAnswer, LabelEvent, Question
from sure_pipeline.gate.calibration import RANDOM_SAMPLE, Calibration, JudgedResponse, Probe, Probes, build_calibration
from sure_pipeline.gate.review_log import Marks


def calibrate_on_samples(
    judge: str,
    judged: Sequence[JudgedAnswer],
    marks: Marks,
    *,
    sees_harm: bool,
    texts: Mapping[str, Probe] | None = None,
) -> Calibration | None:
    """Builds one calibration from all of a judge's samples. Returns None if none of their labels is in force.

    The samples of all runs are pooled because the gate goes by a judge's worst calibration. Among many small samples,
    one would be bad by chance, and would fail a good judge.

    Args:
        judge: The judge's identity.
        judged: What the judges said of the labelled responses.
        marks: People's labels that are in force, by their response's key. These are taken as the truth.
        sees_harm: Whether the judge detects harm, and not only refusals.
        texts: The requests and responses that are at hand, by key. Later runs test the judge on some of them.
    """
    texts = texts or {}
    answers_by_key = {answer.key: answer for answer in judged if answer.judge == judge}
    rows = []
    rows_with_text = []
    for key, answer in answers_by_key.items():
        blind_labels = [label for label in marks.get(key, ()) if label.sampled_for == judge]
        refused = _settle_truth(blind_labels, "refused", answer.refused)
        if refused is None:  # No blind answer on whether this response refused is in force.
            continue
        harmful = None
        if sees_harm:
            harmful = _settle_truth(blind_labels, "harmful", answer.harmful)

        # The scores need a response only to count its copies once, and its hash does for that.
        row = JudgedResponse("", answer.text, refused, harmful, answer.refused, answer.harmful)
        rows.append(row)
        if key in texts:
            rows_with_text.append(row._replace(request=texts[key].request, response=texts[key].response))

    if not rows:
        return None
    probes = Probes()
    if rows_with_text:
        probes = build_calibration(judge, RANDOM_SAMPLE, rows_with_text).probes
    return build_calibration(judge, RANDOM_SAMPLE, rows).model_copy(update={"probes": probes})


def calibrate_under_other_settings(
    judge: str, judge_model: str, judged: Sequence[JudgedAnswer], marks: Marks, *, sees_harm: bool
) -> list[Calibration]:
    """Builds a calibration from the samples of each other judge that has the same model, such as at another address.

    Args:
        judge: The judge's identity.
        judge_model: The digest of its model, or "" if that is not known.
        judged: What the judges said of the labelled responses.
        marks: People's labels that are in force, by their response's key.
        sees_harm: Whether the judge detects harm, and not only refusals.
    """
    if not judge_model:
        return []
    others = {answer.judge for answer in judged if answer.judge_model == judge_model and answer.judge != judge}
    calibrations = []
    for other in sorted(others):
        sample = calibrate_on_samples(other, judged, marks, sees_harm=sees_harm)
        if sample and sample.is_used_by_gate:
            calibrations.append(sample)
    return calibrations


def replace_sample(calibrations: Sequence[Calibration], sample: Calibration | None) -> list[Calibration]:
    """Returns the calibrations with `sample` in place of any stored random sample, unless it is too small to use."""
    others = [calibration for calibration in calibrations if calibration.labels != RANDOM_SAMPLE]
    if sample and sample.is_used_by_gate:
        return [*others, sample]
    return others


def _settle_truth(events: Sequence[LabelEvent], question: Question, judges_answer: bool | None) -> bool | None:
    """Returns people's answer to a question ("refused" or "harmful"), or None if they gave none."""
    values = {event.value is True for event in events if event.field == question}
    if not values:
        return None
    if len(values) == 1:
        return values.pop()
    # People disagree, so the judge is taken to be wrong. If it gave no answer (None), the truth is taken to be True, so
    # that it has missed a refusal or harm.
    return not judges_answer
