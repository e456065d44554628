"""A test that takes `kubeflow` runs against a stand-in for the Kubeflow Pipelines server."""

import pytest

from sure_pipeline.kubeflow.client import runs
from tests.support.kfp_api import KubeflowServer


@pytest.fixture
def kubeflow(monkeypatch):
    monkeypatch.setattr(runs, "SECONDS_BETWEEN_POLLS", 0)
    with KubeflowServer() as server:
        yield server
    assert server.invalid_requests == []
