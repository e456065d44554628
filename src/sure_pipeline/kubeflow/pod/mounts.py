"""Names what the pipeline mounts into each pod, and sets up a step's workspace from those mounts."""

import contextlib
import filecmp
import os
from collections.abc import Iterator
from pathlib import Path

import filelock

from sure_pipeline.core import artifacts, env, workspace
from sure_pipeline.core.progress import say
from sure_pipeline.core.workspace import resource
from sure_pipeline.run import journal

VOLUME, WORKSPACE = "sure-workspace", "/workspace"
CONFIG, SETTINGS, SECRETS = "sure-config", "sure-settings", "sure-secrets"
MOUNTS = "/etc/sure"
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
SECONDS_BETWEEN_TRIES = 5.0
BUILT_IN_DATA = ("data/starter", "data/open-ended", "data/other-languages")


def mounted(name: str) -> Path:
    return Path(os.environ.get(env.MOUNTS, MOUNTS), name)


def on_cluster() -> bool:
    return env.WITHOUT_CONTAINERS not in os.environ and mounted(CONFIG).is_dir()


def enter() -> None:
    """Exports each mounted setting and secret as an environment variable, so that any `api_key_env` works."""
    if on_cluster():
        for file in (*mounted(SETTINGS).glob("*"), *mounted(SECRETS).glob("*")):
            if file.name.isidentifier() and file.is_file():
                os.environ[file.name] = file.read_text().strip()


@contextlib.contextmanager
def volume_lock() -> Iterator[None]:
    """Lets one step at a time use the volume. Two runs can interleave, as each step has its own plan and inputs."""
    if journal.is_kept() or not on_cluster():  # `sure run` holds this lock itself.
        yield
        return
    workspace.STATE.mkdir(exist_ok=True)
    lock = filelock.FileLock(workspace.RUN_LOCK)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        say("  A step of another run is working on this volume. Waiting for it.")
        lock.acquire(poll_interval=SECONDS_BETWEEN_TRIES)
    try:
        yield
    finally:
        lock.release()


def set_up_workspace() -> None:
    """Copies the ConfigMap's files over those on the volume, because the ConfigMap is the only source of settings."""
    if not on_cluster():
        return
    for file in mounted(CONFIG).glob("[!.]*"):
        is_calibration = file.suffix == ".json" and "refusal" in (held := artifacts.read_json(file, dict))
        home = workspace.CALIBRATIONS / Path(str(held["judge"])).stem.lstrip(".") if is_calibration else Path()
        if not ((home / file.name).is_file() and filecmp.cmp(file, home / file.name, shallow=False)):
            artifacts.write_atomically(home / file.name, file.read_bytes())
    # A file that is already there may hold a user's edits.
    for name in (name for name in BUILT_IN_DATA if name in workspace.PARAMS.read_text(encoding="utf-8")):
        for file in filter(Path.is_file, resource(name).rglob("*")):
            if not (copy := name / file.relative_to(resource(name))).exists():
                artifacts.write_atomically(copy, file.read_bytes())
