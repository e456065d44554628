"""Stores a model version's files with their checksums, and fetches them checked against those checksums.

A *version* is a model that passed the release gate. Its files are the artifacts of one MLflow run, whose id is
`Version.run`. The *checksums* are a list of every file with its hash, which is stored beside the files.
`Version.contents` is the digest of that list, so a change to the list is detected too.

The training data itself is not in MLflow. A version has only a *data pointer*: a small file by which `lineage.py` finds
that data in DVC's storage.
"""

import contextlib
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from sure_pipeline.core import artifacts, digests, workspace
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.results import Decision, Evidence
from sure_pipeline.core.versions import Version
from sure_pipeline.registry import checksums, lineage
from sure_pipeline.registry.store import Registry

# Paths within a version.
CHECKSUMS_FOLDER = "seal"
DECISION_FILE = "gate/decision.json"
EVIDENCE_FILE = "gate/evidence.json"
PROVENANCE_FILE = "lineage/run.json"
LINEAGE_FOLDERS = ("lineage", "validation")  # Only a version that a run trained has these.
DATA_POINTER_FILE = f"lineage/{lineage.POINTER_FILE}"


class StoredFiles(NamedTuple):
    """Where a version's files are, and the digest that their checksums must have."""

    run: str
    """The id of the MLflow run that stores them. It is not a run of the pipeline."""
    checksums_digest: str


def stored_files(version: Version) -> StoredFiles:
    """Returns where a registered version's files are."""
    return StoredFiles(run=version.run, checksums_digest=version.contents)


def store(registry: Registry, folders: Mapping[str, Path], model_digest: str) -> StoredFiles:
    """Uploads the files of a new version with their checksums, and reads them all back.

    Args:
        registry: The open registry.
        folders: The folders to store, by their names in the version. One is `model`.
        model_digest: The digest of the model that the gate evaluated. The `model` folder must have this digest.
    """
    hashes = {}
    for folder_name, folder in folders.items():
        for file_name, file_hash in digests.of_files(folder).items():
            hashes[f"{folder_name}/{file_name}"] = file_hash
    if digests.of_value(digests.select_subfolder(hashes, "model")) != model_digest:
        raise SureError(f"The files in {folders['model']} are not the ones that were gated. Nothing was registered.")

    with tempfile.TemporaryDirectory() as scratch:
        checksums.write(registry.config, Path(scratch), hashes)
        run = registry.upload({**folders, CHECKSUMS_FOLDER: Path(scratch)})
    stored = StoredFiles(run=run, checksums_digest=digests.of_value(hashes))
    require_intact(registry, stored)
    return stored


def require_intact(registry: Registry, stored: StoredFiles) -> None:
    """Downloads all the stored files, and raises if any was changed, added or lost."""
    with fetch_all(registry, stored):
        pass


@contextlib.contextmanager
def fetch_all(registry: Registry, stored: StoredFiles) -> Iterator[Path]:
    """Yields a temporary folder with all the stored files, checked against their checksums."""
    with registry.downloaded(stored.run, path="") as folder:  # An empty path means all the files.
        actual = digests.of_files(folder, keep=lambda name: not name.startswith(f"{CHECKSUMS_FOLDER}/"))
        expected = _read_checksums(folder / CHECKSUMS_FOLDER, stored.checksums_digest)
        changed_file = digests.first_difference(expected, actual)
        if changed_file:
            raise SureError(f"{changed_file} was changed, added or lost in the registry. Restore it from a backup.")
        yield folder


@contextlib.contextmanager
def fetch_files(registry: Registry, version: Version, names: Iterable[str]) -> Iterator[Path]:
    """Yields a temporary folder with some of a version's files, checked against their checksums.

    Args:
        registry: The open registry.
        version: The version to read.
        names: The files' paths within the version. Those that it does not have are left out.
    """
    hashes = load_file_hashes(registry, version)
    with tempfile.TemporaryDirectory(dir=workspace.MODELS) as scratch:
        for name in names:
            if name not in hashes:
                continue
            with registry.downloaded(version.run, name) as file:
                if digests.of_file(file) != hashes[name]:
                    raise SureError(f"{name} was changed in the registry. Restore it from a backup.")
                target = Path(scratch, name)
                target.parent.mkdir(parents=True, exist_ok=True)
                file.rename(target)
        yield Path(scratch)


def load_file_hashes(registry: Registry, version: Version) -> dict[str, str]:
    """Returns the hashes of a version's files by their names, without downloading the files."""
    with registry.downloaded(version.run, CHECKSUMS_FOLDER) as folder:
        return _read_checksums(folder, version.contents)


def load_decision(registry: Registry, version: Version) -> Decision:
    """Returns the gate's verdict on a version, with its checks. It is for display, so no checksum is compared."""
    with registry.downloaded(version.run, DECISION_FILE) as file:
        return artifacts.read_json(file, Decision)


def load_seed_keys(registry: Registry, version: Version) -> tuple[str, ...]:
    """Returns the hashes of a version's *seeds*: the test items from which some of its training rows were written.

    `sure data grow` shows a teacher model the items that an earlier model failed, and has it write similar rows.
    The seeds are listed in the *evidence*, the record of how the version was judged. A version without one has none.
    """
    with fetch_files(registry, version, [EVIDENCE_FILE]) as folder:
        if not (folder / EVIDENCE_FILE).exists():
            return ()
        evidence = artifacts.read_json(folder / EVIDENCE_FILE, Evidence)
        return tuple(evidence.seeds)


def verify_data(registry: Registry, version: Version) -> int:
    """Checks every hash of the data that `restore_data` would restore, and returns the number of files."""
    with _fetch_data_pointer(registry, version) as pointer:
        return lineage.read_back(pointer, registry.config.data_remote, target=None)


def restore_data(registry: Registry, version: Version, target: Path) -> int:
    """Restores a version's training data, checking every hash, and returns the number of files.

    Args:
        registry: The open registry.
        version: The version whose data to restore. The data of any version that it was trained from is not included.
        target: The folder to write to.
    """
    with _fetch_data_pointer(registry, version) as pointer:
        return lineage.read_back(pointer, registry.config.data_remote, target)


def protect_data_from_gc(registry: Registry, version: Version) -> None:
    """Copies a version's training data, if it has any, out of the storage that `dvc gc` cleans.

    Only versions that earlier releases of this package registered have their data there.
    """
    if DATA_POINTER_FILE in load_file_hashes(registry, version):
        with registry.downloaded(version.run, DATA_POINTER_FILE) as pointer:
            lineage.protect(pointer, registry.config.data_remote)


@contextlib.contextmanager
def _fetch_data_pointer(registry: Registry, version: Version) -> Iterator[Path]:
    """Yields a temporary copy of a version's data pointer, and raises `InputError` if it has none."""
    with fetch_files(registry, version, [DATA_POINTER_FILE]) as folder:
        pointer = folder / DATA_POINTER_FILE
        if not pointer.exists():
            raise InputError(f"Version {version.version} was trained elsewhere, so its training data is unknown.")
        yield pointer


def _read_checksums(folder: Path, expected_digest: str) -> dict[str, str]:
    """Returns the hashes in a folder of checksums, and raises unless the version was registered with these."""
    hashes = checksums.read(folder)  # A lost list is read as empty, and so fails the comparison too.
    if digests.of_value(hashes) != expected_digest:
        raise SureError("The version's list of files was changed or lost. Restore the registry from a backup.")
    return hashes
