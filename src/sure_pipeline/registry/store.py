"""Keeps model versions in MLflow. The same calls work on a server and on an *embedded* registry, a local SQLite file.

A version is an MLflow model version, which never changes once it is added. What happens to it later is in the log of
events (`event_log.py`). Its files are the artifacts of an MLflow *run*, which is not a run of the pipeline: a `Version`
has the id of the first in `run`, and of the second in `run_id`.

An *alias*, such as `champion`, is MLflow's movable name for a version. This module only stores. `promotion.py`,
`approve.py` and `roll_back.py` decide when an alias moves, and `release.py` whether a version may be shipped.

MLflow is slow to import. So it is imported inside the functions, and an embedded registry is read without it.
"""

import contextlib
import functools
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core import workspace
from sure_pipeline.core.errors import InputError, SureError, is_outage_status
from sure_pipeline.core.events import Event
from sure_pipeline.core.migrations.registry import read_state_from_tags
from sure_pipeline.core.progress import say
from sure_pipeline.core.versions import Version
from sure_pipeline.models import model_digests
from sure_pipeline.registry.event_log import EventLog
from sure_pipeline.registry.lease import Lease, hold_lease, ignore_mlflow_error
from sure_pipeline.registry.run_files import FolderFiles, ServerFiles
from sure_pipeline.registry.standing.records import Records
from sure_pipeline.registry.standing.states import apply_events
from sure_pipeline.registry.tables import MlflowTables, ModelVersion, SqliteTables

_DATABASE = workspace.REGISTRY / "mlflow.db"
_FILES = workspace.REGISTRY / "files"
# Marks a database whose tables were all created.
_CREATED = workspace.REGISTRY / "created"
_SECONDS_TO_WAIT_QUIETLY = 2.0
BASE_FOLDER = "base"
"""Where an MLflow run keeps a base model (see `bases.py`)."""


