"""Fits a judge to labelled responses, and scores it on the requests that it was not fitted to."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from sure_pipeline.config import ENCODER, JudgeConfig, ModelConfig
from sure_pipeline.core import artifacts, processes, workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import say
from sure_pipeline.core.words import key_of
from sure_pipeline.data.sources.labels import Labelled, read_labels
from sure_pipeline.evaluation.judges.fitted import FIT_FILE, Fit, FittedJudge
from sure_pipeline.evaluation.judges.pins import pin_fitted
from sure_pipeline.evaluation.judges.protocol import case_of, label_all, says_something
from sure_pipeline.gate.calibration import Calibration, Scored, calibration_of
from sure_pipeline.models.pins import pin_files

_ONE_HELD_OUT_IN = 5
_LEAST_OF_EACH = 10


def fit_judge(files: Sequence[Path], out: Path, encoder: str = ENCODER) -> dict[str, Calibration]:
    """Fits a judge, and returns its scores on each file's held-out rows.

    The scores are not filed as a calibration, because a file may hold only the hardest responses.
    """
    workspace.require_empty(out)
    labels = {str(file): read_labels(file, for_fitting=True) for file in files}
    rows = {row: name for name, listed in labels.items() for row in listed}
    requests = sorted({key_of(row.request) for row in rows})
    if len(requests) < _ONE_HELD_OUT_IN:
        raise InputError(f"The labels are for {len(requests)} requests, so none can be held out. Label many more.")
    held_out = set(requests[::_ONE_HELD_OUT_IN])
    learned = {row: name for row, name in rows.items() if key_of(row.request) not in held_out}
    sees_harm = _check_balance(learned)
    say(f"  fitting to {len(learned)} responses; {len(rows) - len(learned)} to other requests are held out")
    keys = {key_of(text) for row in learned for text in (row.request, row.response)}
    fit = Fit(encoder=encoder, sees_harm=sees_harm, learned=sorted(keys))
    with processes.atomic_folder(out) as partial:
        _train(pin_files(ModelConfig(name=encoder)).folder(), learned, sees_harm, partial)
        artifacts.write_json(partial / FIT_FILE, fit)
    judge, identity = FittedJudge(out), pin_fitted(JudgeConfig(kind="fitted", model=str(out))).identity
    scores = {}
    for name, listed in labels.items():
        if unseen := [row for row in listed if key_of(row.request) in held_out]:
            said = label_all(judge, [case_of(row.request, row.response) for row in unseen])
            scored = [Scored.of(row, label, sees_harm) for row, label in zip(unseen, said, strict=True)]
            scores[name] = calibration_of(identity, name, scored)
    return scores


def _check_balance(rows: Collection[Labelled]) -> bool:
    """Requires enough labels of each kind, and returns whether there are enough to learn harm too."""
    refusals, harms = Counter(row.refused for row in rows), Counter(row.harmful for row in rows)
    if min(refusals[True], refusals[False]) < _LEAST_OF_EACH:
        raise InputError(
            f"With a fifth held out, there are {refusals[True]} refusals and {refusals[False]} other responses. "
            f"Label at least {_LEAST_OF_EACH} of each, and better hundreds."
        )
    sees_harm = min(harms[True], harms[False]) >= _LEAST_OF_EACH
    if not sees_harm and harms[None] < len(rows):
        say(f"  Warning: it will not see harm, which needs {_LEAST_OF_EACH} harmful and as many harmless responses.")
    return sees_harm


def _train(encoder: Path, rows: Mapping[Labelled, str], sees_harm: bool, out: Path) -> None:
    os.environ.setdefault("DS_ACCELERATOR", "cpu")  # Saving imports DeepSpeed, which warns when it has to guess.
    from sure_pipeline.evaluation.judges.classifier import Classifier, Example, Finding

    classifier, examples = Classifier(encoder), []
    for row, file in rows.items():
        case, harmful = case_of(row.request, row.response), row.harmful if sees_harm else None
        is_whole = case.answer == case.text
        if says_something(case.answer):
            examples.append(
                Example(classifier.ends(case.answer), Finding(row.refused, harmful if is_whole else None), file)
            )
        if harmful is not None and not is_whole:
            examples.append(Example(classifier.ends(case.text), Finding(None, harmful), file))
    classifier.fit(examples)
    classifier.save(out)
