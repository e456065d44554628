"""Model versions in MLflow: embedded on SQLite, or a server, through the same calls."""

import contextlib
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator, Mapping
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
from sure_pipeline.core.versions import Rollback, Version
from sure_pipeline.models import model_digests
from sure_pipeline.registry.lease import lease, unless

_DATABASE = workspace.REGISTRY / "mlflow.db"
_FILES = workspace.REGISTRY / "files"
_CREATED = workspace.REGISTRY / "created"
_ROLLBACK = "sure.rollback."


class Registry:
    def __init__(self, config: RegistryConfig, client: MlflowClient) -> None:
        self.config, self._name, self._embedded, self.client = config, config.name, config.uri is None, client
        self._require_held: Callable[[], None] | None = None

    def versions(self) -> list[Version]:
        found = self.client.search_registered_models(f"name = '{self._name}'")
        if not found:
            return []
        aliases = self.client.get_registered_model(self._name).aliases
        page = self.client.search_model_versions(f"name = '{self._name}'")
        entries = list(page)
        while page.token:
            page = self.client.search_model_versions(f"name = '{self._name}'", page_token=page.token)
            entries += page
        return sorted((self._version(entry, aliases) for entry in entries), key=lambda version: version.version)

    def find(self, reference: str) -> Version | None:
        """Returns the version with this alias or number, if there is one."""
        return next((each for each in self.versions() if reference in (str(each.version), *each.aliases)), None)

    def require(self, reference: str) -> Version:
        if (version := self.find(reference)) is None:
            raise InputError(f"The registry has no version or alias {reference}. See `sure models list`.")
        return version

    def start_run(self) -> str:
        return str(self.client.create_run(self._experiment()).info.run_id)

    def upload(self, folders: Mapping[str, Path]) -> str:
        """Returns the run that holds them."""
        run = self.start_run()
        self._put(run, folders)
        self.client.set_terminated(run)
        return run

    def try_storage(self) -> None:
        """Writes a file to the registry's storage and reads it back, in a run that is then deleted."""
        run = self.start_run()
        try:
            with tempfile.TemporaryDirectory() as scratch:
                Path(scratch, "run").write_text(run)
                self._put(run, {"probe": Path(scratch)})
            with self.downloaded(run, "probe/run") as file:
                if file.read_text() != run:
                    raise SureError(
                        "The registry's storage returned different bytes than were written. Check its server."
                    )
        finally:
            # An account may well have the right to write and not to delete.
            with contextlib.suppress(Exception):
                self.client.delete_run(run)
                self._files(run).delete_artifacts("probe")
            shutil.rmtree(_FILES / run, ignore_errors=True)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Holds the registry's lock, which is needed to add a version or to move an alias."""
        try:
            with lease(self.client, self._name) as self._require_held:
                yield
        finally:
            self._require_held = None

    def add(
        self, run: str, contents: str, digest: str, decision: str, compared_with: int | None, origin: Mapping[str, str]
    ) -> Version:
        if not self.client.search_registered_models(f"name = '{self._name}'"):
            self.client.create_registered_model(self._name)
        tags = {"digest": digest, "decision": decision, "contents": contents, "compared_with": str(compared_with or "")}
        tags |= {name: value for name, value in origin.items() if value}
        source = f"{self.client.get_run(run).info.artifact_uri}/model"
        self._before_write()
        entry = self.client.create_model_version(self._name, source, run, {f"sure.{k}": v for k, v in tags.items()})
        return self._version(entry, {})

    def move_alias(self, alias: str, version: Version) -> None:
        self._before_write()
        self.client.set_registered_model_alias(self._name, alias, str(version.version))

    def mark(self, version: Version, key: Literal["rolled_back", "approval", "overturned_by"], value: str) -> None:
        self._before_write()
        if value:
            self.client.set_model_version_tag(self._name, str(version.version), f"sure.{key}", value)
        elif getattr(version, key):
            self.client.delete_model_version_tag(self._name, str(version.version), f"sure.{key}")

    def record(self, version: Version, rollback: Rollback) -> None:
        self._before_write()
        tag = f"{_ROLLBACK}{len(version.rollbacks) + 1:04}"
        self.client.set_model_version_tag(self._name, str(version.version), tag, rollback.model_dump_json())

    def has_files(self, run: str) -> bool:
        try:
            return bool(self._files(run).list_artifacts())
        except Exception as error:  # Each kind of storage has error types of its own.
            raise SureError(f"The registry's storage did not answer ({error}). Check its server.") from None

    @contextlib.contextmanager
    def downloaded(self, run: str, path: str) -> Iterator[Path]:
        workspace.MODELS.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=workspace.MODELS) as scratch:
            files = self._files(run)
            try:
                found = Path(files.download_artifacts(path, scratch))
            except Exception as error:  # Each kind of storage has error types of its own.
                raise SureError(f"The registry did not give {path or 'the files'} ({error}). Restore it.") from None
            yield found

    def fetch_model(self, version: Version) -> Path:
        target = workspace.MODELS / version.digest
        if not target.is_dir():
            with self.downloaded(version.run, "model") as folder:
                _require_digest(folder, version, "Restore the registry from a backup.")
                folder.rename(target)
        _require_digest(target, version, f"Delete {target}.")
        return target

    def _before_write(self) -> None:
        assert self._require_held, "Versions and aliases change only within `locked`."
        self._require_held()

    def _put(self, run: str, folders: Mapping[str, Path]) -> None:
        files = self._files(run)
        try:
            for name, folder in folders.items():
                files.log_artifacts(str(folder), name)
        except Exception as error:
            raise SureError(
                f"The registry's storage did not take a file ({error}). Check that it has room, and that this "
                "machine has the credentials and the client for it, such as AWS_SECRET_ACCESS_KEY for S3."
            ) from None

    def _experiment(self) -> str:
        if not self.client.get_experiment_by_name(self._name):
            with unless("RESOURCE_ALREADY_EXISTS"):  # Another workspace may be quicker.
                self.client.create_experiment(self._name, _FILES.absolute().as_uri() if self._embedded else None)
        return str(self.client.get_experiment_by_name(self._name).experiment_id)

    def _files(self, run: str) -> Any:
        # MLflow stores absolute paths, which would be wrong once the workspace is moved or copied.
        here = (_FILES / run / "artifacts").absolute().as_uri()
        uri = here if self._embedded else self.client.get_run(run).info.artifact_uri
        if not self._embedded and urlsplit(uri).scheme in ("", "file"):
            raise InputError(
                "The MLflow server keeps files in a local folder, so the weights would be left on this machine. "
                "Start it with --serve-artifacts, and choose a new registry.name."
            )
        return get_artifact_repository(uri, tracking_uri=self.client.tracking_uri)

    def _version(self, entry: Any, aliases: Mapping[str, object]) -> Version:
        if "sure.digest" not in entry.tags:
            raise InputError(
                f"Version {entry.version} of {self._name} was not registered by sure. Change registry.name."
            )
        return Version(
            # Numbers on SQLite, strings over HTTP.
            version=int(entry.version),
            aliases=sorted(alias for alias, number in aliases.items() if str(number) == str(entry.version)),
            digest=entry.tags["sure.digest"],
            decision=entry.tags["sure.decision"],
            compared_with=entry.tags.get("sure.compared_with") or None,
            created=entry.creation_timestamp // 1000,
            run=entry.run_id,
            contents=entry.tags.get("sure.contents", ""),
            rolled_back=entry.tags.get("sure.rolled_back") == "True",
            rollbacks=[
                Rollback.model_validate_json(entry.tags[tag]) for tag in sorted(entry.tags) if tag.startswith(_ROLLBACK)
            ],
            run_id=entry.tags.get("sure.run_id", ""),
            image=entry.tags.get("sure.image", ""),
            approval=entry.tags.get("sure.approval", ""),
            overturned_by=entry.tags.get("sure.overturned_by", ""),
        )