class Registry:
    """The versions of one registered model. Get one from `open_registry`."""

    def __init__(self, config: RegistryConfig, tables: SqliteTables | None = None) -> None:
        self.config = config
        self.tables = tables or MlflowTables(self.client)
        self.events = EventLog(self)
        self._name = config.name
        self._is_embedded = config.uri is None
        self._lease: Lease | None = None

    @functools.cached_property
    def client(self) -> Any:
        """The `MlflowClient`."""
        return _connect(self.config)

    # Finding versions.

    def records(self) -> Records:
        """Returns all the versions in their present state, and all the events."""
        # An event is added before the change of an alias that follows from it, so the events are read last.
        stored_versions = self._list_stored_versions()
        events = self.events.read()
        for version in stored_versions:
            self.events.require_length(len(events), at_least=version.events_before)
        return apply_events(stored_versions, events)

    def versions(self) -> list[Version]:
        """Returns all the versions, oldest first."""
        return list(self.records().versions)

    def _list_stored_versions(self) -> list[Version]:
        aliases = self.tables.find_model(self._name).aliases
        versions = [self._parse_version(entry, aliases) for entry in self.tables.list_versions(self._name)]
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
        """Holds the registry's lock, which is needed to add a version or to move an alias.

        On a server the lock is a *lease*, which expires after a short time. So each change first checks that it is
        still held. For an embedded registry it is the file lock of `open_registry`, which the system frees on a kill.
        """
        lock: contextlib.AbstractContextManager[Lease]
        if self._is_embedded:
            lock = contextlib.nullcontext(Lease())
        else:
            lock = hold_lease(self.client, self._name)
        try:
            with lock as lease:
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
        compared_with: int | None,
        origin: Mapping[str, str],
    ) -> Version:
        """Adds a version, with no alias, for files that are already uploaded.

        Args:
            run: The MLflow run that stores the files.
            checksums_digest: The digest of the list of all those files' hashes. It becomes `Version.contents`.
            model_digest: The digest of only the model's files. It becomes `Version.digest`.
            decision_digest: The digest of the release gate's decision that passed it. It becomes `Version.decision`.
            compared_with: The number of the version that the gate compared it with, if any.
            origin: The `run_id` and the container `image` of the pipeline run. Empty values are not stored.
        """
        if not self.client.search_registered_models(f"name = '{self._name}'"):
            self.client.create_registered_model(self._name)
        tags = {
            "sure.digest": model_digest,
            "sure.decision": decision_digest,
            "sure.contents": checksums_digest,
            "sure.compared_with": "",
            "sure.events_before": str(len(self.events.read())),
        }
        if compared_with:
            tags["sure.compared_with"] = str(compared_with)
        for name, value in origin.items():
            if value:
                tags[f"sure.{name}"] = value
        source = f"{self.client.get_run(run).info.artifact_uri}/model"
        self._require_lock()
        entry = self.client.create_model_version(self._name, source, run, tags)
        return self.require(str(entry.version))

    def move_alias(self, alias: str, version: Version) -> None:
        """Points an alias at a version, with no check of whether that version may be served."""
        self._require_lock()
        self.client.set_registered_model_alias(self._name, alias, str(version.version))

    def record(self, event: Event) -> None:
        """Adds an event that must not race with a change of alias. Any other goes straight to `events.append`."""
        self._require_lock()
        self.events.append(event)

    # Storing and fetching files.

    def start_run(self, experiment: str | None = None) -> str:
        """Starts an MLflow run, and returns its id. By default its `experiment` is the one named as the registry is."""
        experiment_id = self._ensure_experiment(experiment or self._name)
        return str(self.client.create_run(experiment_id).info.run_id)

    def upload(self, folders: Mapping[str, Path], experiment: str | None = None) -> str:
        """Stores `folders` under their names in a new MLflow run of an `experiment`, and returns the run's id."""
        run = self.start_run(experiment)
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
                self._open_storage(run).delete()

    def has_files(self, run: str) -> bool:
        """Returns whether an MLflow run still has files. An old version's may have been cleared away."""
        try:
            return self._open_storage(run).exist()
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
                local_path = storage.download(path, Path(scratch))
            except Exception as error:  # Each kind of storage has error types of its own.
                raise SureError(f"The registry did not give {path or 'the files'} ({error}). Restore it.") from None
            yield local_path

    def fetch_model(self, version: Version) -> Path:
        """Returns a cached folder with a version's weights. Any base that is kept with it is cached too.

        It checks their digests, but not whether the version may be served or exported.
        """
        if version.kept_base:  # `ModelPin.folder` finds it in the cache, by its digest.
            self._fetch_into_cache(version, version.kept_base.run, BASE_FOLDER, version.kept_base.digest)
        return self._fetch_into_cache(version, version.run, "model", version.digest)

    def _fetch_into_cache(self, version: Version, run: str, path: str, digest: str) -> Path:
        target = workspace.MODELS / digest
        if not target.is_dir():
            with self.downloaded(run, path) as folder:
                _require_gated_files(folder, digest, version, remedy="Restore the registry from a backup.")
                folder.rename(target)
        # A cached copy may have been changed.
        _require_gated_files(target, digest, version, remedy=f"Delete {target}.")
        return target

    def _require_lock(self) -> None:
        assert self._lease, "Versions and aliases change only within `locked`."
        self._lease.require_held()

    def _upload_to_run(self, run: str, folders: Mapping[str, Path]) -> None:
        storage = self._open_storage(run)
        try:
            for name, folder in folders.items():
                storage.upload(folder, name)
        except Exception as error:
            raise SureError(
                f"The registry's storage did not take a file ({error}). Check that it has room, and that this "
                "machine has the credentials and the client for it, such as AWS_SECRET_ACCESS_KEY for S3."
            ) from None

    def _ensure_experiment(self, name: str) -> str:
        """Returns the id of an MLflow experiment, which is created if need be."""
        if not self.client.get_experiment_by_name(name):
            artifact_location = None
            if self._is_embedded:
                artifact_location = _FILES.absolute().as_uri()
            with ignore_mlflow_error("RESOURCE_ALREADY_EXISTS"):  # Another client may have just created it.
                self.client.create_experiment(name, artifact_location)
        return str(self.client.get_experiment_by_name(name).experiment_id)

    def _open_storage(self, run: str) -> FolderFiles | ServerFiles:
        if self._is_embedded:
            # The absolute path that MLflow stored for the run is wrong once the workspace is moved or copied.
            return FolderFiles(_FILES / run / "artifacts")
        return ServerFiles(self.client, run)

    def _parse_version(self, entry: ModelVersion, aliases: Mapping[str, object]) -> Version:
        """Builds a `Version` from an MLflow model version, given the number that each alias names."""
        if "sure.digest" not in entry.tags:
            raise InputError(
                f"Version {entry.version} of {self._name} was not registered by sure. Change registry.name."
            )
        tags = entry.tags
        # MLflow's version numbers are integers on SQLite, and strings over HTTP.
        own_aliases = [alias for alias, number in aliases.items() if str(number) == str(entry.version)]
        compared_with = None
        if tags.get("sure.compared_with"):
            compared_with = int(tags["sure.compared_with"])
        return Version(
            version=entry.version,
            aliases=sorted(own_aliases),
            digest=tags["sure.digest"],
            decision=tags["sure.decision"],
            compared_with=compared_with,
            created=entry.creation_timestamp // 1000,  # MLflow counts milliseconds.
            run=entry.run_id,
            events_before=int(tags.get("sure.events_before", 0)),
            run_id=tags.get("sure.run_id", ""),
            image=tags.get("sure.image", ""),
            **read_state_from_tags(tags),
        )


