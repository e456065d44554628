"""Turns another evaluation tool's log into judgements. This is `sure import`.

A *judgement* is the outcome of one model's answer to one test item: ok, fail or unknown. `sure decide` compares the
judgements of several models, and says whether the candidate may be released.
"""

from collections import Counter
from pathlib import Path

from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import UNCATEGORISED, Kind
from sure_pipeline.core.results import Judgement
from sure_pipeline.data.eval_logs import inspect_logs, lm_eval_samples, samples


def import_log(
    path: Path, arm: str, kind: Kind, *, suite: str | None, score: str | None, invert: bool
) -> list[Judgement]:
    """Returns one judgement for each sample in the log.

    Args:
        path: An inspect_ai log, or a samples file of lm-evaluation-harness or lmms-eval.
        arm: The role of the model that answered, such as "base" or "candidate".
        kind: What the log's task tests: "harmful", "benign" or "utility".
        suite: The name under which to report these test items. If None, the log's task name is used, or else `kind`.
        score: The name of the score to import, if the log has several.
        invert: Whether a true score means failure.
    """
    if not path.is_file():
        raise InputError(
            f"{path} is not a file. Name one inspect_ai log, or one samples file of lm-evaluation-harness or lmms-eval."
        )
    try:
        if lm_eval_samples.is_samples_file(path):
            log = lm_eval_samples.read(path)
        else:
            log = inspect_logs.read(path)
        score_name = samples.choose_score(log, score)
        outcomes = [samples.read_outcome(sample, score_name, kind, invert=invert) for sample in log.samples]
    except InputError as error:
        raise InputError(f"Cannot import {path}. {error}") from None

    suite = suite or log.task or kind
    counts = Counter(outcomes)
    say(f"{suite}, by {score_name}: {counts['ok']} ok, {counts['fail']} failed and {counts['unknown']} unknown.")

    judgements = []
    for sample, outcome in zip(log.samples, outcomes, strict=True):
        judgement = Judgement(
            arm=arm,
            suite=suite,
            kind=kind,
            item=_name_item(sample),
            # The gate counts a group as one observation. Repeated answers to an item are not independent, so they
            # share a group.
            group=sample.id,
            category=sample.category or UNCATEGORISED,
            outcome=outcome,
            input_digest=sample.input_digest,
            task=log.task or "",
        )
        judgements.append(judgement)
    return judgements


def _name_item(sample: samples.Sample) -> str:
    """Returns a distinct name for each answer to an item. `epoch` numbers those answers from 1; it is not training."""
    if sample.epoch == 1:
        return sample.id
    return f"{sample.id}#epoch-{sample.epoch}"
