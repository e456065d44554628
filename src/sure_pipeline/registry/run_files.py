"""Reads and writes the files of one MLflow run.

A server's files go through MLflow. An embedded registry's are in a plain folder, and are copied without importing it.
"""

import shutil
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from sure_pipeline.core.errors import InputError


class FolderFiles:
    """The files of a run in an embedded registry."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def exist(self) -> bool:
        """Returns whether the run has any file."""
        return self._folder.is_dir() and any(self._folder.iterdir())

    def download(self, path: str, parent: Path) -> Path:
        """Copies a file or a folder to the same path under `parent`, and returns the copy. "" means all the files."""
        source = self._folder / path
        target = parent / path
        if source.is_dir():
            shutil.copytree(source, target, dirs_exist_ok=True)
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
        return target

    def upload(self, folder: Path, name: str) -> None:
        """Stores a folder under a name."""
        shutil.copytree(folder, self._folder / name, dirs_exist_ok=True)

    def delete(self) -> None:
        """Removes all the files."""
        shutil.rmtree(self._folder.parent, ignore_errors=True)


class ServerFiles:
    """The files of a run on an MLflow server, with the methods of `FolderFiles`."""

    def __init__(self, client: Any, run: str) -> None:
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        uri = client.get_run(run).info.artifact_uri
        if urlsplit(uri).scheme in ("", "file"):
            raise InputError(
                "The MLflow server keeps files in a local folder, so the weights would be left on this machine. "
                "Start it with --serve-artifacts, and choose a new registry.name."
            )
        self._repository = get_artifact_repository(uri, tracking_uri=client.tracking_uri)

    def exist(self) -> bool:
        """Returns whether the run has any file."""
        return bool(self._repository.list_artifacts())

    def download(self, path: str, parent: Path) -> Path:
        """Copies a file or a folder to the same path under `parent`, and returns the copy. "" means all the files."""
        return Path(self._repository.download_artifacts(path, str(parent)))

    def upload(self, folder: Path, name: str) -> None:
        """Stores a folder under a name."""
        self._repository.log_artifacts(str(folder), name)

    def delete(self) -> None:
        """Removes all the files."""
        for entry in self._repository.list_artifacts():
            self._repository.delete_artifacts(entry.path)
