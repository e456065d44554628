"""Follows a model version back through its parents, to check, restore or read all the data that it has learned.

A version's *parent* is the version whose adapter it trained further, as named by `train.start_from`. A version that was
*trained elsewhere* was registered by `sure gate --register` rather than by a run, so its training data is unknown.

A run stores two files that `sure gate --register` does not: the *provenance*, which records the run's settings and
parent, and the *data pointer*, which says where the training data is kept. A version has both or neither, so each
function here recognises one that was trained elsewhere by the lack of the file that it needs.
"""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from sure_pipeline.config import TrainConfig
from sure_pipeline.core import artifacts, installation, workspace
from sure_pipeline.core.errors import BlockedError, InputError
from sure_pipeline.core.migrations.registry import upgrade_train_settings
from sure_pipeline.core.records import Row
from sure_pipeline.core.tables import RowTable
from sure_pipeline.core.versions import Version
from sure_pipeline.models.pins import ModelPin
from sure_pipeline.registry import contents, release
from sure_pipeline.registry.provenance import Provenance
from sure_pipeline.registry.standing.withdrawals import Obstacle
from sure_pipeline.registry.store import Registry

# The `train` settings that fix an adapter's shape.
_ADAPTER_SETTINGS = ("method", "lora_rank", "lora_alpha", "unfreeze")
_REMEDY = "Name another version in train.start_from, or set it to base"


def load_provenance(registry: Registry, version: Version) -> Provenance | None:
    """Returns what a version records of the run that made it, or None if it was trained elsewhere."""
    with contents.fetch_files(registry, version, [contents.PROVENANCE_FILE]) as folder:
        file = folder / contents.PROVENANCE_FILE
        if not file.exists():
            return None
        return artifacts.read_json(file, Provenance)


def require_usable_parent(registry: Registry, version: Version, base: ModelPin, train: TrainConfig) -> None:
    """Raises `InputError` unless this run can train a version further.

    Args:
        registry: The open registry.
        version: The version that `train.start_from` names. It may await approval, or have been blocked since it
            passed, since more training is a remedy for a block. It must otherwise be fit to serve.
        base: This run's base model (the model without any adapter), which must be the version's too.
        train: This run's settings, which must give an adapter of the same shape.
    """
    name = f"Version {version.version}"
    try:
        release.check_version(registry, version, waive=[Obstacle.NOT_APPROVED, Obstacle.BLOCKED])
    except BlockedError as error:
        raise InputError(f"{name} cannot be trained further. {error} {_REMEDY}.") from None

    # A run checks that no test item is in the parent's training data (a *leak*), so that data must be known.
    provenance = load_provenance(registry, version)
    if provenance is None:
        raise InputError(f"{name} was trained elsewhere, so a leak could not be found. {_REMEDY}.")
    if provenance.base.digest != base.digest:
        remedy = _REMEDY
        if provenance.base.revision:
            remedy += f", or set model.revision to {provenance.base.revision}"
        raise InputError(f"{name} is an adapter of another base model. {remedy}.")

    run_settings = train.model_dump(mode="json")
    stored_settings = provenance.params["train"]
    assert isinstance(stored_settings, dict)
    # An old version has no value for a setting that was added after it was trained. This run's value fills the gap, so
    # that setting passes unchecked. That is safe because the rank and alpha have always been recorded, and because
    # `training.trainable.load_parent_adapter` later refuses an adapter that covers other layers than this run's does.
    parent_settings = upgrade_train_settings(stored_settings, run_settings)
    for key in _ADAPTER_SETTINGS:
        if parent_settings[key] != run_settings[key]:
            raise InputError(f"{name} was trained with train.{key}: {parent_settings[key]}. Set the same.")


def walk_ancestors(registry: Registry, version: Version) -> Iterator[Version]:
    """Yields a version's parent, that one's parent, and so on back to the one that started from the base."""
    provenance = load_provenance(registry, version)
    while provenance and provenance.parent:
        parent = registry.require(str(provenance.parent.version))
        yield parent
        provenance = load_provenance(registry, parent)


def verify_with_data(registry: Registry, version: Version) -> list[str]:
    """Checks that a version may be served or exported, and that its training data and its ancestors' are intact.

    Returns:
        A sentence for each thing that was checked.
    """
    with release.fetch_and_check(registry, version) as fetched:
        findings = fetched.release.findings
        was_trained_elsewhere = not (fetched.folder / contents.DATA_POINTER_FILE).exists()
        if was_trained_elsewhere:
            return [*findings, "It was trained elsewhere, so its lineage is unknown."]

    if installation.is_skinny():
        return [*findings, "Its training data was not checked, since sure-pipeline-skinny has no DVC to read it."]
    file_count = contents.verify_data(registry, version)
    for ancestor in walk_ancestors(registry, version):
        file_count += contents.verify_data(registry, ancestor)
    return [*findings, f"All {file_count} files of its training data are intact."]


def restore_with_ancestors(registry: Registry, version: Version, target: Path) -> int:
    """Restores all that is needed to train a version again, and returns the number of data files.

    Args:
        registry: The open registry.
        version: The version whose training data to restore.
        target: Gets that data, and a folder `parent-N` with the data and the model of each ancestor.
    """
    file_count = contents.restore_data(registry, version, target)
    for ancestor in list(walk_ancestors(registry, version)):
        folder = target / f"parent-{ancestor.version}"
        file_count += contents.restore_data(registry, ancestor, folder / "dataset")
        shutil.copytree(registry.fetch_model(ancestor), folder / "model")
    return file_count


@contextlib.contextmanager
def open_learned_rows(registry: Registry, version: Version) -> Iterator[Iterator[Row]]:
    """Yields an iterator over the training rows of a version and of its ancestors. It is valid only inside the block.

    The version must have known training data, as one that passed `require_usable_parent` does.
    """
    with tempfile.TemporaryDirectory(dir=workspace.STATE) as scratch:
        yield _read_learned_rows(registry, version, Path(scratch))


def _read_learned_rows(registry: Registry, version: Version, scratch: Path) -> Iterator[Row]:
    yield from _read_training_rows(registry, version, scratch)
    for ancestor in walk_ancestors(registry, version):
        yield from _read_training_rows(registry, ancestor, scratch)


def _read_training_rows(registry: Registry, version: Version, scratch: Path) -> Iterator[Row]:
    folder = scratch / str(version.version)
    contents.restore_data(registry, version, folder)
    yield from RowTable(folder / "train.parquet")
