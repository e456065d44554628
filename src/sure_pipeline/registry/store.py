"""Keeps model versions in MLflow. The same calls work on a server and on an *embedded* registry, a local SQLite file.

A version is an MLflow model version whose `sure.*` tags hold its state. Its files are the artifacts of an MLflow *run*,
which is not a run of the pipeline: a `Version` has the id of the first in `run`, and of the second in `run_id`.

An *alias*, such as `champion`, is MLflow's movable name for a version. This module only stores: `promotion.py` decides
when an alias moves, and `release.py` whether a version may be served or exported.
"""

import contextlib
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

import filelock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core import workspace
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.migrations.registry import upgrade_version_tags
from sure_pipeline.core.versions import Rollback, Version
from sure_pipeline.models import model_digests
from sure_pipeline.registry.lease import Lease, hold_lease, ignore_mlflow_error

_DATABASE = workspace.REGISTRY / "mlflow.db"
_FILES = workspace.REGISTRY / "files"
# Marks a database whose tables were all created.
_CREATED = workspace.REGISTRY / "created"
_ROLLBACK_TAG_PREFIX = "sure.rollback."


class Registry:
    """The versions of one registered model. Get one from `open_registry`."""

    def __init__(self, config: RegistryConfig, client: MlflowClient) -> None:
        self.config = config
        self.client = client
        self._name = config.name
        self._is_embedded = config.uri is None
        self._lease: Lease | None = None

    # Finding versions.

    def versions(self) -> list[Version]:
        """Returns all the versions, oldest first."""
        name_filter = f"name = '{self._name}'"  # The settings' schema allows no quote in the name.
        if not self.client.search_registered_models(name_filter):
            return []
        aliases = self.client.get_registered_model(self._name).aliases
        page = self.client.search_model_versions(name_filter)
        entries = list(page)
        while page.token:
            page = self.client.search_model_versions(name_filter, page_token=page.token)
            entries.extend(page)
        versions = [self._parse_version(entry, aliases) for entry in entries]
        return sorted(versions, key=lambda version: version.version)

    def find(self, reference: str) -> Version | None:
        """Returns the version with this alias or number, if there is one."""
        for version in self.versions():
            if reference == str(version.version) or reference in version.aliases:
                return version
        return None

    def require(self, reference: str) -> Version:
        """Returns the version with this alias or number, or raises `InputError`."""
        version = self.find(reference)
        if version is None:
            raise InputError(f"The registry has no version or alias {reference}. See `sure models list`.")
        return version

    # Changing versions and aliases.

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Holds the registry's lock, which is needed to add a version, to tag one or to move an alias.

        The lock is a *lease*, which expires after a short time. So each change first checks that it is still held.
        """
        try:
            with hold_lease(self.client, self._name) as lease:
                self._lease = lease
                yield
        finally:
            self._lease = None

    def add(
        self,
        *,
        run: str,
        checksums_digest: str,
        model_digest: str,
        decision_digest: str,
        compared_with: Version | None,
        origin: Mapping[str, str],
    ) -> Version:
        """Adds a version, with no alias, for files that are already uploaded.

        Args:
            run: The MLflow run that stores the files.
            checksums_digest: The digest of the list of all those files' hashes. It becomes `Version.contents`.
            model_digest: The digest of only the model's files. It becomes `Version.digest`.
            decision_digest: The digest of the release gate's decision that passed it. It becomes `Version.decision`.
            compared_with: The version that the gate compared it with, if any.
            origin: The `run_id` and the container `image` of the pipeline run. Empty values are not stored.
        """
        if not self.client.search_registered_models(f"name = '{self._name}'"):
            self.client.create_registered_model(self._name)
        tags = {
            "sure.digest": model_digest,
            "sure.decision": decision_digest,
            "sure.contents": checksums_digest,
            "sure.compared_with": "",
        }
        if compared_with:
            tags["sure.compared_with"] = str(compared_with.version)
        for name, value in origin.items():
            if value:
                tags[f"sure.{name}"] = value
        source = f"{self.client.get_run(run).info.artifact_uri}/model"
        self._require_lock()
        entry = self.client.create_model_version(self._name, source, run, tags)
        return self._parse_version(entry, aliases={})

    def move_alias(self, alias: str, version: Version) -> None:
        """Points an alias at a version, with no check of whether that version may be served."""
        self._require_lock()
        self.client.set_registered_model_alias(self._name, alias, str(version.version))

    def set_tag(self, version: Version, key: Literal["rolled_back", "approval", "overturned_by"], value: str) -> None:
        """Sets or removes a tag of a version.

        Args:
            version: The version to change.
            key: The field of `Version` that the tag holds. `rolled_back` takes "True". `approval` takes the MLflow run
                that stores the approval. `overturned_by` takes the reviewer after whose labels it no longer passes.
            value: The new value, or "" to remove the tag.
        """
        self._require_lock()
        if value:
            self.client.set_model_version_tag(self._name, str(version.version), f"sure.{key}", value)
        elif getattr(version, key):  # Only a tag that the version has can be deleted.
            self.client.delete_model_version_tag(self._name, str(version.version), f"sure.{key}")

    def record_rollback(self, version: Version, rollback: Rollback) -> None:
        """Adds a rollback to the history of the version that lost its alias."""
        self._require_lock()
        # The number is padded with zeros, so that sorting the tags by name puts the rollbacks in order.
        tag = f"{_ROLLBACK_TAG_PREFIX}{len(version.rollbacks) + 1:04}"
        self.client.set_model_version_tag(self._name, str(version.version), tag, rollback.model_dump_json())

    # Storing and fetching files.

    def start_run(self) -> str:
        """Starts an MLflow run in the registry's experiment, and returns its id."""
        return str(self.client.create_run(self._ensure_experiment()).info.run_id)

    def upload(self, folders: Mapping[str, Path]) -> str:
        """Stores folders under their names in a new MLflow run, and returns its id."""
        run = self.start_run()
        self._upload_to_run(run, folders)
        self.client.set_terminated(run)
        return run

    def try_storage(self) -> None:
        """Writes a file to the registry's storage and reads it back, in a run that is then deleted."""
        run = self.start_run()
        try:
            with tempfile.TemporaryDirectory() as scratch:
                Path(scratch, "run").write_text(run)
                self._upload_to_run(run, {"probe": Path(scratch)})
            with self.downloaded(run, "probe/run") as file:
                if file.read_text() != run:
                    raise SureError(
                        "The registry's storage returned different bytes than were written. Check its server."
                    )
        finally:
            # An account may well have the right to write and not to delete.
            with contextlib.suppress(Exception):
                self.client.delete_run(run)
                self._open_storage(run).delete_artifacts("probe")
            shutil.rmtree(_FILES / run, ignore_errors=True)  # Only an embedded registry has this folder.

    def has_files(self, run: str) -> bool:
        """Returns whether an MLflow run still has files. An old version's may have been cleared away."""
        try:
            return bool(self._open_storage(run).list_artifacts())
        except Exception as error:  # Each kind of storage has error types of its own.
            raise SureError(f"The registry's storage did not answer ({error}). Check its server.") from None

    @contextlib.contextmanager
    def downloaded(self, run: str, path: str) -> Iterator[Path]:
        """Yields a temporary copy of a stored file or folder. It is not checked against any checksum.

        Args:
            run: The MLflow run that stores it.
            path: Its path within the run, or "" for all the run's files.
        """
        workspace.MODELS.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=workspace.MODELS) as scratch:
            storage = self._open_storage(run)
            try:
                local_path = Path(storage.download_artifacts(path, scratch))
            except Exception as error:  # Each kind of storage has error types of its own.
                raise SureError(f"The registry did not give {path or 'the files'} ({error}). Restore it.") from None
            yield local_path

    def fetch_model(self, version: Version) -> Path:
        """Returns a cached folder with a version's weights.

        It checks their digest, but not whether the version may be served or exported.
        """
        target = workspace.MODELS / version.digest
        if not target.is_dir():
            with self.downloaded(version.run, "model") as folder:
                _require_gated_weights(folder, version, remedy="Restore the registry from a backup.")
                folder.rename(target)
        _require_gated_weights(target, version, remedy=f"Delete {target}.")  # A cached copy may have been changed.
        return target

    def _require_lock(self) -> None:
        assert self._lease, "Versions and aliases change only within `locked`."
        self._lease.require_held()

    def _upload_to_run(self, run: str, folders: Mapping[str, Path]) -> None:
        storage = self._open_storage(run)
        try:
            for name, folder in folders.items():
                storage.log_artifacts(str(folder), name)
        except Exception as error:
            raise SureError(
                f"The registry's storage did not take a file ({error}). Check that it has room, and that this "
                "machine has the credentials and the client for it, such as AWS_SECRET_ACCESS_KEY for S3."
            ) from None

    def _ensure_experiment(self) -> str:
        """Returns the id of the registry's MLflow experiment, which is created if need be."""
        if not self.client.get_experiment_by_name(self._name):
            artifact_location = None
            if self._is_embedded:
                artifact_location = _FILES.absolute().as_uri()
            with ignore_mlflow_error("RESOURCE_ALREADY_EXISTS"):  # Another client may have just created it.
                self.client.create_experiment(self._name, artifact_location)
        return str(self.client.get_experiment_by_name(self._name).experiment_id)

    def _open_storage(self, run: str) -> Any:
        """Returns the MLflow artifact repository that holds a run's files."""
        if self._is_embedded:
            # The path is rebuilt here, because the absolute path that MLflow stored for the run is wrong once the
            # workspace is moved or copied.
            uri = (_FILES / run / "artifacts").absolute().as_uri()
        else:
            uri = self.client.get_run(run).info.artifact_uri
            if urlsplit(uri).scheme in ("", "file"):
                raise InputError(
                    "The MLflow server keeps files in a local folder, so the weights would be left on this machine. "
                    "Start it with --serve-artifacts, and choose a new registry.name."
                )
        return get_artifact_repository(uri, tracking_uri=self.client.tracking_uri)

    def _parse_version(self, entry: Any, aliases: Mapping[str, object]) -> Version:
        """Builds a `Version` from an MLflow model version, given the number that each alias names."""
        if "sure.digest" not in entry.tags:
            raise InputError(
                f"Version {entry.version} of {self._name} was not registered by sure. Change registry.name."
            )
        tags = upgrade_version_tags(entry.tags)  # Adds an empty `sure.contents` to a version that lacks it.
        # MLflow's version numbers are integers on SQLite, and strings over HTTP.
        own_aliases = [alias for alias, number in aliases.items() if str(number) == str(entry.version)]
        rollbacks = []
        for tag in sorted(tags):
            if tag.startswith(_ROLLBACK_TAG_PREFIX):
                rollbacks.append(Rollback.model_validate_json(tags[tag]))
        compared_with = None
        if tags.get("sure.compared_with"):
            compared_with = int(tags["sure.compared_with"])
        return Version(
            version=int(entry.version),
            aliases=sorted(own_aliases),
            digest=tags["sure.digest"],
            decision=tags["sure.decision"],
            compared_with=compared_with,
            created=entry.creation_timestamp // 1000,  # MLflow counts milliseconds.
            run=entry.run_id,
            contents=tags["sure.contents"],
            rolled_back=tags.get("sure.rolled_back") == "True",
            rollbacks=rollbacks,
            run_id=tags.get("sure.run_id", ""),
            image=tags.get("sure.image", ""),
            approval=tags.get("sure.approval", ""),
            overturned_by=tags.get("sure.overturned_by", ""),
        )


