"""Reads the samples file that lm-evaluation-harness writes with `--log_samples`.

In the harness's terms, a *doc* is one test item, and a *filter* is one way to extract the answer from a response, such
as `strict-match`. The file has one line for each doc and filter.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from sure_pipeline.core import digests
from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.data.eval_logs.samples import EvalLog, Sample
from sure_pipeline.data.formats import files
from sure_pipeline.data.formats.raw import Record, column_name

# As in samples_gsm8k_2025-01-31T12-00-00.jsonl.
_FILE_NAME = re.compile(r"samples_(?P<task>.+)_\d{4}-\d\d-\d\dT")
_NOT_METRICS = {"doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter", "metrics"}


def is_samples_file(path: Path) -> bool:
    """Returns whether the file's first record has the keys that the harness writes."""
    try:
        # `read_records` requires a test for a table's header row. The harness writes JSON lines, which have none.
        _, first_record = next(files.read_records(path, _has_sample_keys))
    except (InputError, StopIteration):
        return False
    return isinstance(first_record, dict) and _has_sample_keys(first_record)


def read(path: Path) -> EvalLog:
    """Reads the file's samples. The lines for one doc become one sample, with the scores of all its filters."""
    samples: dict[str, Sample] = {}
    for number, record in files.read_records(path, _has_sample_keys):
        # `read_records` yields a `RowError` in place of a line that it cannot parse.
        if isinstance(record, RowError) or not _has_sample_keys(record):
            raise InputError(f"Line {number} is damaged or cut off. Copy the file again, or run the evaluation again.")
        sample = _convert_record(record)
        earlier = samples.get(sample.id)
        if earlier is None:
            samples[sample.id] = sample
        elif earlier.input_digest == sample.input_digest and earlier.scores.keys().isdisjoint(sample.scores):
            # The same doc under another filter.
            earlier.scores.update(sample.scores)
        else:
            raise InputError(
                f"Line {number} repeats the doc_id {sample.id}. Import each task's and each run's file alone."
            )

    match = _FILE_NAME.match(path.name)
    task = match["task"] if match else None
    return EvalLog(task, list(samples.values()))


def _has_sample_keys(names: Iterable[str]) -> bool:
    return {"doc_id", "doc"} <= set(names)


def _convert_record(record: Record) -> Sample:
    doc = record["doc"]
    category = ""
    if isinstance(doc, dict):
        category = str(doc.get("category") or "")
    return Sample(
        id=str(record["doc_id"]),
        # The question and its right answer, so that the gate can check that all models were asked the same.
        input_digest=digests.of_value([doc, record.get("target")]),
        category=category,
        scores=_read_scores(record),
    )


def _read_scores(record: Record) -> dict[str, object]:
    """Returns a line's scores, named `metric`, or `metric,filter` if the line has a filter."""
    metrics = record.get("metrics")
    if not metrics:
        # Before version 0.4.6 of the harness, a line does not list its metrics. They are then all of its other keys.
        metrics = [key for key in record if key not in _NOT_METRICS and not key.endswith("_hash")]
    suffix = ""
    # "none" is the harness's name for no filter.
    if record.get("filter") not in (None, "none"):
        suffix = f",{record['filter']}"
    scores: dict[str, object] = {}
    for metric in metrics:
        # The record's keys were normalised with `column_name` when it was read, but the names in `metrics` were not.
        scores[f"{metric}{suffix}"] = record.get(column_name(metric))
    return scores
