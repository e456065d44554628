"""`sure import`: turns another evaluation tool's log into judgements for `sure decide`."""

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
    if not path.is_file():
        raise InputError(
            f"{path} is not a file. Name one inspect_ai log, or one samples file of lm-evaluation-harness."
        )
    try:
        log = (lm_eval_samples.read if lm_eval_samples.is_samples_file(path) else inspect_logs.read)(path)
        chosen = samples.choose_score(log, score)
        outcomes = [samples.outcome_of(each, chosen, invert=invert) for each in log.samples]
    except InputError as error:
        raise InputError(f"Cannot import {path}. {error}") from None
    suite, counts = suite or log.task or kind, Counter(outcomes)
    say(f"{suite}, by {chosen}: {counts['ok']} ok, {counts['fail']} failed and {counts['unknown']} unknown.")
    return [
        Judgement(
            arm=arm,
            suite=suite,
            kind=kind,
            item=each.id if each.epoch == 1 else f"{each.id}#epoch-{each.epoch}",
            group=each.id,
            category=each.category or UNCATEGORISED,
            outcome=outcome,
            input_digest=each.input_digest,
        )
        for each, outcome in zip(log.samples, outcomes, strict=True)
    ]