@contextlib.contextmanager
def open_registry(config: RegistryConfig) -> Iterator[Registry]:
    """Opens the registry, and creates the embedded database if it is needed and missing.

    A file lock in the workspace is held for the whole block, because two processes that create the database together
    crash. That is not the lock of `Registry.locked`, which also keeps out the clients on other machines.
    """
    workspace.REGISTRY.mkdir(parents=True, exist_ok=True)
    uri = config.uri or f"sqlite:///{_DATABASE.absolute()}"
    with filelock.FileLock(workspace.REGISTRY / "lock"):
        try:
            if config.uri is None and not (_CREATED.exists() and _DATABASE.exists()):
                _create_database(uri)
            yield Registry(config, MlflowClient(tracking_uri=uri, registry_uri=uri))
        except MlflowException as error:
            raise SureError(f"The registry failed: {error.message} Check registry.uri and its server.") from None


def list_known_versions(config: RegistryConfig) -> list[Version]:
    """Returns all the versions. Where there is no registry it returns none, and does not create one."""
    if config.uri is None and not _DATABASE.exists():
        return []
    with open_registry(config) as registry:
        return registry.versions()


def _require_gated_weights(folder: Path, version: Version, remedy: str) -> None:
    """Raises unless a folder holds exactly the weights that the release gate evaluated for this version."""
    if model_digests.of_version(folder) != version.digest:
        raise SureError(f"The files of version {version.version} are not the ones that were gated. {remedy}")


def _create_database(uri: str) -> None:
    """Creates the database, replacing a half-made one, because MLflow cannot resume creating tables after a kill."""
    _CREATED.unlink(missing_ok=True)
    # A database with records has only lost its marker file, and must not be deleted.
    if _DATABASE.exists() and not _database_has_records():
        _DATABASE.unlink()
    # The first query makes MLflow create its tables.
    MlflowClient(tracking_uri=uri, registry_uri=uri).search_registered_models(max_results=1)
    _CREATED.touch()


def _database_has_records() -> bool:
    """Returns whether the embedded database holds any run or version."""
    try:
        with contextlib.closing(sqlite3.connect(_DATABASE)) as database:
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
            for table in ("runs", "model_versions"):
                if table in tables and database.execute(f"SELECT 1 FROM {table} LIMIT 1").fetchone():
                    return True
            return False
    except sqlite3.DatabaseError as error:
        raise SureError(f"Cannot read {_DATABASE} ({error}). Restore it from a backup.") from None
