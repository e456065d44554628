"""A test that takes `kubeflow` runs against a stand-in for the Kubeflow Pipelines server."""

import pytest

from sure_pipeline.kubeflow.client import following
from tests.support.kfp_api import KubeflowServer


@pytest.fixture
def kubeflow(monkeypatch):
    monkeypatch.setattr(following, "SECONDS_BETWEEN_POLLS", 0)
    monkeypatch.setenv("KUBECONFIG", "no-kubeconfig")  # So that no test asks a developer's own cluster.
    with KubeflowServer() as server:
        yield server
    assert server.invalid_requests == []
