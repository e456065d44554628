"""Model versions in MLflow: embedded on SQLite, or a server, through the same calls."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import filelock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core import digests, workspace
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.results import Version
from sure_pipeline.registry.lease import lease, unless

_DATABASE = workspace.REGISTRY / "mlflow.db"
_FILES = workspace.REGISTRY / "files"


class Registry:
    def __init__(self, config: RegistryConfig, client: MlflowClient) -> None:
        self.config, self._name, self._embedded, self._client = config, config.name, config.uri is None, client
        self._require_held: Callable[[], None] | None = None

    def versions(self) -> list[Version]:
        found = self._client.search_registered_models(f"name = '{self._name}'")
        if not found:
            return []
        aliases = self._client.get_registered_model(self._name).aliases
        page = self._client.search_model_versions(f"name = '{self._name}'")
        entries = list(page)
        while page.token:
            page = self._client.search_model_versions(f"name = '{self._name}'", page_token=page.token)
            entries += page
        return sorted((self._version(entry, aliases) for entry in entries), key=lambda version: version.version)

    def find(self, reference: str) -> Version | None:
        """By alias or number."""
        return next((each for each in self.versions() if reference in (str(each.version), *each.aliases)), None)

    def require(self, reference: str) -> Version:
        if (version := self.find(reference)) is None:
            raise InputError(f"The registry has no version or alias {reference}. See `sure models list`.")
        return version

    def upload(self, folders: Mapping[str, Path]) -> str:
        """Returns the run that holds them."""
        run = self._client.create_run(self._experiment()).info
        for name, folder in folders.items():
            self._files(run.run_id).log_artifacts(str(folder), name)
        self._client.set_terminated(run.run_id)
        return str(run.run_id)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The only way to add a version or move an alias."""
        try:
            with lease(self._client, self._name) as self._require_held:
                yield
        finally:
            self._require_held = None

    def add(self, run: str, contents: str, digest: str, decision: str, compared_with: int | None) -> Version:
        if not self._client.search_registered_models(f"name = '{self._name}'"):
            self._client.create_registered_model(self._name)
        tags = {"digest": digest, "decision": decision, "contents": contents, "compared_with": str(compared_with or "")}
        source = f"{self._client.get_run(run).info.artifact_uri}/model"
        entry = self._client.create_model_version(self._name, source, run, {f"sure.{k}": v for k, v in tags.items()})
        return self._version(entry, {})

    def move_alias(self, alias: str, version: Version) -> None:
        assert self._require_held, "only within `locked`"
        self._require_held()
        self._client.set_registered_model_alias(self._name, alias, str(version.version))

    def mark_rolled_back(self, version: Version, state: bool) -> None:
        self._client.set_model_version_tag(self._name, str(version.version), "sure.rolled_back", str(state))

    @contextlib.contextmanager
    def downloaded(self, run: str, path: str) -> Iterator[Path]:
        workspace.MODELS.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=workspace.MODELS) as scratch:
            try:
                found = Path(self._files(run).download_artifacts(path, scratch))
            except (OSError, MlflowException) as error:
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

    def _experiment(self) -> str:
        if not self._client.get_experiment_by_name(self._name):
            with unless("RESOURCE_ALREADY_EXISTS"):  # Another workspace may be quicker.
                self._client.create_experiment(self._name, _FILES.absolute().as_uri() if self._embedded else None)
        return str(self._client.get_experiment_by_name(self._name).experiment_id)

    def _files(self, run: str) -> Any:
        # MLflow stores absolute paths, which would be wrong once the workspace is moved or copied.
        here = (_FILES / run / "artifacts").absolute().as_uri()
        uri = here if self._embedded else self._client.get_run(run).info.artifact_uri
        if not self._embedded and urlsplit(uri).scheme in ("", "file"):
            raise InputError(
                "The MLflow server keeps files in a local folder, so the weights would be left on this machine. "
                "Start it with --serve-artifacts, and choose a new registry.name."
            )
        return get_artifact_repository(uri, tracking_uri=self._client.tracking_uri)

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
        )


def _require_digest(folder: Path, version: Version, remedy: str) -> None:
    if digests.of_folder(folder) != version.digest:
        raise SureError(f"The files of version {version.version} are not the ones that were gated. {remedy}")


@contextlib.contextmanager
def open_registry(config: RegistryConfig) -> Iterator[Registry]:
    """Holds the workspace's lock: two processes that create MLflow's database together both crash."""
    workspace.REGISTRY.mkdir(parents=True, exist_ok=True)
    uri = config.uri or f"sqlite:///{_DATABASE.absolute()}"
    with filelock.FileLock(workspace.REGISTRY / "lock"):
        try:
            yield Registry(config, MlflowClient(tracking_uri=uri, registry_uri=uri))
        except MlflowException as error:
            raise SureError(f"The registry failed: {error.message} Check registry.uri and its server.") from None
