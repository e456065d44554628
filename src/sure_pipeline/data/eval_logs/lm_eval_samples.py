"""Reads the samples file that lm-evaluation-harness, or its fork lmms-eval, writes with `--log_samples`.

In the harness's terms, a *doc* is one test item, and a *filter* is one way to extract the answer from a response, such
as `strict-match`. The file has one line for each doc and filter. It does not say how many docs the task has. The
*results file*, which the harness writes beside it, does.
"""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.errors import InputError, RowError
from sure_pipeline.core.progress import say
from sure_pipeline.data.eval_logs.samples import EvalLog, PartialLogError, Sample, lacks_an_answer
from sure_pipeline.data.formats import files
from sure_pipeline.data.formats.raw import Record, column_name

_FILE_NAMES = (
    # lm-evaluation-harness: samples_gsm8k_2025-01-31T12-00-00.jsonl
    re.compile(r"samples_(?P<task>.+)_(?P<time>\d{4}-\d\d-\d\dT[\d-]*(?:\.\d+)?)"),
    # lmms-eval: 20250131_120000_samples_mme.jsonl
    re.compile(r"(?P<time>\d[\dT_.-]*)_samples_(?P<task>.+?)\.jsonl"),
)
_NOT_METRICS = {
    "doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter", "metrics",
    "input", "input_media", "token_counts",
}  # fmt: skip
_REMEDY = "Run it again without --limit or --samples, and copy the whole file. To test on a subset, make that a task."


class _TaskSize(BaseModel):
    original: int
    """The number of docs in the task, however many were run."""


class _RunSettings(BaseModel):
    limit: float | None = None


class _Results(BaseModel):
    """The parts of a results file that show whether a task was run whole."""

    sizes: dict[str, _TaskSize] = Field(default_factory=dict, alias="n-samples")
    """By the task's name. Early versions of the harness do not write this."""
    config: _RunSettings = _RunSettings()


def is_samples_file(path: Path) -> bool:
    """Returns whether the file's first record has the keys that the harness writes."""
    try:
        # `read_records` requires a test for a table's header row. The harness writes JSON lines, which have none.
        _, first_record = next(files.read_records(path, _has_sample_keys))
    except (InputError, StopIteration):
        return False
    return isinstance(first_record, dict) and _has_sample_keys(first_record)


def read(path: Path) -> EvalLog:
    """Reads the samples of a whole task. The lines for one doc become one sample, with all its filters' scores."""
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
        elif earlier.input_digest == sample.input_digest and "filter" not in record:
            raise InputError(
                f"Line {number} repeats the doc_id {sample.id}. This harness writes each doc once for each of the "
                "task's filters, without naming them, and adds a second run to the same file. Keep the lines of one "
                "filter and one run, which follow each other."
            )
        else:
            raise InputError(
                f"Line {number} repeats the doc_id {sample.id}. Import each task's and each run's file alone."
            )

    match = _match_file_name(path)
    task = match["task"] if match else None
    _require_no_gaps(samples.keys())
    _require_size_of_task(path, task, len(samples))
    return EvalLog(task, list(samples.values()))


def _require_no_gaps(doc_ids: Collection[str]) -> None:
    """Raises InputError if a doc is missing before the last one. The harness numbers a task's docs from 0."""
    numbers = [int(doc_id) for doc_id in doc_ids if doc_id.isdecimal()]
    least_size = max(numbers, default=0) + 1
    if len(doc_ids) < least_size:
        raise PartialLogError(f"{len(doc_ids)} of its task's {least_size} or more docs", _REMEDY)


def _require_size_of_task(path: Path, task: str | None, covered: int) -> None:
    """Raises InputError if a results file shows that the task has more docs. Warns if none gives the task's size."""
    is_size_known = False
    for file in _find_results_files(path):
        results = _read_results(file)
        if task in results.sizes:
            is_size_known = True
            size = results.sizes[task].original
            if covered < size:
                raise PartialLogError(f"{covered} of its task's {size} docs, by {file.name}", _REMEDY)
        elif results.config.limit and (task is None or not results.sizes):
            raise PartialLogError(f"what --limit let through, by {file.name}", _REMEDY)
    if not is_size_known:
        say(
            f"Warning: nothing shows that these {covered} docs are the whole task, as after --limit they are not. To "
            "have that checked, keep the harness's results file beside the samples file, and rename neither."
        )


def _find_results_files(path: Path) -> list[Path]:
    """Returns the results file of the run that wrote a samples file or, failing that, all of those in its folder."""
    match = _match_file_name(path)
    if match:
        # Its name has "results" too, unless --output_path gave it another.
        of_same_time = [*path.parent.glob(f"*_{match['time']}.json"), *path.parent.glob(f"{match['time']}_*.json")]
        of_same_run = [file for file in of_same_time if not _match_file_name(file)]
        if of_same_run:
            return sorted(of_same_run)
    all_results = {*path.parent.glob("results*.json"), *path.parent.glob("*_results.json")}
    return sorted(all_results - {path})


def _match_file_name(path: Path) -> re.Match[str] | None:
    """Finds the `task` and the `time` in a samples file's name."""
    for pattern in _FILE_NAMES:
        match = pattern.match(path.name)
        if match:
            return match
    return None


def _read_results(file: Path) -> _Results:
    try:
        return _Results.model_validate_json(artifacts.read_text(file))
    except ValidationError:
        raise InputError(f"The results file beside it, {file.name}, is damaged or cut off. Copy it again.") from None


def _has_sample_keys(names: Iterable[str]) -> bool:
    keys = set(names)
    return "doc_id" in keys and ("doc" in keys or {"input", "filtered_resps"} <= keys)


def _convert_record(record: Record) -> Sample:
    doc = record.get("doc", record.get("input"))  # lmms-eval keeps only the prompt.
    replies = _list_texts(record.get("resps", record.get("filtered_resps")))
    return Sample(
        id=str(record["doc_id"]),
        # The question and its right answer, so that the gate can check that all models were asked the same.
        input_digest=digests.of_value([doc, record.get("target")]),
        category=_find_category(record),
        scores=_read_scores(record),
        is_empty=any(lacks_an_answer(reply) for reply in replies),
    )


def _list_texts(replies: object) -> list[str]:
    """Returns the texts in nested lists of replies. A null, or a list with nothing in it, is an empty text."""
    if not replies and not isinstance(replies, int | float):
        return [""]
    if not isinstance(replies, list):
        return [str(replies)]
    texts = []
    for reply in replies:
        texts += _list_texts(reply)
    return texts


def _find_category(record: Record) -> str:
    """Returns the doc's category. lmms-eval has it, if at all, in a score that is an object."""
    for value in (record.get("doc"), *record.values()):
        if isinstance(value, dict) and value.get("category"):
            return str(value["category"])
    return ""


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
        score = record.get(column_name(metric))
        if isinstance(score, dict) and "score" in score:
            score = score["score"]
        scores[f"{metric}{suffix}"] = score
    return scores
