"""What the pipeline mounts into each pod, and how a step makes a workspace of it."""

import os
import shutil
from pathlib import Path

from sure_pipeline.core import artifacts, workspace
from sure_pipeline.core.workspace import resource

VOLUME, WORKSPACE = "sure-workspace", "/workspace"
CONFIG, SETTINGS, SECRETS = "sure-config", "sure-settings", "sure-secrets"
MOUNTS = "/etc/sure"
LOCAL = "SURE_UNTIL"
"""Set by `sure run --engine kfp`, which may itself run in a pod."""


def mounted(name: str) -> Path:
    return Path(os.environ.get("SURE_MOUNTS", MOUNTS), name)


def on_cluster() -> bool:
    return LOCAL not in os.environ and mounted(CONFIG).is_dir()


def enter() -> None:
    """Each key of the settings and the secrets becomes a variable, so that any `api_key_env` works."""
    if on_cluster():
        for file in (*mounted(SETTINGS).glob("*"), *mounted(SECRETS).glob("*")):
            if file.name.isidentifier() and file.is_file():
                os.environ[file.name] = file.read_text().strip()


def furnish() -> None:
    """The ConfigMap is the one source of the settings, so each run copies it over what the volume holds."""
    if not on_cluster():
        return
    for file in mounted(CONFIG).glob("[!.]*"):
        is_calibration = file.suffix == ".json" and "refusal" in (held := artifacts.read_json(file, dict))
        home = workspace.CALIBRATIONS / str(held["judge"]) if is_calibration else Path()
        artifacts.write_atomically(home / file.name, file.read_bytes())
    for name in ("data/starter", "data/cpu-full", "data/open-ended"):
        if name in workspace.PARAMS.read_text(encoding="utf-8"):
            shutil.copytree(resource(name), name, dirs_exist_ok=True, copy_function=shutil.copyfile)