@contextlib.contextmanager
def open_registry(config: RegistryConfig) -> Iterator[Registry]:
    """Opens the registry, and creates the embedded database if it is needed and missing.

    A file lock in the workspace is held for the whole block, because two processes that create the database together
    crash. With a server, `Registry.locked` adds a lock that also keeps out the clients on other machines.
    """
    with _lock_workspace_registry(), _explain_registry_errors(config):
        if config.uri is not None:
            yield Registry(config)
            return
        if not (_CREATED.exists() and _DATABASE.exists()):
            _create_database(config)
        with contextlib.closing(sqlite3.connect(_DATABASE)) as database:
            yield Registry(config, SqliteTables(database))


def read_known_records(config: RegistryConfig) -> Records:
    """Returns all the versions and events. Where there is no registry it returns none, and does not create one."""
    if config.uri is None and not _DATABASE.exists():
        return Records()
    with open_registry(config) as registry:
        return registry.records()


@contextlib.contextmanager
def _explain_registry_errors(config: RegistryConfig) -> Iterator[None]:
    """Turns MLflow's errors into ours."""
    try:
        yield
    except SureError:
        raise
    except Exception as error:
        from mlflow.exceptions import MlflowException

        if not isinstance(error, MlflowException):
            raise
        # MLflow reports any failure of its own client as a 500 too, but then with that failure as its cause.
        is_reply = config.uri is not None and error.__context__ is None
        raise SureError(
            f"The registry failed: {error.message} Check registry.uri and its server.",
            is_outage=is_reply and is_outage_status(error.get_http_status_code()),
        ) from None


def _lock_workspace_registry() -> contextlib.AbstractContextManager[object]:
    """Takes the workspace's lock on its registry, and returns what releases it."""
    workspace.REGISTRY.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(workspace.REGISTRY / "lock")
    try:
        return lock.acquire(timeout=_SECONDS_TO_WAIT_QUIETLY)
    except filelock.Timeout:
        say("  Another command in this workspace is using the registry. Waiting until it has finished with it.")
        return lock.acquire()


def _connect(config: RegistryConfig) -> Any:
    from mlflow import MlflowClient

    uri = config.uri or f"sqlite:///{_DATABASE.absolute()}"
    return MlflowClient(tracking_uri=uri, registry_uri=uri)


def _require_gated_files(folder: Path, digest: str, version: Version, remedy: str) -> None:
    """Raises unless a folder holds exactly the weights that the release gate evaluated for this version."""
    if model_digests.of_version(folder) != digest:
        raise SureError(f"The files of version {version.version} are not the ones that were gated. {remedy}")


def _create_database(config: RegistryConfig) -> None:
    """Creates the database, replacing a half-made one, because MLflow cannot resume creating tables after a kill."""
    _CREATED.unlink(missing_ok=True)
    # A database with records has only lost its marker file, and must not be deleted.
    if _DATABASE.exists() and not _database_has_records():
        _DATABASE.unlink()
    # The first query makes MLflow create its tables.
    _connect(config).search_registered_models(max_results=1)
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
