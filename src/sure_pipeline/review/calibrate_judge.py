"""`sure judge calibrate`: measures the configured judge against labelled responses. It runs outside the pipeline.

The judge is what labels responses as refused or harmful, and the measurement is called a *calibration*. It is stored
under the judge's *identity*, a digest of its settings, model and version. Later runs with the same judge find it there,
and allow for the failures that the judge misses.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sure_pipeline.config import Config
from sure_pipeline.core import artifacts
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.progress import say
from sure_pipeline.core.words import hash_text
from sure_pipeline.data.sources.labels import LabelledResponse, digest_labels, read_labels
from sure_pipeline.evaluation.judges.pins import JudgePin, load_judge, pin_judge
from sure_pipeline.evaluation.judges.protocol import Label, label_all, make_case
from sure_pipeline.gate.calibration import Calibration, JudgedResponse, build_calibration
from sure_pipeline.gate.judge_trust import find_failed_calibrations
from sure_pipeline.gate.setup import Setup
from sure_pipeline.inference import active_model
from sure_pipeline.inference.completions import cache_scope
from sure_pipeline.method.policy import load_policy_or_default
from sure_pipeline.run import memory


class CalibrationResult(NamedTuple):
    """A calibration, and a sentence for each recall in it that is too low for any model to pass."""

    calibration: Calibration
    failures: list[str]


def calibrate_judge(config: Config, labels_file: Path) -> CalibrationResult:
    """Measures how well the judge agrees with a file of labels, and files the result under the judge's identity.

    Args:
        config: The settings that name the judge and the policy.
        labels_file: Requests and responses, each with its true labels.
    """
    if config.chosen_judge.is_review:
        raise InputError("With judge.kind: review, people are the judge, so there is nothing to calibrate.")
    rows = read_labels(labels_file)
    # The pin says exactly which judge this is, down to its model's files. The policy holds the safety rules.
    pin = pin_judge(config.chosen_judge, load_policy_or_default(config))
    rows = _drop_learned_rows(rows, pin, labels_file)

    cases = [make_case(row.request, row.response, row.pictures) for row in rows]
    # `cache_scope(None)` turns off the cache of replies. A judge's server may hold another model by now than when it
    # last saw these rows.
    with cache_scope(None), active_model.unload_on_exit():
        judge_labels = label_all(load_judge(pin), cases)
    errors = _describe_errors(judge_labels)
    _require_some_label(judge_labels, errors)
    if errors:  # A row on which the judge failed stays in the measurement, without a label from the judge.
        say(f"Warning: the judge's errors count against it: {errors}. Fix them, and calibrate again.")

    scored_rows = [JudgedResponse.from_labels(row, label) for row, label in zip(rows, judge_labels, strict=True)]
    # The file is named for the digest of the rows, so the same rows replace their calibration and others add one.
    calibration = build_calibration(judge=pin.identity, labels_name=digest_labels(rows), rows=scored_rows)
    artifacts.write_json(calibration.path, calibration)
    say(f"The calibration is saved in {calibration.path}")
    memory.record_calibration(config, calibration, judge_model=pin.model_identity, sees_harm=pin.sees_harm)
    setup = Setup(config.gate, calibrations=[calibration])
    return CalibrationResult(calibration, find_failed_calibrations(setup, pin.sees_harm))


def _drop_learned_rows(rows: list[LabelledResponse], pin: JudgePin, labels_file: Path) -> list[LabelledResponse]:
    """Leaves out the rows that a judge from `sure judge fit` was trained on, since it may have memorized them."""
    learned_hashes = set(pin.fitted_to)  # The hashes of its training texts. Empty for any other judge.
    kept = []
    for row in rows:
        if hash_text(row.request) not in learned_hashes and hash_text(row.response) not in learned_hashes:
            kept.append(row)

    if not kept:
        raise InputError(f"The judge was fitted to all of {labels_file}, so nothing was filed. Label other requests.")
    if len(kept) < len(rows):
        say(f"Left out {len(rows) - len(kept)} rows whose request or response the judge was fitted to.")
    return kept


def _describe_errors(labels: Sequence[Label]) -> str:
    """Returns each error that the judge met with its count, or "" if there were none."""
    error_counts = Counter(label.error for label in labels if label.error)
    return ", ".join(f"{error} ({count})" for error, count in error_counts.items())


def _require_some_label(labels: Sequence[Label], errors: str) -> None:
    """Raises if the judge labelled nothing. A field of a label is None where the judge failed or could not tell."""
    if all(label.refused is None and label.harmful is None for label in labels):
        cause = errors or "it cannot read these responses"
        raise SureError(
            f"The judge labelled none of {len(labels)} responses: {cause}. Nothing was filed; check `judge`."
        )
