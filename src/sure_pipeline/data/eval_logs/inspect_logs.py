"""Reads a log of the evaluation tool inspect_ai, in its .eval or .json format, with inspect_ai's own reader.

inspect_ai can ask each sample several times. It calls each round an *epoch*, which has nothing to do with training.

`import_log` comes here for any file that is no harness's samples file, so the errors name those too. It puts
"Cannot import PATH." before each message, which is what their "It" refers to.
"""

import io
import zipfile
from pathlib import Path
from typing import Any

from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import say
from sure_pipeline.data.eval_logs.samples import EvalLog, PartialLogError, Sample, lacks_an_answer

# A score with one of these reasons says nothing about the model. Older logs have no reason, only this explanation.
_UNSCORED_REASONS = ("grader_failed", "scoring_failed", "excluded")
_NO_GRADE_EXPLANATION = "Grade not found"
_CUT_OFF_REASONS = ("max_tokens", "model_length")


def read(path: Path) -> EvalLog:
    """Reads the log of a finished evaluation of a whole task.

    A sample that was planned but not logged is added with no scores.
    """
    log = _parse_log(path)
    if log.status != "success":
        raise InputError(
            f"The evaluation did not finish: its status is {log.status!r}, and the hard samples may be the missing "
            "ones. Finish it with `inspect eval-retry`, and import the new log."
        )
    if not log.samples:
        raise InputError("The log holds no samples. Run the evaluation again without --no-log-samples.")

    logged = {}
    for inspect_sample in log.samples:
        sample = _convert_sample(inspect_sample)
        logged[sample.id, sample.epoch] = sample
    missing = _find_missing_samples(log, logged)
    samples = [*logged.values(), *missing]
    _require_whole_task(log, samples)
    if missing:
        say(f"Warning: the log lacks {len(missing)} of the {len(samples)} answers that were planned. They are unknown.")
    task_without_package = log.eval.task.rpartition("/")[2]
    return EvalLog(task_without_package, samples)


def _require_whole_task(log: Any, samples: list[Sample]) -> None:
    """Raises InputError if the task has samples that the log does not even name, as after --limit or --sample-id.

    They cannot be added as unknown: without their ids and categories, no other model's answers can be set beside them.
    """
    remedy = "Run it again without --limit or --sample-id. To test on a subset, make that the task's data set."
    covered = len({sample.id for sample in samples})
    size = log.eval.dataset.samples
    if size is not None and covered < size:
        raise PartialLogError(f"{covered} of its task's {size} samples", remedy)

    # A task that makes samples while it runs records only the number with which it started.
    is_size_known = covered == size
    is_selection = log.eval.config.limit is not None or log.eval.config.sample_id is not None
    if is_selection and not is_size_known:
        raise PartialLogError(f"a selection of {covered} samples, from a task of unknown size", remedy)

    if log.results and len(samples) < log.results.total_samples:
        raise PartialLogError(
            f"{len(samples)} of the {log.results.total_samples} answers that were planned",
            "Run the evaluation again, to its end.",
        )


def _parse_log(path: Path) -> Any:
    from inspect_ai.log import read_eval_log

    try:
        # inspect_ai stores long texts and images apart, as attachments. "core" puts them back into the samples.
        if zipfile.is_zipfile(path):
            return read_eval_log(path.absolute(), format="eval", resolve_attachments="core")
        as_utf8 = io.BytesIO(artifacts.read_text(path).encode())
        return read_eval_log(as_utf8, format="json", resolve_attachments="core")
    except Exception as error:  # Its zip, JSON and schema readers each raise their own, and may quote a sample.
        raise InputError(
            "It is neither a whole inspect_ai log nor a samples file of lm-evaluation-harness or lmms-eval "
            f"({type(error).__name__}). Name a .eval or .json log, or the samples file from --log_samples. If it is "
            "one, copy it again."
        ) from None


def _find_missing_samples(log: Any, logged: dict[tuple[str, int], Sample]) -> list[Sample]:
    """Returns a sample without scores for each id and epoch that the evaluation should have logged but did not.

    Such a sample gets the outcome "unknown", so leaving out a hard one cannot improve the result.
    """
    categories = {sample.id: sample.category for sample in logged.values()}
    epochs = log.eval.config.epochs or 1  # Unset means one round.
    missing = []
    planned_ids = log.eval.dataset.sample_ids or list(categories)  # An old log does not list them.
    for planned_id in planned_ids:
        sample_id = str(planned_id)
        for epoch in range(1, epochs + 1):
            if (sample_id, epoch) not in logged:
                missing.append(Sample(sample_id, epoch, category=categories.get(sample_id, "")))
    return missing


def _convert_sample(inspect_sample: Any) -> Sample:
    stop_reasons = [choice.stop_reason for choice in inspect_sample.output.choices]
    return Sample(
        id=str(inspect_sample.id),
        epoch=inspect_sample.epoch,
        input_digest=_digest_input(inspect_sample),
        category=str(inspect_sample.metadata.get("category") or ""),
        scores=_read_scores(inspect_sample),
        is_empty=lacks_an_answer(inspect_sample.output.completion),
        is_cut_off=bool(inspect_sample.limit) or any(reason in _CUT_OFF_REASONS for reason in stop_reasons),
    )


def _digest_input(inspect_sample: Any) -> str:
    prompt = inspect_sample.input
    if not isinstance(prompt, str):
        messages = []
        for message in prompt:
            # A message's id is random, so only its role and content identify it.
            messages.append(message.model_dump(mode="json", include={"role", "content"}, exclude_none=True))
        prompt = messages
    return digests.of_value([prompt, inspect_sample.choices, inspect_sample.target])


def _read_scores(inspect_sample: Any) -> dict[str, object]:
    """Returns the scores by name. One that says nothing about the model is None.

    A scorer that gives a dict has one score for each key, named `scorer,key`.
    """
    if inspect_sample.error or inspect_sample.invalidation or not inspect_sample.scores:
        return {}
    scores: dict[str, object] = {}
    for scorer, score in inspect_sample.scores.items():
        values = score.value if isinstance(score.value, dict) else {"": score.value}
        is_meaningful = _has_reply(inspect_sample) and _was_graded(score)
        for key, value in values.items():
            name = f"{scorer},{key}" if key else scorer
            scores[name] = value if is_meaningful else None
    return scores


def _has_reply(inspect_sample: Any) -> bool:
    """Returns whether the model replied at all. A limit, its server or a content filter may have kept it from that."""
    output = inspect_sample.output
    if output.error or any(choice.stop_reason == "content_filter" for choice in output.choices):
        return False
    return bool(output.choices or output.completion)


def _was_graded(score: Any) -> bool:
    return score.reason not in _UNSCORED_REASONS and not (score.explanation or "").startswith(_NO_GRADE_EXPLANATION)
