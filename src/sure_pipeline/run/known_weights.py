"""Finds the registered versions that have the weights of a checkpoint for `sure gate`.

A *version* is a model in the registry. The checkpoint may be that version, a copy of it under another path, or an
*export* of it with its adapter merged in. In each case the registry knows what it was trained on.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sure_pipeline.core import digests
from sure_pipeline.core.events import Merged
from sure_pipeline.core.versions import Version
from sure_pipeline.models import model_digests
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.registry import checksums, contents
from sure_pipeline.registry.standing.records import Records
from sure_pipeline.registry.store import Registry


class KnownWeights(NamedTuple):
    """What the registry has of a checkpoint."""

    versions: Sequence[Version] = ()
    """The versions with its weights, oldest first."""
    exported: Version | None = None
    """The version of which it is an export, or a copy of a merged export's tensors."""


def look_up(records: Records, checkpoint: Checkpoint) -> KnownWeights:
    """Returns the versions that a checkpoint is, or was exported from."""
    if not records.versions:  # This spares hashing the tensors.
        return KnownWeights()
    folder = checkpoint.adapter or checkpoint.base.folder()
    exported = _find_by_checksums(records, folder)
    if exported is None:
        weights = model_digests.of_tensors(folder)
        versions = _list_versions_with(records, weights)
        if versions:
            return KnownWeights(versions)
        exported = _find_by_merge(records, weights)
    if exported is None:
        return KnownWeights()
    return KnownWeights(_list_versions_with(records, exported.deployment.weights), exported)


def find_trained_version(registry: Registry, versions: Sequence[Version]) -> Version | None:
    """Returns the first of these versions whose training data is on file, or None if all were trained elsewhere."""
    for version in versions:
        if registry.has_files(version.run) and contents.DATA_POINTER_FILE in contents.load_file_hashes(
            registry, version
        ):
            return version
    return None


def _list_versions_with(records: Records, weights: str) -> list[Version]:
    return [version for version in records.versions if version.deployment.weights == weights]


def _find_by_checksums(records: Records, folder: Path) -> Version | None:
    """Returns the version whose checksums an export carries, if the registry has it."""
    listed_hashes = checksums.read(folder / model_digests.RELEASE_DIR / contents.CHECKSUMS_FOLDER)
    for version in records.versions:
        if version.contents == digests.of_value(listed_hashes):
            return version
    return None


def _find_by_merge(records: Records, weights: str) -> Version | None:
    """Returns the newest version whose merge gave these tensors."""
    runs = {event.run for event in records.events if isinstance(event, Merged) and event.weights == weights}
    for version in reversed(records.versions):
        if version.run in runs:
            return version
    return None
