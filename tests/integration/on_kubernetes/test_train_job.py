"""The TrainJob is accepted, and the train step follows it."""

import concurrent.futures
import os
import subprocess
from pathlib import Path

import pytest

from sure_pipeline.kubeflow.pod import placement, steps, train_job
from sure_pipeline.kubeflow.pod.run_options import RunOptions
from tests.integration.on_kubernetes.api_server import (
    JOBS,
    create,
    list_jobs,
    manifest,
    post,
    write_kubeconfig,
)
from tests.support import services
from tests.support.driving import BIN, read_json, run_stages
from tests.support.needs import free_port

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("kubernetes")]


@pytest.fixture
def accepted_job(cluster, monkeypatch):
    """A TrainJob for two nodes of eight GPUs, as the API server returns it from a dry run."""
    monkeypatch.setenv("SURE_QUEUE", "gpus")
    toleration = {"key": "a", "effect": "NoExecute", "tolerationSeconds": 5.0}
    hardware = placement.read_hardware({"image": "image", "node_selector": {"pool": "a"}, "tolerations": [toleration]})
    job = train_job.build_manifest(
        name="job",
        command=["sure"],
        nodes=2,
        accelerator="nvidia.com/gpu",
        place=placement.with_model(8, hardware),
        parent=train_job.OwnerPod("sure-pipeline", pull_secrets=("registry",)),
    )
    job["metadata"]["namespace"] = "sure"
    return create(cluster, job, dryRun="All")


def pod_template(job):
    [patch] = job["spec"]["runtimePatches"]
    [node] = patch["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"]
    return node["template"]["spec"]["template"]


