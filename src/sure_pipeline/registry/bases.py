"""Keeps the base model of an adapter in the registry, if that base is a local folder.

An adapter is useless without the exact base that it was gated on. A commit on the Hub never changes, but a folder may
be overwritten by the next release of an in-house model. Versions with the same base share one copy of it.
"""

import tempfile
from pathlib import Path

from sure_pipeline.core import workspace
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.events import KeptBase
from sure_pipeline.core.versions import Version
from sure_pipeline.models import model_digests
from sure_pipeline.models.pins import ADAPTER_FILE, ModelPin, read_base_pin
from sure_pipeline.registry.store import BASE_FOLDER, Registry


def find_local_base(model: Path) -> ModelPin | None:
    """Returns the base of the adapter in a folder, or None for a full model or for a base on the Hub."""
    if not (model / ADAPTER_FILE).exists():
        return None
    base = read_base_pin(model)
    if base.revision:
        return None
    return base


def keep(registry: Registry, model: Path) -> KeptBase | None:
    """Stores the local base of the adapter in a folder, unless the registry has it. Returns None if it has none."""
    base = find_local_base(model)
    if base is None:
        return None

    for version in registry.versions():
        kept = version.kept_base
        if kept and kept.digest == base.digest and registry.has_files(kept.run):
            return kept

    # A folder of links, so that only the files that transformers reads are stored.
    workspace.MODELS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=workspace.MODELS) as scratch:
        for file in model_digests.loaded_files(base.folder()):
            Path(scratch, file.name).symlink_to(file.absolute())
        kept = KeptBase(digest=base.digest, run=registry.upload({BASE_FOLDER: Path(scratch)}))
    _require_stored(registry, kept)
    return kept


def require_sound(registry: Registry, version: Version, model: Path) -> None:
    """Raises unless a version has the base that it needs.

    Args:
        registry: The open registry.
        version: The version to check.
        model: A checked copy of its model's folder.
    """
    base = find_local_base(model)
    if base is None:
        return
    if version.kept_base and version.kept_base.digest == base.digest:
        _require_stored(registry, version.kept_base)
        return

    try:
        base.folder()
    except InputError:
        raise SureError(
            f"Version {version.version} needs its base in {base.name}, whose files have changed or are missing. "
            "The registry has no copy of them, so restore that folder."
        ) from None


def _require_stored(registry: Registry, kept: KeptBase) -> None:
    with registry.downloaded(kept.run, BASE_FOLDER) as folder:
        if model_digests.of_version(folder) != kept.digest:
            raise SureError("The registry's copy of the base model was changed. Restore it from a backup.")
