"""`sure prune`: removes what can be made again, and the results of earlier gates that no review needs.

Here a *gate* is the output folder of one evaluation, and a *review* is a person's labelling of its answers.

It leaves the model registry, the registered models' training data, reviews, the measurements of judges, `artifacts`,
and the checkpoints of an unfinished training. It also leaves the models' cached answers, because a reviewer's label
applies to one exact answer. And it leaves any cache that a running command is using, such as a server's models.
"""

import shutil
from pathlib import Path
from typing import NamedTuple

from sure_pipeline.core import workspace
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.progress import say
from sure_pipeline.gate import answers, review_log
from sure_pipeline.models import cache_locks

# A copy of registered weights is named by its SHA-256. Other folders beside it belong to a command that is running.
_DIGEST_GLOB = "[0-9a-f]" * 64


class Pruned(NamedTuple):
    """A folder that is removed."""

    folder: Path
    size_in_bytes: int


def prune(*, dry_run: bool) -> list[Pruned]:
    """Removes the folders that are not needed, and returns them. With `dry_run`, it only returns them."""
    with workspace.run_lock(), cache_locks.hold_unused() as used_folders:
        for folder in used_folders:
            say(f"Keeping {folder}, which a running command is using.")
        pruned = []
        for folder in _find_unneeded_folders():
            is_in_use = any(folder.is_relative_to(used) for used in used_folders)
            if folder.is_dir() and not folder.is_symlink() and not is_in_use:
                pruned.append(Pruned(folder, _size_in_bytes(folder)))
        if not dry_run:
            for entry in pruned:
                shutil.rmtree(entry.folder)
    return pruned


def _find_unneeded_folders() -> list[Path]:
    """Returns the folders to remove. Some of them may not exist, and `prune` skips those."""
    # Caches: of image features, downloads, unpacked rows, the last trained model, steps' outputs, and models.
    folders = [workspace.FEATURES, workspace.DOWNLOADS, workspace.TABLES, workspace.LAST_TRAINED]
    folders.append(workspace.STEP_OUTPUTS)
    folders += workspace.MODELS.glob(_DIGEST_GLOB)

    labelled_keys = {event.key for event in review_log.read_events()}  # A key identifies one exact answer to one item.
    gates = answers.known_gate_folders()
    for root in (workspace.GATES, workspace.KFP):  # The runs of `sure gate`, and those of Kubeflow's local runner.
        folders += _find_old_runs(root, gates, labelled_keys)
    return folders


def _find_old_runs(root: Path, gates: list[Path], labelled_keys: set[str]) -> list[Path]:
    """Returns the runs' folders under `root` that no review needs. `gates` is in order, with the newest first.

    A run with no gate in it is never returned, since it may belong to a command that is running.
    """
    gates_here = [gate for gate in gates if gate.is_relative_to(root)]
    runs = set()
    needed_runs = set()
    for gate in gates_here:
        run = root / gate.relative_to(root).parts[0]  # Each run has one folder directly under `root`.
        runs.add(run)
        # The newest gate is always kept, because someone may be reviewing it and not have applied the labels yet.
        if gate == gates_here[0] or _is_reviewed(gate, labelled_keys):
            needed_runs.add(run)
    return sorted(runs - needed_runs)


def _is_reviewed(gate: Path, labelled_keys: set[str]) -> bool:
    """Returns whether a person has labelled any of a gate's answers. A gate that cannot be read counts as reviewed."""
    if not labelled_keys:
        return False
    try:
        return any(answer.key in labelled_keys for answer in answers.read_answers(gate))
    except SureError:
        return True


def _size_in_bytes(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*") if not path.is_dir())
