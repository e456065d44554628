"""Checkpoints to resume from. Their folder is named by a digest of all that affects the run, so runs never mix."""

import shutil
import time
from pathlib import Path

from sure_pipeline.core import artifacts, digests, workspace
from sure_pipeline.training.job import Job

_MARKER = "complete.json"
# These do not change what is trained. The refusal bias is built in afterwards, and a parent goes by its digest.
WITHOUT_EFFECT = {"checkpoint_minutes", "loader_workers", "report_to", "refusal_bias", "dev_suites", "start_from"}
_SECONDS_KEPT = 14 * 24 * 3600


def folder_for(job: Job, *circumstances: object) -> Path:
    recipe = job.model_dump(exclude={"dataset": True, "model": True, "scratch": True, "config": WITHOUT_EFFECT})
    return workspace.CHECKPOINTS / digests.of_value([recipe, *circumstances])


def latest(folder: Path) -> Path | None:
    """Returns the newest checkpoint whose files all match their recorded hashes."""
    sealed = sorted((marker.parent for marker in folder.glob(f"checkpoint-*/{_MARKER}")), key=step_of, reverse=True)
    return next((each for each in sealed if _is_intact(each)), None)


def step_of(checkpoint: Path) -> int:
    return int(checkpoint.name.removeprefix("checkpoint-"))


def seal(checkpoint: Path) -> None:
    """Marks a checkpoint complete, then removes the older ones. Call it after every rank has written its part."""
    artifacts.write_json(checkpoint / _MARKER, digests.of_files(checkpoint, lambda name: name != _MARKER))
    for other in checkpoint.parent.glob("checkpoint-*"):
        if other != checkpoint:
            shutil.rmtree(other, ignore_errors=True)


def discard(folder: Path) -> None:
    """Removes a finished run's checkpoints, and those of any run that has not been resumed for two weeks."""
    for each in list(workspace.CHECKPOINTS.glob("*")):
        if each == folder or each.stat().st_mtime < time.time() - _SECONDS_KEPT:
            shutil.rmtree(each, ignore_errors=True)


def _is_intact(checkpoint: Path) -> bool:
    expected = artifacts.read_json(checkpoint / _MARKER, dict[str, str])
    return not digests.first_difference(expected, digests.of_files(checkpoint, expected.__contains__))
