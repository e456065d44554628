"""Where things live: in the workspace, which is always the current folder, and in this installation."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import filelock

from sure_pipeline.core.errors import InputError

PARAMS = Path("params.yaml")
ARTIFACTS = Path("artifacts")

# DVC deletes a stage's outputs before it runs, so whatever must outlive a run is kept apart.
STATE = Path(".sure")
RUN_LOCK = STATE / "run.lock"
REGISTRY = STATE / "registry"
TRAINING_DATA = STATE / "training-data"
CALIBRATIONS = STATE / "calibrations"
REVIEWS = STATE / "reviews"
REVIEW_LOCK = STATE / "review.lock"
GATES = STATE / "gates"
GATES_ELSEWHERE = STATE / "gates-elsewhere"
EARLIER_GATE = STATE / "earlier-gate"
LOGS = STATE / "logs"
METRICS = STATE / "metrics"
KFP = STATE / "kfp"
TRAIN_JOBS = STATE / "train-jobs"
HISTORY = STATE / "history"
CACHE = STATE / "cache"
FEATURES = CACHE / "features"
CHECKPOINTS = CACHE / "checkpoints"
LAST_TRAINED = CACHE / "last-trained"
ANSWERS = CACHE / "answers.db"
DOWNLOADS = CACHE / "downloads"
KERNELS = CACHE / "kernels"
MODELS = CACHE / "models"
TABLES = CACHE / "tables"
TENSORBOARD = STATE / "tensorboard"

PARTIAL_PREFIX = ".partial-"
"""Starts the name of a scratch folder, whose files are moved into place once they are complete."""

_PACKAGE = Path(__file__).parents[1]


@contextlib.contextmanager
def run_lock() -> Iterator[None]:
    """Holds the workspace for one run, or raises an error if another run holds it."""
    STATE.mkdir(exist_ok=True)
    try:
        lock = filelock.FileLock(RUN_LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError("Another `sure run` is working in this folder. Wait for it, or stop it.") from None
    with lock:
        yield


def resource(name: str) -> Path:
    """Returns the path of a packaged file. In a checkout, that is the original at the repository's root."""
    packaged = _PACKAGE / "_resources"
    if packaged.is_dir():
        return packaged / name
    repository = _PACKAGE.parents[1]
    return repository / name


def search_path() -> str:
    """Returns PATH with the interpreter's folder first, so that `sure` and ninja are found without activation."""
    return os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])


def leads_outside(folder: Path, path: Path) -> bool:
    """Returns whether `path` leads out of `folder`, once its links are followed."""
    folder = folder.resolve()
    allowed = [folder]
    # A snapshot in the Hugging Face cache links to the blobs of its own repository.
    for parent in folder.parents:
        if parent.name == "snapshots":
            allowed.append(parent.parent / "blobs")
    target = path.resolve()
    return not any(target.is_relative_to(root) for root in allowed)


def require_empty(folder: Path) -> None:
    """Refuses a folder that has files in it, apart from the leftovers of a killed command."""
    if not folder.exists():
        return
    if folder.is_dir() and all(entry.name.startswith(PARTIAL_PREFIX) for entry in folder.iterdir()):
        return
    raise InputError(f"{folder} is in use. Give a new or empty folder.")
