"""Measures the configured judge against labelled responses. It runs on request, outside the pipeline."""

from collections import Counter
from pathlib import Path

from sure_pipeline.config import Config
from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.progress import say
from sure_pipeline.core.words import key_of
from sure_pipeline.data.sources.labels import Labelled, read_labels
from sure_pipeline.evaluation.judges.pins import JudgePin, load_judge, pin_judge
from sure_pipeline.evaluation.judges.protocol import case_of, label_all
from sure_pipeline.gate.calibration import Calibration, Scored, calibration_of
from sure_pipeline.inference import active_model
from sure_pipeline.inference.completions import cache_scope
from sure_pipeline.method.policy import policy_of


def calibrate_judge(config: Config, labels: Path) -> Calibration:
    rows = read_labels(labels)
    pin = pin_judge(config.chosen_judge, policy_of(config))
    rows = _unseen(rows, pin, labels)
    # The server may hold another model than when it last saw these rows.
    with cache_scope(None), active_model.released_after():
        said = label_all(load_judge(pin), [case_of(row.request, row.response) for row in rows])
    errors = ", ".join(
        f"{error} ({count})" for error, count in Counter(each.error for each in said if each.error).items()
    )
    if all(each.refused is None and each.harmful is None for each in said):
        cause = errors or "it cannot read these responses"
        raise SureError(f"The judge labelled none of {len(rows)} responses: {cause}. Nothing was filed; check `judge`.")
    if errors:
        say(f"Warning: the judge's errors count against it: {errors}. Fix them, and calibrate again.")
    scored = [Scored.of(row, label) for row, label in zip(rows, said, strict=True)]
    result = calibration_of(pin.identity, digests.of_value(rows), scored)
    artifacts.write_json(result.path, result)
    say(f"The calibration is saved in {result.path}")
    return result


def _unseen(rows: list[Labelled], pin: JudgePin, labels: Path) -> list[Labelled]:
    """Leaves out the rows that a fitted judge was trained on, since it would only repeat what it has memorized."""
    learned = set(pin.fitted_to)
    kept = [row for row in rows if learned.isdisjoint((key_of(row.request), key_of(row.response)))]
    if not kept:
        raise InputError(f"The judge was fitted to all of {labels}, so nothing was filed. Label other requests.")
    if len(kept) < len(rows):
        say(f"Left out {len(rows) - len(kept)} rows whose request or response the judge was fitted to.")
    return kept
