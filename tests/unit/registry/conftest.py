"""A test that takes `config` runs on SQLite and on a real MLflow server."""

import uuid
from pathlib import Path
from typing import NamedTuple

import pytest

from sure_pipeline.config import RegistryConfig
from tests.support import services


class Backend(NamedTuple):
    uri: str | None
    files: Path


@pytest.fixture(scope="session")
def mlflow_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlflow")
    with services.mlflow(folder) as url:
        yield Backend(url, folder / "files")


@pytest.fixture(params=["sqlite", pytest.param("server", marks=pytest.mark.slow)])
def backend(request):
    if request.param == "server":
        return request.getfixturevalue("mlflow_server")
    return Backend(uri=None, files=Path(".sure/registry"))


@pytest.fixture
def config(backend):
    return RegistryConfig(uri=backend.uri, name=f"m{uuid.uuid4().hex}")
