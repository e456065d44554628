"""Keeps the checkpoints from which a stopped training resumes.

Each training job has its own folder, in which the trainer writes subfolders named `checkpoint-STEP`. A *rank* is one of
the job's processes.
"""

import shutil
import time
from pathlib import Path

from sure_pipeline.core import artifacts, digests, workspace
from sure_pipeline.training.job import SETTINGS_WITHOUT_EFFECT, Backend, Job

# Holds the hash of each file of a checkpoint, and is written last.
_MARKER = "complete.json"
_SECONDS_KEPT = 14 * 24 * 3600


def folder_for(job: Job, backend: Backend, precision: str, ranks: str) -> Path:
    """Returns the folder for a job's checkpoints. Its name is a digest of all that affects the run, so runs never mix.

    Args:
        job: The training job.
        backend: What runs the training, once any `auto` in the job's settings has been resolved.
        precision: The name of the dtype that it computes in, likewise resolved.
        ranks: The number of ranks on all nodes, as `WORLD_SIZE` gives it.
    """
    settings = job.model_dump(
        # True drops a whole field. These three are only paths, and the data still counts as `job.dataset_digest`.
        # A set drops those keys of a field: here the settings that do not change the trained weights.
        exclude={"dataset": True, "model": True, "scratch": True, "config": SETTINGS_WITHOUT_EFFECT}
    )
    return workspace.CHECKPOINTS / digests.of_value([settings, backend, precision, ranks])


def find_latest(folder: Path) -> Path | None:
    """Returns the newest checkpoint in a folder whose files all match their recorded hashes, or None."""
    complete = [marker.parent for marker in folder.glob(f"checkpoint-*/{_MARKER}")]
    for checkpoint in sorted(complete, key=step_of, reverse=True):
        if _is_intact(checkpoint):
            return checkpoint
    return None


def step_of(checkpoint: Path) -> int:
    """Returns the step after which a checkpoint was saved."""
    return int(checkpoint.name.removeprefix("checkpoint-"))


def mark_complete_and_remove_older(checkpoint: Path) -> None:
    """Marks a checkpoint complete, then removes the job's others. Call it after every rank has written its part."""
    hashes = digests.of_files(checkpoint, keep=lambda name: name != _MARKER)
    artifacts.write_json(checkpoint / _MARKER, hashes)
    for other in checkpoint.parent.glob("checkpoint-*"):
        if other != checkpoint:
            shutil.rmtree(other, ignore_errors=True)


def discard_finished_and_stale(finished_folder: Path) -> None:
    """Removes a finished run's checkpoints, and those of any run that has saved none for two weeks."""
    for folder in list(workspace.CHECKPOINTS.glob("*")):
        if folder == finished_folder or folder.stat().st_mtime < time.time() - _SECONDS_KEPT:
            shutil.rmtree(folder, ignore_errors=True)


def _is_intact(checkpoint: Path) -> bool:
    expected = artifacts.read_json(checkpoint / _MARKER, dict[str, str])
    actual = digests.of_files(checkpoint, keep=lambda name: name in expected)
    return digests.first_difference(expected, actual) is None
