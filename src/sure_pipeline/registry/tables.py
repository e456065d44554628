"""Reads what MLflow stores under a model's name: its aliases, its tags and its versions.

There are two readers. One asks MLflow. The other reads an embedded registry's SQLite file itself, because importing
MLflow would take most of the time of a command that only reads.
"""

import sqlite3
from typing import Any, NamedTuple

from sure_pipeline.core import workspace
from sure_pipeline.core.errors import SureError
from sure_pipeline.registry.lease import ignore_mlflow_error

# MLflow keeps a deleted version's row, in this stage.
_DELETED = "Deleted_Internal"


class RegisteredModel(NamedTuple):
    """What MLflow stores under a model's name."""

    aliases: dict[str, int | str]
    """The number of each alias's version."""
    tags: dict[str, str]


class ModelVersion(NamedTuple):
    """What MLflow stores of one version."""

    version: int
    creation_timestamp: int
    run_id: str
    tags: dict[str, str]


class MlflowTables:
    """Reads through an `MlflowClient`."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def find_model(self, name: str) -> RegisteredModel:
        """Returns a model's aliases and tags. One that is not registered has none."""
        with ignore_mlflow_error("RESOURCE_DOES_NOT_EXIST"):
            model = self._client.get_registered_model(name)
            return RegisteredModel(model.aliases, model.tags)
        return RegisteredModel(aliases={}, tags={})

    def list_versions(self, name: str) -> list[ModelVersion]:
        """Returns a model's versions."""
        name_filter = f"name = '{name}'"  # The settings' schema allows no quote in the name.
        page = self._client.search_model_versions(name_filter)
        entries = list(page)
        while page.token:
            page = self._client.search_model_versions(name_filter, page_token=page.token)
            entries.extend(page)
        # Version numbers are strings over HTTP.
        return [
            ModelVersion(int(entry.version), entry.creation_timestamp, entry.run_id, entry.tags) for entry in entries
        ]


class SqliteTables:
    """Reads the same from the tables of the MLflow release that `pyproject.toml` requires."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def find_model(self, name: str) -> RegisteredModel:
        """Returns a model's aliases and tags. One that is not registered has none."""
        aliases = self._query("SELECT alias, version FROM registered_model_aliases WHERE name = ?", [name])
        tags = self._query("SELECT key, value FROM registered_model_tags WHERE name = ?", [name])
        return RegisteredModel(dict(aliases), dict(tags))

    def list_versions(self, name: str) -> list[ModelVersion]:
        """Returns a model's versions."""
        version_query = (
            "SELECT version, creation_time, run_id FROM model_versions WHERE name = ? AND current_stage != ?"
        )
        tag_query = "SELECT key, value FROM model_version_tags WHERE name = ? AND version = ?"
        versions = []
        for number, created, run_id in self._query(version_query, [name, _DELETED]):
            tags = self._query(tag_query, [name, number])
            versions.append(ModelVersion(number, created, run_id, dict(tags)))
        return versions

    def _query(self, statement: str, parameters: list[object]) -> list[Any]:
        try:
            return self._database.execute(statement, parameters).fetchall()
        except sqlite3.Error as error:
            raise SureError(
                f"Cannot read the database in {workspace.REGISTRY} ({error}). Restore it from a backup."
            ) from None
