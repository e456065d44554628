"""Starts this node's training workers, follows their steps, and checks the model that they saved.

A *worker*, or *rank*, is one training process, and each GPU has one. The train stage calls `fine_tune` on the first
node. Any other nodes call `join`.
"""

import contextlib
import importlib
import shutil
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from sure_pipeline.config import SECONDS_TO_CHECKPOINT, TrainConfig
from sure_pipeline.core import artifacts, digests, locks, processes, progress, signals, tables, workspace
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.training import checkpoints, torchrun
from sure_pipeline.training.job import Job, Recipe, Step, TrainingRecord

_POLL_SECONDS = 1


def fine_tune(
    recipe: Recipe,
    dataset: Path,
    excluded: Collection[str],
    model_folder: Path,
    on_step: Callable[[Step], None] = lambda step: None,
) -> TrainingRecord:
    """Trains a model in worker processes, and then reloads it in this one to check that it was saved correctly.

    Training resumes from a checkpoint of the same job, if there is one. The checkpoints are removed on success.

    Args:
        recipe: The base model and the settings. The workers get it as a `Job`, which adds the data and the folders.
        dataset: The folder with `train.parquet` and `validation.parquet`.
        excluded: The ids of the rows to leave out.
        model_folder: The folder to save the model in.
        on_step: Called with the figures of each training step, within about a second of it.
    """
    with tempfile.TemporaryDirectory() as scratch, _unpack_dataset(dataset) as unpacked_dataset:
        job = Job(
            **dict(recipe),
            dataset=unpacked_dataset,
            dataset_digest=digest_dataset(dataset),
            excluded=sorted(excluded),
            model=model_folder,
            scratch=Path(scratch),
        )
        job_file = job.scratch / "job.json"
        artifacts.write_json(job_file, job)
        step_reader = _StepReader(job.steps_file, on_step)
        trains_on_gpu = torchrun.count_gpus(job.config) > 0

        def follow_workers() -> None:
            step_reader.report_new_steps()
            if trains_on_gpu:  # The host has a core and memory to spare, so the check's slow imports can be done now.
                importlib.import_module("sure_pipeline.training.verification")
                importlib.import_module("peft")

        _run_past_setbacks(job, job_file, on_poll=follow_workers)
        if not job.record_file.exists():  # torchrun can exit with 0 after a rank has died.
            raise SureError("Training ended without saving a model. The cause is printed above.")

        # Imported late, because on a CPU its libraries take memory that the workers could have used.
        from sure_pipeline.training.verification import verify_saved

        record = verify_saved(job, artifacts.read_json(job.record_file, TrainingRecord))
    checkpoints.discard_finished_and_stale(record.checkpoints)
    return record


def join(config: TrainConfig) -> None:
    """Runs the workers of a node other than the first, for `sure join`. They receive the job from the first node."""
    rank = torchrun.node_rank()  # The number of this node, not of a worker.
    if not 0 < rank < config.nodes:
        raise InputError(f"Joining needs train.nodes above 1, and a NODE_RANK from 1 to one less; it is {rank}.")
    signals.interrupt_once()  # A second stop signal must not cut short the saving of a checkpoint.
    _run_workers(config, job_file=None, on_poll=lambda: None)


def digest_dataset(dataset: Path) -> str:
    """Returns the digest of a data set's rows, without its README and its other files."""
    return digests.of_value([digests.of_file(dataset / f"{split}.parquet") for split in tables.SPLITS])


def _run_past_setbacks(job: Job, job_file: Path, on_poll: Callable[[], None]) -> None:
    """Runs the workers, and starts them again each time that one has met a failure which it can then avoid."""
    while True:
        try:
            _run_workers(job.config, job_file, on_poll)
            return
        except SureError:
            # This process cannot restart other nodes. There, the next run avoids the failure.
            if not job.setback_file.exists() or job.config.nodes > 1:
                raise
        job.setback_file.unlink()
        progress.say("  Training starts again, from its last checkpoint.")


def _run_workers(config: TrainConfig, job_file: Path | None, on_poll: Callable[[], None]) -> None:
    """Runs this node's workers until they exit, calling `on_poll` every second. None outlives this function."""
    launch = torchrun.build_launch(config, job_file)
    # Our own messages go to standard error. A worker's standard output has only libraries' messages, so it is shown
    # only with --verbose. It needs a real file, which in a notebook sys.__stderr__ is and sys.stderr is not.
    library_output = sys.__stderr__ if progress.is_verbose() else subprocess.DEVNULL
    process = processes.Worker(launch.command, launch.environment, stdout=library_output)
    try:
        while process.poll() is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_SECONDS)
            on_poll()
    finally:
        # After an interrupt, the workers are still running. They get SIGTERM, and this long to finish a step and save.
        process.stop(SECONDS_TO_CHECKPOINT)

    message = f"Training failed with exit code {process.returncode}. The cause is printed above."
    if process.returncode == InputError.exit_code:  # Pass on a worker's code for bad input.
        raise InputError(message)
    if process.returncode:
        raise SureError(message)


class _StepReader:
    """Follows the file to which the first rank appends its steps."""

    def __init__(self, file: Path, on_step: Callable[[Step], None]) -> None:
        file.touch()
        self._file = file
        self._on_step = on_step
        self._bytes_read = 0
        self._last_touched = file.stat().st_mtime_ns

    def report_new_steps(self) -> None:
        touched = self._file.stat().st_mtime_ns
        if touched != self._last_touched:  # Before the first step, the worker touches the file as it gets on.
            self._last_touched = touched
            progress.note_progress()

        with self._file.open("rb") as file:
            file.seek(self._bytes_read)
            lines = file.readlines()
        for line in lines:
            if not line.endswith(b"\n"):
                break  # It is still being written.
            self._bytes_read += len(line)
            self._on_step(Step.model_validate_json(line))


@contextlib.contextmanager
def _unpack_dataset(dataset: Path) -> Iterator[Path]:
    """Converts each split to an Arrow file for all ranks to memory-map. Yields their folder, and then removes it."""
    leftovers = list(workspace.TABLES.glob("*"))
    folder = workspace.TABLES / uuid.uuid4().hex
    with locks.shared(workspace.LOCKS / "tables") as is_only_training:
        if is_only_training:  # Then the other folders are those of killed runs.
            for leftover in leftovers:
                shutil.rmtree(leftover, ignore_errors=True)
        folder.mkdir(parents=True)
        try:
            for split in tables.SPLITS:
                tables.parquet_to_arrow(dataset / f"{split}.parquet", folder / f"{split}.arrow")
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
