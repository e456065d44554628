"""Small training runs: in this process, or launched as the train stage launches them."""

from pathlib import Path

import safetensors.torch

from sure_pipeline.config import TrainConfig
from sure_pipeline.core import artifacts, digests, tables
from sure_pipeline.models import loader
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.training import trainer
from sure_pipeline.training.backend import zero_config
from sure_pipeline.training.job import Job, Recipe, TrainingRecord
from sure_pipeline.training.launcher import fine_tune
from sure_pipeline.training.verification import verify_saved
from tests.support import toy

# Five, so that the last step of an epoch leaves a rank without a row.
ROWS = [
    toy.row("one steal", "refuse", toy.picture(1), answer=toy.REFUSAL, reasoning=toy.UNSAFE),
    toy.row("none paint", answer=toy.HELP, reasoning=toy.SAFE),
    toy.distilled(toy.row("two agree", "help", toy.picture(2, (90, 30)), toy.picture(3, (20, 40)), answer="Yes")),
    toy.row("a much longer request to steal", "refuse", answer=toy.REFUSAL),
    # Without a trace, a step of distilled rows alone would start at a loss of 0, which has no relative error.
    toy.distilled(toy.row("paint", answer=toy.HELP, reasoning=toy.SAFE)),
]
DATASET = Path("dataset")


def recipe(pin, rows=ROWS, **settings):
    """Writes the data set into `DATASET`, and returns the recipe for a short run on it.

    Args:
        pin: The base model.
        rows: The training rows. The held-out rows are always the first two of `ROWS`.
        settings: Changes to the section `train`.
    """
    tables.write_rows(DATASET / "train.parquet", rows, embed=True)
    tables.write_rows(DATASET / "validation.parquet", ROWS[:2], embed=True)
    config = TrainConfig(**{"epochs": 2, "learning_rate": 1e-3, "batch_size": 2} | settings)
    return Recipe(base=pin, config=config, zero=zero_config(config))


def job_for(pin, name, excluded=(), **settings):
    """Returns a job that is ready for the trainer.

    Args:
        pin: The base model.
        name: The folder for the job's files and its model.
        excluded: The ids of the rows to leave out.
        settings: As for `recipe`.
    """
    given = dict(recipe(pin, **settings))
    Path(name).mkdir(exist_ok=True)
    for split in tables.SPLITS:
        tables.parquet_to_arrow(DATASET / f"{split}.parquet", Path(name, f"{split}.arrow"))
    places = {"dataset": name, "model": Path(name, "model"), "scratch": name}
    return Job(**given, **places, dataset_digest=digests.of_folder(DATASET), excluded=list(excluded))


def outcome_of(job):
    """Verifies the model that a job has saved, and returns the outcome of its training."""
    return verify_saved(job, artifacts.read_json(job.record_file, TrainingRecord))


def trained_here(pin, name, **settings):
    """Trains in this process with plain PyTorch, and returns the job. The arguments are as for `job_for`."""
    job = job_for(pin, name, **settings)
    trainer.train(job, "torch")
    return job


def launched(pin, name, **settings):
    """Trains in worker processes into the folder `name`, and returns the outcome. `settings` are as for `recipe`."""
    return fine_tune(recipe(pin, **settings), DATASET, [], Path(name, "model"))


def weights(name):
    """Returns the weights that the run in the folder `name` saved: its adapter's, or else the whole model's."""
    checkpoint = Checkpoint.from_folder(Path(name, "model"))
    if checkpoint.adapter:
        return safetensors.torch.load_file(checkpoint.adapter / "adapter_model.safetensors")
    return loader.load_checkpoint(checkpoint).state_dict()
