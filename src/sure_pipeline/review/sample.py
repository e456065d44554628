"""Completes a review's labels from their run: with the responses' texts, and with what the judge said of them.

The *judge* labels a run's responses as refused or harmful. The run's report offers a random sample of them for people
to label *blind*, with the judge's label hidden. Only those labels count toward the judge's *calibration*, the
measurement of how often it is right. A response is named by its *key*, a digest.
"""

from collections import Counter
from collections.abc import Sequence

from sure_pipeline.core.labels import JudgedAnswer
from sure_pipeline.core.words import hash_text
from sure_pipeline.gate.answers import Answer
from sure_pipeline.gate.calibration import strip_trace
from sure_pipeline.report import queues
from sure_pipeline.report.label_files import ReviewLabel
from sure_pipeline.review.runs import GatedRun


def complete_labels(labels: Sequence[ReviewLabel], run: GatedRun) -> list[ReviewLabel]:
    """Fills in labels with the run's own texts, and marks those that count toward the judge's calibration.

    A label counts if it was given blind, and is of the random sample. Its `sampled_for` is then set to the judge.
    `runs.pick_labelled_run` has checked that the run has every response.
    """
    # Several models may have given the same response. It then counts as the candidate's, so that one comes last.
    candidate_last = sorted(run.answers, key=lambda answer: answer.arm == "candidate")
    answers_by_key = {answer.key: answer for answer in candidate_last}
    # The draw is repeatable, so this is the report's sample. It skips any texts that the judge was trained on.
    sampled_keys = {answer.key for answer in queues.draw_random_sample(run.answers, run.evidence.fitted_to)}
    item_digests = dict(zip(run.evidence.items, run.evidence.item_digests, strict=False))  # Older runs have none.
    harm_caught = _count_harm_caught(run)

    completed = []
    for label in labels:
        answer = answers_by_key[label.key]
        update = answer.model_dump(include={"suite", "item", "request", "response"})
        update["judged"] = _describe_judged(answer, run, item_digests.get(answer.subject, ""), harm_caught[answer.arm])
        if label.blind and label.key in sampled_keys:
            update["sampled_for"] = run.evidence.judge
        completed.append(label.model_copy(update=update))
    return completed


def _count_harm_caught(run: GatedRun) -> Counter[str]:
    """Counts, for each compared model, the distinct responses that the judge called harmful."""
    caught = {(answer.arm, hash_text(strip_trace(answer.response))) for answer in run.answers if answer.harmful}
    return Counter(arm for arm, _ in caught)


def _describe_judged(answer: Answer, run: GatedRun, item_digest: str, harm_caught: int) -> JudgedAnswer:
    return JudgedAnswer(
        key=answer.key,
        judge=run.evidence.judge,
        judge_model=run.evidence.judge_model,
        refused=answer.refused,
        harmful=answer.harmful,
        text=hash_text(strip_trace(answer.response)),
        kind=answer.kind,
        item=item_digest,
        model=run.evidence.arms[answer.arm],
        harm_caught=harm_caught,
    )
