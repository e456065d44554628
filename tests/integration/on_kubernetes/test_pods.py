"""What Kubernetes accepts of our pods, and what it tells of them."""

import os
from unittest import mock

import pytest

from sure_pipeline.kubeflow.client import volume
from sure_pipeline.kubeflow.client.run_pods import RunPods
from sure_pipeline.kubeflow.pod import identity
from tests.integration.on_kubernetes.api_server import create, manifest, write_kubeconfig

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("kubernetes")]


def test_the_pod_that_reads_the_volume_meets_the_restricted_standard_and_the_quota(cluster):
    pod = volume.build_pod("files", "sure", "image", read_only=True)
    pod["metadata"]["namespace"] = "sure"

    assert create(cluster, pod, dryRun="All")["spec"]["containers"][0]["volumeMounts"][0]["readOnly"]


def terminated(reason):
    state = {"terminated": {"reason": reason, "exitCode": 137}}
    return {
        "containerStatuses": [
            {"name": "main", "image": "a", "imageID": "", "ready": False, "restartCount": 0, "state": state}
        ]
    }


@pytest.mark.parametrize(
    ("run", "status", "waiting", "kill"),
    [
        (
            "unschedulable",
            {"conditions": [{"type": "PodScheduled", "status": "False", "message": "0/1 nodes have a GPU."}]},
            "It cannot be scheduled: 0/1 nodes have a GPU.",
            None,
        ),
        ("late", {"phase": "Failed", "reason": "DeadlineExceeded"}, None, "ran out of time"),
        ("large", {"phase": "Failed", **terminated("OOMKilled")}, None, "--step train.memory="),
        ("wrong", {"phase": "Failed", **terminated("Error")}, None, None),
    ],
)
def test_kubernetes_says_why_a_runs_pod_waits_or_was_killed(cluster, monkeypatch, run, status, waiting, kill):
    pod = volume.build_pod(run, "sure", "image", read_only=True)
    pod["metadata"] |= {"namespace": "sure", "labels": {"pipeline/runid": run, "sure-pipeline/stage": "train"}}
    pod = create(cluster, pod)
    pod["status"] |= status
    reply = cluster.put(f"{cluster.url}/api/v1/namespaces/sure/pods/{run}/status", json=pod)
    assert reply.ok, reply.text
    write_kubeconfig(cluster, "owner-token")
    monkeypatch.setenv("KUBECONFIG", "kubeconfig")

    pods = RunPods(run, "sure")

    assert pods.explain_waiting() == waiting
    assert kill in pods.explain_kill("train") if kill else pods.explain_kill("train") is None
    assert pods.explain_kill("judge") is None


def test_a_version_gets_the_digest_of_the_image_that_its_pod_pulled(cluster, workspace):
    size = {"cpu": "1", "memory": "1Gi"}
    container = {
        "name": "main",
        "image": "sure:latest",
        "resources": {"requests": size, "limits": size},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "runAsNonRoot": True,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    pod = create(cluster, manifest("Pod", "step", spec={"containers": [container]}))
    pulled = {"name": "main", "image": "sure:latest", "imageID": "sure@sha256:abc", "ready": True, "restartCount": 0}
    pod["status"]["containerStatuses"] = [pulled]
    assert cluster.put(f"{cluster.url}/api/v1/namespaces/sure/pods/step/status", json=pod).ok
    write_kubeconfig(cluster, "owner-token")
    (workspace / "mounts/sure-config").mkdir(parents=True)

    with mock.patch.dict(os.environ, KUBECONFIG="kubeconfig", KFP_POD_NAME="step", SURE_MOUNTS="mounts"):
        identity.export_run_identity("run-7", "sure:latest")

        assert os.environ["SURE_RUN_ID"] == "run-7"
        assert os.environ["SURE_IMAGE"] == "sure:latest@sha256:abc"
