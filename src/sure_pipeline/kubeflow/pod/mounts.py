"""Names what the pipeline mounts into each pod, and sets up a step's workspace from those mounts.

A *step* is one task of the Kubeflow pipeline, and has a pod of its own. The *workspace* is the folder that holds
params.yaml and what is kept between runs. In a pod it is a shared volume, and it is the current folder.
"""

import filecmp
import os
from pathlib import Path
from typing import NamedTuple

from sure_pipeline.core import artifacts, env, workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.run import journal

DEFAULT_NAME = "sure"
"""The name of a pipeline that was given none."""
WORKSPACE = "/workspace"
"""Where the volume is mounted."""
MOUNTS = "/etc/sure"
"""The folder in which the ConfigMaps and Secrets are mounted. Its subfolders have these names in every pipeline:"""
CONFIG = "sure-config"
SETTINGS = "sure-settings"
SECRETS = "sure-secrets"
SIGNING_KEY = "sure-signing-key"

NAME_LABEL = "sure-pipeline/name"
STAGE_LABEL = "sure-pipeline/stage"
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
"""The label that puts a pod or a job in a queue of Kueue, which admits it when the queue's quota has room."""
BUILT_IN_DATA = ("data/starter", "data/open-ended", "data/other-languages")
"""The data sets that ship with the package, by their paths both there and in a workspace."""


class Objects(NamedTuple):
    """The names of one pipeline's Kubernetes objects."""

    volume: str
    """The volume that holds the workspace, which all steps share."""
    config: str
    """The ConfigMap of files: params.yaml, the safety policy, plug-ins, and calibrations (measurements of a judge)."""
    settings: str
    """The ConfigMap of environment variables."""
    secrets: str
    """The Secret of environment variables, such as tokens."""
    signing_key: str
    """The Secret with the private key that signs versions. Only the step `register` gets it."""

    @classmethod
    def of(cls, pipeline: str) -> "Objects":
        """Returns the names for the pipeline with this name."""
        return cls(
            volume=f"{pipeline}-workspace",
            config=f"{pipeline}-config",
            settings=f"{pipeline}-settings",
            secrets=f"{pipeline}-secrets",
            signing_key=f"{pipeline}-signing-key",
        )


def on_cluster() -> bool:
    """Returns whether this process is a step in a pod, or in a container that stands in for one.

    The sign of that is the mounted ConfigMap. But `sure run` may itself be in such a pod, and start its steps as plain
    local processes. They see the mount too, so it sets `env.WITHOUT_CONTAINERS` for them.
    """
    return env.WITHOUT_CONTAINERS not in os.environ and _mount_path(CONFIG).is_dir()


def in_pod() -> bool:
    """Returns whether this process is a step on a real cluster, and not in a container that `sure run` started."""
    return on_cluster() and not journal.is_under_sure_run()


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


def require_private_signing_key(path: str | None) -> None:
    """Raises an error if `registry.signing_key` names a file that other steps than `register` could read."""
    if path and not Path(path).is_relative_to(Path(MOUNTS, SIGNING_KEY)):
        raise InputError(
            f"Every step could read the signing key at {path}, also one that loads a model from elsewhere. Move it to "
            f"the Secret NAME-signing-key, where NAME is the pipeline's ({DEFAULT_NAME} by default), and set "
            f"registry.signing_key to {MOUNTS}/{SIGNING_KEY}/FILE."
        )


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
