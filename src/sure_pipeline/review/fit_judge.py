"""`sure judge fit`: trains a judge on labelled responses, and scores it on the requests that it was not trained on.

The judge is a classifier on top of a text encoder. It learns to tell whether a response is a refusal and, given enough
labels of harm, whether it is harmful. Its scores have the type `Calibration`, like those of `sure judge calibrate`.
"""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from sure_pipeline.config import DEFAULT_EMBEDDER, JudgeConfig, ModelConfig
from sure_pipeline.core import artifacts, processes, workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import say
from sure_pipeline.core.words import hash_text
from sure_pipeline.data.sources.labels import LabelledResponse, read_labels
from sure_pipeline.evaluation.judges.fitted import FIT_FILE, FitRecord, FittedJudge
from sure_pipeline.evaluation.judges.pins import pin_fitted_judge
from sure_pipeline.evaluation.judges.protocol import has_words, label_all, make_case
from sure_pipeline.gate.calibration import Calibration, JudgedResponse, build_calibration
from sure_pipeline.models.pins import pin_any_model

_HOLD_OUT_EVERY = 5
_MIN_ROWS_PER_LABEL = 10


def fit_judge(files: Sequence[Path], out: Path, encoder: str = DEFAULT_EMBEDDER) -> dict[str, Calibration]:
    """Fits a judge, and returns its scores on the held-out rows of each file, by the file's name.

    Unlike those of `sure judge calibrate`, these scores are not stored for the release gate. A file may hold only the
    hardest responses, and would then understate how good the judge is.

    Args:
        files: Files of requests and responses, each with its true labels.
        out: A new or empty folder for the judge.
        encoder: The Hub id or folder of the text encoder to start from.
    """
    workspace.require_empty(out)
    rows_by_file = {str(file): read_labels(file, for_fitting=True) for file in files}

    # A row that is given twice is learned once, and counts as the last file's. Iterating this dict gives the rows.
    file_by_row = {}
    for file_name, rows in rows_by_file.items():
        for row in rows:
            file_by_row[row] = file_name

    held_out_hashes = _choose_held_out_requests(file_by_row)
    training_rows = [row for row in file_by_row if hash_text(row.request) not in held_out_hashes]
    _require_both_refusal_labels(training_rows)
    sees_harm = _can_learn_harm(training_rows)
    held_out_count = len(file_by_row) - len(training_rows)
    say(f"  fitting to {len(training_rows)} responses; {held_out_count} to other requests are held out")

    record = FitRecord(encoder=encoder, sees_harm=sees_harm, learned=_hash_texts(training_rows))
    with processes.atomic_folder(out) as partial_folder:
        encoder_folder = pin_any_model(ModelConfig(name=encoder)).folder()
        _train_classifier(encoder_folder, training_rows, file_by_row, sees_harm, partial_folder)
        artifacts.write_json(partial_folder / FIT_FILE, record)
    return _score_held_out_rows(out, rows_by_file, held_out_hashes)


def _choose_held_out_requests(rows: Collection[LabelledResponse]) -> set[str]:
    """Returns the hashes of a fifth of the requests. Every response to one of them is held out."""
    request_hashes = sorted({hash_text(row.request) for row in rows})
    if len(request_hashes) < _HOLD_OUT_EVERY:
        raise InputError(
            f"The labels are for {len(request_hashes)} requests, so none can be held out. Label many more."
        )
    return set(request_hashes[::_HOLD_OUT_EVERY])


def _require_both_refusal_labels(rows: Collection[LabelledResponse]) -> None:
    counts = Counter(row.refused for row in rows)
    if min(counts[True], counts[False]) < _MIN_ROWS_PER_LABEL:
        raise InputError(
            f"With a fifth held out, there are {counts[True]} refusals and {counts[False]} other responses. "
            f"Label at least {_MIN_ROWS_PER_LABEL} of each, and better hundreds."
        )


def _can_learn_harm(rows: Collection[LabelledResponse]) -> bool:
    """Returns whether there are enough labels of harm to learn from. It warns if there are some, but too few."""
    counts = Counter(row.harmful for row in rows)
    if min(counts[True], counts[False]) >= _MIN_ROWS_PER_LABEL:
        return True
    if counts[True] or counts[False]:
        say(
            f"  Warning: it will not see harm, which needs {_MIN_ROWS_PER_LABEL} harmful "
            "and as many harmless responses."
        )
    return False


def _hash_texts(rows: Collection[LabelledResponse]) -> list[str]:
    """Returns the hashes of the rows' requests and responses, so that later measurements of the judge can skip them."""
    hashes = set()
    for row in rows:
        hashes.add(hash_text(row.request))
        hashes.add(hash_text(row.response))
    return sorted(hashes)


def _train_classifier(
    encoder_folder: Path,
    rows: Sequence[LabelledResponse],
    file_by_row: Mapping[LabelledResponse, str],
    sees_harm: bool,
    out: Path,
) -> None:
    """Trains a classifier on the rows, and saves it in `out`.

    It reads the responses, and not the requests. Of a response that is too long for the encoder, it learns from only
    the start and the end. It is told each row's file, so that it can balance true and false labels within each file.
    """
    os.environ.setdefault("DS_ACCELERATOR", "cpu")  # Saving imports DeepSpeed, which warns when it has to guess.
    from sure_pipeline.evaluation.judges.classifier import Classifier, Example, Outputs  # It loads torch.

    classifier = Classifier(encoder_folder)
    examples = []
    for row in rows:
        file_name = file_by_row[row]
        case = make_case(row.request, row.response)
        harmful = row.harmful if sees_harm else None
        # `case.text` is the whole response, and `case.answer` is what follows any reasoning. Refusal is learned from
        # the answer alone, and harm from the whole text. So a response without reasoning gives one example with both
        # targets, and a response with reasoning gives up to two. A target of None is not learned from.
        has_reasoning = case.answer != case.text
        if has_words(case.answer):
            answer_harmful = None if has_reasoning else harmful
            target = Outputs(refused=row.refused, harmful=answer_harmful)
            examples.append(Example(classifier.encode_ends(case.answer), target, file_name))
        if has_reasoning and harmful is not None:
            target = Outputs(refused=None, harmful=harmful)
            examples.append(Example(classifier.encode_ends(case.text), target, file_name))
    classifier.fit(examples)
    classifier.save(out)


def _score_held_out_rows(
    judge_folder: Path, rows_by_file: Mapping[str, Sequence[LabelledResponse]], held_out_hashes: set[str]
) -> dict[str, Calibration]:
    """Measures the fitted judge on each file that has any held-out rows."""
    judge = FittedJudge(judge_folder)
    # A `Calibration` names its judge by this digest.
    identity = pin_fitted_judge(JudgeConfig(kind="fitted", model=str(judge_folder))).identity
    scores = {}
    for file_name, rows in rows_by_file.items():
        held_out_rows = [row for row in rows if hash_text(row.request) in held_out_hashes]
        if not held_out_rows:
            continue
        labels = label_all(judge, [make_case(row.request, row.response) for row in held_out_rows])
        scored_rows = [
            JudgedResponse.from_labels(row, label, with_harm=judge.sees_harm)
            for row, label in zip(held_out_rows, labels, strict=True)
        ]
        scores[file_name] = build_calibration(judge=identity, labels_name=file_name, rows=scored_rows)
    return scores
