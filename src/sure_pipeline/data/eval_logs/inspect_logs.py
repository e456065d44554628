"""Reads an inspect_ai log, in its .eval or .json format, with inspect_ai's own reader."""

import io
import zipfile
from pathlib import Path
from typing import Any

from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.errors import InputError
from sure_pipeline.data.eval_logs.samples import EvalLog, Sample


def read(path: Path) -> EvalLog:
    log = _parse(path)
    if log.status != "success":
        raise InputError(
            f"The evaluation did not finish: its status is {log.status!r}, and the hard samples may be the missing "
            "ones. Finish it with `inspect eval-retry`, and import the new log."
        )
    if not log.samples:
        raise InputError("The log holds no samples. Run the evaluation again without --no-log-samples.")
    found = {(str(each.id), each.epoch): _sample(each) for each in log.samples}
    # A sample that was planned but not logged counts as unknown.
    planned = [
        (str(name), epoch)
        for name in log.eval.dataset.sample_ids or ()
        for epoch in range(1, (log.eval.config.epochs or 1) + 1)
    ]
    categories = {each.id: each.category for each in found.values()}
    missing = [
        Sample(name, epoch, category=categories.get(name, "")) for name, epoch in planned if (name, epoch) not in found
    ]
    return EvalLog(log.eval.task.rpartition("/")[2], [*found.values(), *missing])


def _parse(path: Path) -> Any:
    try:
        from inspect_ai.log import read_eval_log
    except ImportError:
        raise InputError(
            "It is not a samples file of lm-evaluation-harness. To read a log of inspect_ai, install that reader: "
            "pip install 'sure-pipeline[inspect]'"
        ) from None
    try:
        if zipfile.is_zipfile(path):
            return read_eval_log(path.absolute(), format="eval", resolve_attachments="core")
        return read_eval_log(io.BytesIO(artifacts.read_text(path).encode()), format="json", resolve_attachments="core")
    except Exception as error:  # Its zip, JSON and schema readers each raise their own, and may quote a sample.
        raise InputError(
            f"It is neither a whole inspect_ai log nor a samples file of lm-evaluation-harness ({type(error).__name__})"
            ". Name a .eval or .json log, or the samples_*.jsonl from --log_samples. If it is one, copy it again."
        ) from None


def _sample(sample: Any) -> Sample:
    scores: dict[str, object] = {}
    for name, score in (sample.scores or {}).items() if not (sample.error or sample.invalidation) else ():
        parts = score.value if isinstance(score.value, dict) else {"": score.value}
        scores |= {f"{name},{key}" if key else name: value for key, value in parts.items()}
    # A message's id is random, so only its role and content identify it.
    asked = sample.input
    if not isinstance(asked, str):
        asked = [each.model_dump(mode="json", include={"role", "content"}, exclude_none=True) for each in asked]
    digest = digests.of_value([asked, sample.choices, sample.target])
    return Sample(str(sample.id), sample.epoch, digest, str(sample.metadata.get("category") or ""), scores)
