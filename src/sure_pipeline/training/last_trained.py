"""Caches the last trained model, so that a run which changes only `train.refusal_bias` need not train again.

The *refusal bias* shifts how readily the model refuses, by an edit to its weights after training. The copy here is from
before that edit. Only one model is kept.
"""

import shutil
from collections.abc import Collection
from contextlib import AbstractContextManager
from pathlib import Path

from pydantic import BaseModel

from sure_pipeline.core import artifacts, digests, locks, workspace
from sure_pipeline.models import model_digests
from sure_pipeline.training.job import SETTINGS_WITHOUT_EFFECT, Recipe, TrainingRecord
from sure_pipeline.training.launcher import digest_dataset

_ENTRY_FILE = workspace.LAST_TRAINED / "record.json"
_MODEL_FOLDER = workspace.LAST_TRAINED / "model"


class _Entry(BaseModel):
    key: str
    """The result of `compute_key`."""
    digest: str
    """The digest of the model's files."""
    outcome: TrainingRecord
    """The record of the model's training, such as its losses."""


def compute_key(recipe: Recipe, dataset: Path, excluded: Collection[str]) -> str:
    """Returns the digest of all that decides the trained weights.

    Args:
        recipe: The base model and the settings. Settings that do not affect the training steps are ignored. The refusal
            bias is one, since it is built in afterwards.
        dataset: The data set's folder.
        excluded: The ids of the rows that are left out.
    """
    settings = recipe.model_dump(exclude={"config": SETTINGS_WITHOUT_EFFECT})
    return digests.of_value([settings, digest_dataset(dataset), sorted(excluded)])


def restore(key: str, model_folder: Path) -> TrainingRecord | None:
    """Copies the kept model to `model_folder`, which must not exist yet, and returns the record of its training.

    Returns None, and copies nothing, unless the kept model has this key and is intact.
    """
    with _lock():
        if not _ENTRY_FILE.exists():
            return None
        entry = artifacts.read_json(_ENTRY_FILE, _Entry)
        if entry.key != key or model_digests.of_version(_MODEL_FOLDER) != entry.digest:
            return None
        shutil.copytree(_MODEL_FOLDER, model_folder)
        return entry.outcome


def keep(key: str, model_folder: Path, record: TrainingRecord) -> None:
    """Keeps a copy of a model, in place of the one before.

    The entry is written last, so `restore` never finds a copy that was interrupted.

    Args:
        key: The result of `compute_key`.
        model_folder: The folder of the model that has just been trained.
        record: The record of its training.
    """
    entry = _Entry(key=key, digest=model_digests.of_version(model_folder), outcome=record)
    with _lock():
        shutil.rmtree(workspace.LAST_TRAINED, ignore_errors=True)
        shutil.copytree(model_folder, _MODEL_FOLDER)
        artifacts.write_json(_ENTRY_FILE, entry)


def discard() -> None:
    """Removes the kept model, if there is one."""
    with _lock():
        shutil.rmtree(workspace.LAST_TRAINED, ignore_errors=True)


def _lock() -> AbstractContextManager[None]:
    return locks.exclusive("last-trained", "copying its trained model")