def is_valid_manager(cluster, manager):
    """Applies Kubernetes's rule for a Job's `managedBy`, as does Trainer's webhook, which does not run here."""
    pods = {"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}}
    job = manifest("Job", "job", "batch/v1", spec={"managedBy": manager, "template": pods})
    return post(cluster, job, dryRun="All").ok


def test_a_train_job_names_a_manager_that_trainer_accepts(cluster, accepted_job):
    [patch] = accepted_job["spec"]["runtimePatches"]

    assert is_valid_manager(cluster, patch["manager"])
    assert not is_valid_manager(cluster, "sure-pipeline")


def test_a_train_job_is_queued_and_its_pods_get_no_sidecar(accepted_job):
    ours = {"sure-pipeline/name": "sure", "sure-pipeline/stage": "train"}

    assert accepted_job["metadata"]["labels"] == ours | {"kueue.x-k8s.io/queue-name": "gpus"}
    assert pod_template(accepted_job)["metadata"]["labels"] == ours | {"sidecar.istio.io/inject": "false"}


def test_the_pods_of_a_train_job_meet_the_restricted_standard_and_the_quota(cluster, accepted_job):
    pod = manifest("Pod", "node", spec=pod_template(accepted_job)["spec"])
    container = pod["spec"]["containers"][0]
    container["image"] = "image"
    assert "failed quota" in post(cluster, pod, dryRun="All").text

    container["resources"] = accepted_job["spec"]["trainer"]["resourcesPerNode"]
    spec = create(cluster, pod, dryRun="All")["spec"]

    assert spec["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == "8"
    assert spec["serviceAccountName"] == "sure-pipeline"
    assert spec["imagePullSecrets"] == [{"name": "registry"}]


@pytest.fixture
def ready_to_train(cluster, workspace, monkeypatch):
    """A pod's workspace in which a run on two nodes has got as far as its train step."""
    monkeypatch.setattr(train_job, "SECONDS_BETWEEN_POLLS", 0.1)
    monkeypatch.setattr(steps.runner.signals, "interrupt_once", lambda: None)  # Only the main thread may.
    (workspace / "mounts/sure-config").mkdir(parents=True)
    monkeypatch.setenv("SURE_MOUNTS", "mounts")
    monkeypatch.setenv("SURE_VERBOSE", "1")  # A step would set it for good.
    monkeypatch.setenv("KUBECONFIG", "kubeconfig")
    monkeypatch.setenv("PET_MASTER_ADDR", "127.0.0.1")
    monkeypatch.setenv("PET_MASTER_PORT", str(free_port()))
    monkeypatch.setenv("PET_NODE_RANK", "0")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    run_stages("train={nodes: 2, gpus: 0, epochs: 0.2, engine: torch}", until="validate")


def run_train_step(cluster, account="sure-pipeline"):
    """Runs the train step as a service account, and returns its exit code."""
    request = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest"}
    reply = cluster.post(f"{cluster.url}/api/v1/namespaces/sure/serviceaccounts/{account}/token", json=request)
    write_kubeconfig(cluster, reply.json()["status"]["token"])
    try:
        RunOptions(hardware=placement.Hardware(image="image", memory="1Gi"), gpus={}).write(Path("artifacts/resolve"))
        inputs = {"annotate": "artifacts/annotate", "validate": "artifacts/validate"}
        steps.run_step("train", "artifacts/resolve", "artifacts/train", **inputs)
    except SystemExit as stop:
        return stop.code
    return 0


def run_train_step_with_controller(cluster, controller):
    """Runs the train step, with `controller(cluster, job)` in place of Kubeflow Trainer. Returns the exit code."""
    with concurrent.futures.ThreadPoolExecutor() as executor:
        step = executor.submit(run_train_step, cluster)
        services.eventually(lambda: list_jobs(cluster) or step.done())
        assert not step.done(), f"The step ended early, with {step.result()}."
        [job] = list_jobs(cluster)
        try:
            controller(cluster, job)
        except BaseException:
            delete_job(cluster, job)
            raise
        exit_code = step.result(services.SECONDS)
    assert not list_jobs(cluster)
    assert not any(Path(".sure/train-jobs").iterdir())
    return exit_code


def set_condition(cluster, job, condition_type):
    condition = {
        "type": condition_type,
        "status": "True",
        "reason": "Test",
        "message": "as told",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    }
    url = f"{cluster.url}/{JOBS}/{job['metadata']['name']}/status"
    reply = cluster.put(url, json=job | {"status": {"conditions": [condition]}})
    assert reply.ok, reply.text


def fail_job(cluster, job):
    set_condition(cluster, job, "Failed")


def complete_job(cluster, job):
    set_condition(cluster, job, "Complete")


def delete_job(cluster, job):
    cluster.delete(f"{cluster.url}/{JOBS}/{job['metadata']['name']}")


def run_nodes_and_complete_job(cluster, job):
    executable, *args = job["spec"]["trainer"]["command"]
    nodes = []
    for rank in range(job["spec"]["trainer"]["numNodes"]):
        nodes.append(subprocess.Popen([BIN / executable, *args], env=os.environ | {"PET_NODE_RANK": str(rank)}))
    assert [node.wait(services.SECONDS) for node in nodes] == [0, 0]
    complete_job(cluster, job)


def test_the_step_follows_a_train_job_to_each_end_and_removes_it(cluster, ready_to_train, capsys):
    # An account without the right cannot create the job.
    assert run_train_step(cluster, account="default") == 1
    assert "forbidden" in capsys.readouterr().err

    # A job that fails, completes without a model, or is deleted leaves no output.
    bad_endings = {fail_job: "failed: as told", complete_job: "never finished", delete_job: "was deleted"}
    for controller, message in bad_endings.items():
        assert run_train_step_with_controller(cluster, controller) == 1
        assert message in capsys.readouterr().err
        assert not Path("artifacts/train").exists()

    # A job whose nodes do the work gives the model.
    assert run_train_step_with_controller(cluster, run_nodes_and_complete_job) == 0
    assert read_json("artifacts/train/training.json")["ranks"] == 2
