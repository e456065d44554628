"""Model versions in MLflow: embedded on SQLite, or a server, through the same calls."""

import contextlib
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from pydantic import BaseModel

from sure_pipeline import digests, workspace
from sure_pipeline.config import RegistryConfig
from sure_pipeline.errors import InputError, SureError

_DATABASE = workspace.REGISTRY / "mlflow.db"
_FILES = workspace.REGISTRY / "files"


class Version(BaseModel):
    version: int
    aliases: list[str]
    digest: str
    """Of the model's files."""
    decision: str
    """The digest of the decision that passed it."""
    compared_with: int | None
    created: int
    run: str


class Registry:
    def __init__(self, config: RegistryConfig, client: MlflowClient) -> None:
        self._name, self._embedded, self._client = config.name, config.uri is None, client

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

    def add(self, folders: Mapping[str, Path], digest: str, decision: str, compared_with: int | None) -> Version:
        """The files are stored first, so that no version ever lacks them."""
        run = self._client.create_run(self._experiment()).info
        for name, folder in folders.items():
            self._files(run.run_id).log_artifacts(str(folder), name)
        self._client.set_terminated(run.run_id)
        if not self._client.search_registered_models(f"name = '{self._name}'"):
            self._client.create_registered_model(self._name)
        tags = {"sure.digest": digest, "sure.decision": decision, "sure.compared_with": str(compared_with or "")}
        return self._version(
            self._client.create_model_version(self._name, f"{run.artifact_uri}/model", run.run_id, tags), {}
        )

    def move_alias(self, alias: str, version: Version) -> None:
        self._client.set_registered_model_alias(self._name, alias, str(version.version))

    @contextlib.contextmanager
    def downloaded(self, version: Version, path: str) -> Iterator[Path]:
        workspace.MODELS.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=workspace.MODELS) as scratch:
            try:
                yield Path(self._files(version.run).download_artifacts(path, scratch))
            except (OSError, MlflowException) as error:
                raise SureError(
                    f"Version {version.version} has lost its {path} ({error}). Restore the registry."
                ) from None

    def fetch_model(self, version: Version) -> Path:
        target = workspace.MODELS / version.digest
        if not target.is_dir():
            with self.downloaded(version, "model") as folder:
                _require_digest(folder, version, "Restore the registry from a backup.")
                folder.rename(target)
        _require_digest(target, version, f"Delete {target}.")
        return target

    def _experiment(self) -> str:
        if experiment := self._client.get_experiment_by_name(self._name):
            return str(experiment.experiment_id)
        return str(self._client.create_experiment(self._name, _FILES.absolute().as_uri() if self._embedded else None))

    def _files(self, run: str) -> Any:
        # MLflow stores absolute paths, which would be wrong once the workspace is moved or copied.
        here = (_FILES / run / "artifacts").absolute().as_uri()
        uri = here if self._embedded else self._client.get_run(run).info.artifact_uri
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
        )


def _require_digest(folder: Path, version: Version, remedy: str) -> None:
    if digests.of_folder(folder) != version.digest:
        raise SureError(f"The files of version {version.version} are not the ones that were gated. {remedy}")


@contextlib.contextmanager
def open_registry(config: RegistryConfig) -> Iterator[Registry]:
    """Holds the workspace's lock: MLflow neither guards the creation of its database nor compares before writing."""
    workspace.REGISTRY.mkdir(parents=True, exist_ok=True)
    uri = config.uri or f"sqlite:///{_DATABASE.absolute()}"
    with filelock.FileLock(workspace.REGISTRY / "lock"):
        try:
            yield Registry(config, MlflowClient(tracking_uri=uri, registry_uri=uri))
        except MlflowException as error:
            raise SureError(f"The registry failed: {error.message} Check registry.uri and its server.") from None
