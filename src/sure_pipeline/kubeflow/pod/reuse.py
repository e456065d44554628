"""Keeps each stage's output on the volume, so that a later run with the same plan and inputs need not make it again.

This stands in for Kubeflow's cache, which the pipelines switch off. That cache goes by which step wrote an input, and
not by its content, so one rerun would make all later stages rerun. Nor does it notice that an output's files are gone.
"""

import contextlib
import os
import shutil
import time
from collections.abc import Mapping
from pathlib import Path

from sure_pipeline.core import artifacts, digests, workspace
from sure_pipeline.core.errors import SureError
from sure_pipeline.run import graph

STAGES = ("curate", "annotate", "validate", "train", "generate", "judge")
"""The stages whose output is reused, in order. The others depend on the registry's present state."""
_SECONDS_PER_DAY = 24 * 3600


def compute_key(stage: str, plan: str, folders: Mapping[str, Path]) -> str:
    """Returns the name under which a stage's output is kept: a digest of all that it reads.

    Args:
        stage: The stage's name.
        plan: Its plan, as JSON.
        folders: The output folder of each stage that it reads from.
    """
    input_hashes = {}
    for name, part in graph.inputs_of(stage).items():
        manifest = artifacts.read_manifest(folders[part.stage])
        input_hashes[name] = digests.select_subfolder(manifest.files, part.folder)
    return f"{stage}-{digests.of_value([plan, input_hashes])}"


def find(key: str) -> Path | None:
    """Returns the folder that is kept under a key, or None if there is none or any of its files is lost or changed."""
    folder = workspace.STEP_OUTPUTS / key
    try:
        artifacts.verify(folder)
    except SureError:
        return None
    os.utime(folder)  # It counts as used.
    return folder


def keep(key: str, output: Path) -> None:
    """Keeps a copy of a stage's output, in place of any that has this key."""
    artifacts.copy_atomically(output, workspace.STEP_OUTPUTS / key)


def list_ready_stages(plans: Path) -> list[str]:
    """Returns the stages that are sure to be reused, given the folder of a run's plans. They need no GPU.

    The list ends at the first stage that must run. A later one may still be reused, if its inputs come out the same.
    """
    folders: dict[str, Path] = {}
    for stage in STAGES:
        plan = (plans / f"{stage}.json").read_text(encoding="utf-8")
        folder = find(compute_key(stage, plan, folders))
        if folder is None:
            break
        folders[stage] = folder
    return list(folders)


def remove_unused(parent: Path, days: int) -> None:
    """Removes each of a folder's subfolders that has not been written or used for this many days."""
    for folder in list(parent.glob("*")):
        with contextlib.suppress(FileNotFoundError):  # Another run may be moving or removing it.
            if folder.stat().st_mtime < time.time() - days * _SECONDS_PER_DAY:
                shutil.rmtree(folder, ignore_errors=True)
