"""Trains in worker processes, then reloads the model here to prove that it was saved whole."""

import tempfile
from collections.abc import Callable, Collection
from pathlib import Path

from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.progress import note_progress
from sure_pipeline.training import checkpoints
from sure_pipeline.training.job import Job, Recipe, Step, TrainingRecord
from sure_pipeline.training.launching import launch


def fine_tune(
    recipe: Recipe,
    dataset: Path,
    excluded: Collection[str],
    model: Path,
    on_step: Callable[[Step], None] = lambda _: None,
) -> TrainingRecord:
    with tempfile.TemporaryDirectory() as scratch:
        job = Job(
            **dict(recipe),
            dataset=dataset,
            dataset_digest=digests.of_folder(dataset),
            excluded=sorted(excluded),
            model=model,
            scratch=Path(scratch),
        )

        def look() -> None:
            if job.step_file.exists():
                note_progress()
                # Taken away, so that a stalled worker does not seem to report its last step for ever.
                on_step(artifacts.read_json(job.step_file.replace(job.scratch / "seen.json"), Step))

        artifacts.write_json(job.scratch / "job.json", job)
        launch(job.config, job.scratch / "job.json", look)
        # A launcher can exit with 0 after a rank has died.
        if not job.outcome_file.exists():
            raise SureError("Training ended without saving a model. The cause is printed above.")
        # Only now, since its libraries take memory that the workers could use.
        from sure_pipeline.training.verification import verify_saved

        outcome = verify_saved(job, artifacts.read_json(job.outcome_file, TrainingRecord))
    checkpoints.discard(outcome.checkpoints)
    return outcome
