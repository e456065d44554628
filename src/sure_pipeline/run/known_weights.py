"""Finds the registered versions that have the weights of a checkpoint for `sure gate`.

A *version* is a model in the registry. The checkpoint may be that version, a copy of it under another path, or an
*export* of it with its adapter merged in. In each case the registry knows what it was trained on.
"""

from collections.abc import Sequence

from sure_pipeline.core import digests
from sure_pipeline.core.versions import Version
from sure_pipeline.models import model_digests
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.registry import checksums, contents
from sure_pipeline.registry.standing.records import Records
from sure_pipeline.registry.store import Registry


def find_versions(records: Records, checkpoint: Checkpoint) -> list[Version]:
    """Returns the versions with a checkpoint's weights, oldest first."""
    if not records.versions:  # This spares hashing the tensors.
        return []
    exported = find_exported_version(records, checkpoint)
    if exported:
        weights = exported.deployment.weights
    else:
        weights = model_digests.of_tensors(checkpoint.adapter or checkpoint.base.folder())
    return [version for version in records.versions if version.deployment.weights == weights]


def find_exported_version(records: Records, checkpoint: Checkpoint) -> Version | None:
    """Returns the version of which a checkpoint is an export, if the registry has it."""
    folder = checkpoint.adapter or checkpoint.base.folder()
    listed_hashes = checksums.read(folder / model_digests.RELEASE_DIR / contents.CHECKSUMS_FOLDER)
    for version in records.versions:
        if version.contents == digests.of_value(listed_hashes):
            return version
    return None


def find_trained_version(registry: Registry, versions: Sequence[Version]) -> Version | None:
    """Returns the first of these versions whose training data is on file, or None if all were trained elsewhere."""
    for version in versions:
        if registry.has_files(version.run) and contents.DATA_POINTER_FILE in contents.load_file_hashes(
            registry, version
        ):
            return version
    return None
