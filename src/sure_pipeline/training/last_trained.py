"""Keeps the last trained model as it was before any refusal bias, so that another bias needs no training."""

import shutil
from collections.abc import Callable, Collection
from pathlib import Path

from pydantic import BaseModel

from sure_pipeline.core import artifacts, digests, workspace
from sure_pipeline.core.progress import summarize
from sure_pipeline.models import model_digests
from sure_pipeline.training.checkpoints import WITHOUT_EFFECT
from sure_pipeline.training.fine_tune import digest_of_rows, fine_tune
from sure_pipeline.training.job import Recipe, Step, TrainingRecord

_RECORD, _MODEL = workspace.LAST_TRAINED / "record.json", workspace.LAST_TRAINED / "model"


class _Kept(BaseModel):
    key: str
    digest: str
    outcome: TrainingRecord


def train_or_reuse(
    recipe: Recipe, dataset: Path, excluded: Collection[str], model: Path, on_step: Callable[[Step], None]
) -> TrainingRecord:
    settings = recipe.model_dump(exclude={"config": WITHOUT_EFFECT})
    key = digests.of_value([settings, digest_of_rows(dataset), sorted(excluded)])
    kept = artifacts.read_json(_RECORD, _Kept) if _RECORD.exists() else None
    if kept and kept.key == key and model_digests.of_version(_MODEL) == kept.digest:
        summarize("same data and settings, so the last trained model is reused")
        shutil.copytree(_MODEL, model)
        return kept.outcome
    outcome = fine_tune(recipe, dataset, excluded, model, on_step)
    resumed = f", resumed from step {outcome.resumed_from_step}" if outcome.resumed_from_step else ""
    summarize(f"{len(outcome.losses)} steps on {outcome.rows} rows{resumed}")
    shutil.rmtree(workspace.LAST_TRAINED, ignore_errors=True)
    if recipe.config.nodes == 1:  # The other nodes would wait for a training that never starts.
        shutil.copytree(model, _MODEL)
        artifacts.write_json(_RECORD, _Kept(key=key, digest=model_digests.of_version(model), outcome=outcome))
    return outcome
