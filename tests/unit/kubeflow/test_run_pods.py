"""Reading a step's log through Kubernetes. A real API server would need a kubelet for it."""

import json
from pathlib import Path

import pytest

from sure_pipeline.kubeflow.client.run_pods import RunPods
from tests.support.servers import LoopbackServer

LOG = "Starting train\nNo such file: caf\u00e9.csv\n"


def pod(name, created):
    return {"metadata": {"name": name, "namespace": "sure", "creationTimestamp": created}}


@pytest.mark.parametrize(("status", "log"), [(200, LOG), (403, None)])
def test_the_log_is_that_of_the_stages_last_pod(monkeypatch, status, log):
    def respond(path, _):
        if path.startswith("/api/v1/namespaces/sure/pods/retry/log?container=main"):
            return status, {"Content-Type": "text/plain"}, LOG.encode()
        pods = [pod("retry", "2026-01-01T00:05:00Z"), pod("first", "2026-01-01T00:00:00Z")]
        return 200, {"Content-Type": "application/json"}, json.dumps({"items": pods}).encode()

    with LoopbackServer(respond) as server:
        kubeconfig = {
            "clusters": [{"name": "c", "cluster": {"server": server.url}}],
            "contexts": [{"name": "x", "context": {"cluster": "c"}}],
            "current-context": "x",
        }
        Path("kubeconfig").write_text(json.dumps(kubeconfig))
        monkeypatch.setenv("KUBECONFIG", "kubeconfig")

        assert RunPods("run-7", "sure").read_log("train") == log
