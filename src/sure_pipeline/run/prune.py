"""`sure prune`: removes what can be made again, and the results of earlier gates that no review needs.

It leaves the registry, the versions' training data, reviews, calibrations, `artifacts`, the checkpoints of an
unfinished training, and the stored answers, to which labels are bound.
"""

import shutil
from collections.abc import Iterator
from pathlib import Path

from sure_pipeline.core import workspace
from sure_pipeline.core.errors import SureError
from sure_pipeline.gate import answers, review_log


def prune(*, dry_run: bool) -> list[tuple[Path, int]]:
    """Returns each folder that goes, with its size in bytes."""
    with workspace.run_lock():
        found = [(folder, _size(folder)) for folder in _unneeded() if folder.is_dir() and not folder.is_symlink()]
        for folder, _ in () if dry_run else found:
            shutil.rmtree(folder)
    return found


def _unneeded() -> Iterator[Path]:
    yield from (workspace.FEATURES, workspace.DOWNLOADS, workspace.TABLES, workspace.LAST_TRAINED)
    # Copies of registered weights. Other folders there belong to a command that is running.
    yield from workspace.MODELS.glob("[0-9a-f]" * 64)
    labelled, gates = {each.key for each in review_log.read()}, answers.known_gate_folders()
    for root in (workspace.GATES, workspace.KFP):
        # A folder with no gate in it may belong to a command that is running. The newest may be under review.
        runs = {gate: root / gate.relative_to(root).parts[0] for gate in gates if gate.is_relative_to(root)}
        needed = {run for number, (gate, run) in enumerate(runs.items()) if not number or _is_reviewed(gate, labelled)}
        if old := sorted(set(runs.values()) - needed):
            yield from [*old, root / "cache"]  # kfp.local's cache points into the runs' folders.


def _is_reviewed(gate: Path, labelled: set[str]) -> bool:
    try:
        return bool(labelled) and any(each.key in labelled for each in answers.read(gate))
    except SureError:
        return True


def _size(folder: Path) -> int:
    return sum(each.lstat().st_size for each in folder.rglob("*") if not each.is_dir())
