"""Names the paths that the pipeline uses, in the workspace and in this installation.

The *workspace* is the user's folder with `params.yaml`. It is always the current folder, so its paths are relative.
A *judge* labels a model's answers, and the *gate* decides from those labels whether the model may be released.
"""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import filelock

from sure_pipeline.core.errors import InputError

PARAMS = Path("params.yaml")
ARTIFACTS = Path("artifacts")  # The stages' outputs.
DVC_METRICS = Path("metrics", "gate.json")  # A copy of the last gate's figures, for git and `dvc metrics`.

# DVC deletes a stage's outputs before it runs, so whatever must outlive a run is kept apart.
STATE = Path(".sure")
RUN_LOCK = STATE / "run.lock"
LOCKS = STATE / "locks"
REGISTRY = STATE / "registry"
TRAINING_DATA = STATE / "training-data"  # The data of registered versions, unless there is a DVC remote.
CALIBRATIONS = STATE / "calibrations"  # Measurements of each judge against people's labels.
REVIEWS = STATE / "reviews"  # People's labels of a model's answers.
REVIEW_LOCK = STATE / "review.lock"
GATES = STATE / "gates"  # The output of each `sure gate` command.
GATES_ELSEWHERE = STATE / "gates-elsewhere"  # Notes the paths of gates that `sure gate --out` put elsewhere.
EARLIER_GATE = STATE / "earlier-gate"  # A copy of the previous run's `artifacts/gate`.
LOGS = STATE / "logs"
METRICS = STATE / "metrics"  # Each stage's metrics, for Prometheus.
KFP = STATE / "kfp"  # The output of Kubeflow pipelines that ran on this machine.
TRAIN_JOBS = STATE / "train-jobs"  # What the nodes of a training job on a cluster share.
RUN_GATES = STATE / "run-gates"  # On a cluster, a copy of each run's gate folder, by the run's id.
SELECTED = STATE / "selected"  # On a cluster, the checkpoints that a gate pipeline keeps for registering.
HISTORY = STATE / "history"  # Small notes that one run leaves for the next.
CACHE = STATE / "cache"
FEATURES = CACHE / "features"  # The vision tower's output for each image.
CHECKPOINTS = CACHE / "checkpoints"
LAST_TRAINED = CACHE / "last-trained"
ANSWERS = CACHE / "answers.db"
EVENTS = CACHE / "events"  # Copies of the events in the registry's log.
DOWNLOADS = CACHE / "downloads"
KNOWN_FOLDERS = CACHE / "known-folders"  # The digests of models' folders.
CODE_DIGESTS = CACHE / "code-digests"
KERNELS = CACHE / "kernels"  # What vLLM and torch compile.
MODELS = CACHE / "models"  # Local copies of models, by digest, and the scratch folders of model servers.
TABLES = CACHE / "tables"  # The training rows, unpacked while training runs.
STEP_OUTPUTS = CACHE / "step-outputs"  # What the steps of Kubeflow pipelines made, for later runs to reuse.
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
    """Returns the path of a file that ships with the package, given its path from the repository's root.

    A built package has a copy under `_resources`. A checkout has no such folder, so there the original is used.
    """
    packaged = _PACKAGE / "_resources"
    if packaged.is_dir():
        return packaged / name
    repository = _PACKAGE.parents[1]
    return repository / name


def search_path() -> str:
    """Returns PATH with the interpreter's folder first, so that a subprocess finds `sure` and the build tool ninja.

    Both are installed in that folder, which is otherwise on PATH only in an activated venv.
    """
    return os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])


def leads_outside(folder: Path, path: Path) -> bool:
    """Returns whether `path` leads out of `folder`, once its links are followed.

    One way out is allowed: a snapshot in the Hugging Face cache may link to the blobs of its own repository.
    """
    folder = folder.resolve()
    allowed = [folder]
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
