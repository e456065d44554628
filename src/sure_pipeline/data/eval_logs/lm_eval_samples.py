"""Reads the samples file that lm-evaluation-harness writes with `--log_samples`."""

import re
from collections.abc import Iterable
from pathlib import Path

from sure_pipeline.core import digests
from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.data.eval_logs.samples import EvalLog, Sample
from sure_pipeline.data.formats import files
from sure_pipeline.data.formats.raw import Record, column_name

_FILE_NAME = re.compile(r"samples_(.+)_\d{4}-\d\d-\d\dT")
# Before version 0.4.6, a line does not list its metrics. They are then all of its other keys.
_NOT_METRICS = {"doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter", "metrics"}


def is_samples_file(path: Path) -> bool:
    try:
        _, first = next(files.read_records(path, _is_header), (0, None))
    except InputError:
        return False
    return isinstance(first, dict) and _is_header(first)


def read(path: Path) -> EvalLog:
    """A task with several filters has a line for each, and its scores are then named `metric,filter`."""
    samples: dict[str, Sample] = {}
    for number, record in files.read_records(path, _is_header):
        if isinstance(record, RowError) or not _is_header(record):
            raise InputError(f"Line {number} is damaged or cut off. Copy the file again, or run the evaluation again.")
        name, doc = str(record["doc_id"]), record["doc"]
        category = str(doc.get("category") or "") if isinstance(doc, dict) else ""
        new = Sample(name, input_digest=digests.of_value([doc, record.get("target")]), category=category)
        sample, scores = samples.setdefault(name, new), _scores(record)
        if sample.input_digest != new.input_digest or sample.scores.keys() & scores.keys():
            raise InputError(f"Line {number} repeats the doc_id {name}. Import each task's and each run's file alone.")
        sample.scores.update(scores)
    task = _FILE_NAME.match(path.name)
    return EvalLog(task[1] if task else None, list(samples.values()))


def _is_header(names: Iterable[str]) -> bool:
    return {"doc_id", "doc"} <= set(names)


def _scores(record: Record) -> dict[str, object]:
    metrics = record.get("metrics") or [key for key in record if key not in _NOT_METRICS and not key.endswith("_hash")]
    suffix = "" if record.get("filter") in (None, "none") else f",{record['filter']}"
    return {f"{name}{suffix}": record.get(column_name(name)) for name in metrics}
