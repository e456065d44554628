"""Names what the pipeline mounts into each pod, and sets up a step's workspace from those mounts.

A *step* is one task of the Kubeflow pipeline, and has a pod of its own. The *workspace* is the folder that holds
params.yaml and what is kept between runs. In a pod it is a shared volume, and it is the current folder.
"""

import contextlib
import filecmp
import os
from collections.abc import Iterator
from pathlib import Path

import filelock

from sure_pipeline.core import artifacts, env, workspace
from sure_pipeline.core.progress import say
from sure_pipeline.run import journal

VOLUME = "sure-workspace"
"""The volume that holds the workspace, which all steps share."""
WORKSPACE = "/workspace"
"""Where that volume is mounted."""
CONFIG = "sure-config"
"""The ConfigMap of files: params.yaml, the safety policy, plug-ins, and calibrations (measurements of a judge)."""
SETTINGS = "sure-settings"
"""The ConfigMap of environment variables."""
SECRETS = "sure-secrets"
"""The Secret of environment variables and keys."""
MOUNTS = "/etc/sure"
"""The folder in which the two ConfigMaps and the Secret are mounted, each in a subfolder of its name."""

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
"""The label that puts a pod or a job in a queue of Kueue, which admits it when the queue's quota has room."""
SECONDS_BETWEEN_LOCK_TRIES = 5.0
BUILT_IN_DATA = ("data/starter", "data/open-ended", "data/other-languages")
"""The data sets that ship with the package, by their paths both there and in a workspace."""


def on_cluster() -> bool:
    """Returns whether this process is a step in a pod, or in a container that stands in for one.

    The sign of that is the mounted ConfigMap. But `sure run` may itself be in such a pod, and start its steps as plain
    local processes. They see the mount too, so it sets `env.WITHOUT_CONTAINERS` for them.
    """
    return env.WITHOUT_CONTAINERS not in os.environ and _mount_path(CONFIG).is_dir()


def export_variables() -> None:
    """Exports each mounted setting and secret as an environment variable.

    They are mounted as files, one for each variable. The compiled pipeline cannot list them in advance, because a
    model server's `api_key_env` setting in params.yaml may name any variable.
    """
    if not on_cluster():
        return
    for mount in (SETTINGS, SECRETS):
        for file in _mount_path(mount).glob("*"):
            if file.name.isidentifier() and file.is_file():
                os.environ[file.name] = file.read_text().strip()


@contextlib.contextmanager
def volume_lock() -> Iterator[None]:
    """Lets one step at a time use the volume.

    The steps of two runs may take turns. That is safe, because Kubeflow hands each step its settings and its inputs.
    """
    if journal.is_under_sure_run() or not on_cluster():  # `sure run` holds this lock for all of its steps.
        yield
        return
    workspace.STATE.mkdir(exist_ok=True)
    lock = filelock.FileLock(workspace.RUN_LOCK)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        say("  A step of another run is working on this volume. Waiting for it.")
        lock.acquire(poll_interval=SECONDS_BETWEEN_LOCK_TRIES)
    try:
        yield
    finally:
        lock.release()


def set_up_workspace() -> None:
    """Puts the ConfigMap's files, and the built-in data that params.yaml names, on the volume."""
    if on_cluster():
        _copy_config_map()  # First, because it brings the params.yaml that the next call reads.
        _copy_built_in_data()


def _mount_path(name: str) -> Path:
    return Path(os.environ.get(env.MOUNTS, MOUNTS), name)


def _copy_config_map() -> None:
    """Copies the ConfigMap's files over those on the volume, because the ConfigMap is the only source of settings."""
    for file in _mount_path(CONFIG).glob("[!.]*"):  # The hidden entries are Kubernetes' own.
        copy = _destination_folder(file) / file.name
        is_current = copy.is_file() and filecmp.cmp(file, copy, shallow=False)
        if not is_current:
            artifacts.write_atomically(copy, file.read_bytes())


def _destination_folder(file: Path) -> Path:
    """Returns where a ConfigMap's file belongs, since a ConfigMap has no folders.

    A calibration goes in its judge's folder. All else goes in `Path()`, the current folder, which is the workspace.
    """
    if file.suffix != ".json":
        return Path()
    contents = artifacts.read_json(file, dict)
    is_calibration = "refusal" in contents  # Every calibration has scores for detecting refusals.
    if not is_calibration:
        return Path()
    # `judge` is a digest that identifies the judge. It is cut to a plain name, which cannot lead to another folder.
    judge = Path(str(contents["judge"])).stem.lstrip(".")
    return workspace.CALIBRATIONS / judge


def _copy_built_in_data() -> None:
    """Copies each built-in data set that params.yaml mentions."""
    params_text = workspace.PARAMS.read_text(encoding="utf-8")
    for folder in BUILT_IN_DATA:
        if folder not in params_text:
            continue
        packaged = workspace.resource(folder)
        for file in packaged.rglob("*"):
            copy = folder / file.relative_to(packaged)
            if file.is_file() and not copy.exists():  # A file that is already there may hold a user's edits.
                artifacts.write_atomically(copy, file.read_bytes())