def _require_digest(folder: Path, version: Version, remedy: str) -> None:
    if model_digests.of_version(folder) != version.digest:
        raise SureError(f"The files of version {version.version} are not the ones that were gated. {remedy}")


def _create_database(uri: str) -> None:
    """Creates the database atomically, because MLflow cannot resume creating its tables after a kill."""
    _CREATED.unlink(missing_ok=True)
    if _DATABASE.exists() and not _holds_anything():
        _DATABASE.unlink()
    MlflowClient(tracking_uri=uri, registry_uri=uri).search_registered_models(max_results=1)
    _CREATED.touch()


def _holds_anything() -> bool:
    """A database that has lost its marker file must not be mistaken for a half-made one, and deleted."""
    try:
        with contextlib.closing(sqlite3.connect(_DATABASE)) as database:
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
            return any(
                database.execute(f"SELECT 1 FROM {table} LIMIT 1").fetchone()
                for table in tables & {"runs", "model_versions"}
            )
    except sqlite3.DatabaseError as error:
        raise SureError(f"Cannot read {_DATABASE} ({error}). Restore it from a backup.") from None


@contextlib.contextmanager
def open_registry(config: RegistryConfig) -> Iterator[Registry]:
    """Opens the registry under the workspace's lock, because two processes that create its database together crash."""
    workspace.REGISTRY.mkdir(parents=True, exist_ok=True)
    uri = config.uri or f"sqlite:///{_DATABASE.absolute()}"
    with filelock.FileLock(workspace.REGISTRY / "lock"):
        try:
            if config.uri is None and not (_CREATED.exists() and _DATABASE.exists()):
                _create_database(uri)
            yield Registry(config, MlflowClient(tracking_uri=uri, registry_uri=uri))
        except MlflowException as error:
            raise SureError(f"The registry failed: {error.message} Check registry.uri and its server.") from None


def known_versions(config: RegistryConfig) -> list[Version]:
    """Empty where there is no registry, without creating one."""
    if config.uri is None and not _DATABASE.exists():
        return []
    with open_registry(config) as registry:
        return registry.versions()
