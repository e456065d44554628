"""Trains in worker processes, then reloads the model in this process to check that it was saved correctly."""

import contextlib
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from sure_pipeline.core import artifacts, digests, tables, workspace
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.progress import note_progress
from sure_pipeline.training import checkpoints
from sure_pipeline.training.job import Job, Recipe, Step, TrainingRecord
from sure_pipeline.training.launcher import launch


def digest_of_rows(dataset: Path) -> str:
    return digests.of_value([digests.of_file(dataset / f"{split}.parquet") for split in tables.SPLITS])


def fine_tune(
    recipe: Recipe,
    dataset: Path,
    excluded: Collection[str],
    model: Path,
    on_step: Callable[[Step], None] = lambda _: None,
) -> TrainingRecord:
    with tempfile.TemporaryDirectory() as scratch, _unpacked(dataset) as shared:
        job = Job(
            **dict(recipe),
            dataset=shared,
            dataset_digest=digest_of_rows(dataset),
            excluded=sorted(excluded),
            model=model,
            scratch=Path(scratch),
        )
        job.steps_file.touch()
        bytes_read = 0

        def look() -> None:
            nonlocal bytes_read
            with job.steps_file.open("rb") as file:
                file.seek(bytes_read)
                for line in (line for line in file.readlines() if line.endswith(b"\n")):
                    bytes_read += len(line)
                    note_progress()
                    on_step(Step.model_validate_json(line))

        artifacts.write_json(job.scratch / "job.json", job)
        launch(job.config, job.scratch / "job.json", look)
        # A launcher can exit with 0 after a rank has died.
        if not job.outcome_file.exists():
            raise SureError("Training ended without saving a model. The cause is printed above.")
        # Imported only now, because its libraries take memory that the workers could have used.
        from sure_pipeline.training.verification import verify_saved

        outcome = verify_saved(job, artifacts.read_json(job.outcome_file, TrainingRecord))
    checkpoints.discard(outcome.checkpoints)
    return outcome


@contextlib.contextmanager
def _unpacked(dataset: Path) -> Iterator[Path]:
    """Unpacks one copy for all ranks to memory-map. Leftovers are overwritten, as a workspace has one run at a time."""
    workspace.TABLES.mkdir(parents=True, exist_ok=True)
    try:
        for split in tables.SPLITS:
            tables.unpack(dataset / f"{split}.parquet", workspace.TABLES / f"{split}.arrow")
        yield workspace.TABLES
    finally:
        shutil.rmtree(workspace.TABLES, ignore_errors=True)
