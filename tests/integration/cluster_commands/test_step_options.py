"""`--step` and `--queue` change the pods of the pipeline that is uploaded."""

import pytest

from tests.integration.cluster_commands.commands import parse_last_upload, submit
from tests.support.kfp_api import KubeflowServer


@pytest.fixture(scope="module")
def adjusted_upload(tmp_path_factory):
    """The spec and the pod settings that are uploaded with a queue and every kind of `--step`."""
    step_options = ["all.hours=2", "train.hours=12.5", "curate.cpu=8", "curate.memory=32Gi", "curate.disk=1Ti"]
    args = [f"--step={option}" for option in step_options]
    with KubeflowServer() as server, pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("empty"))
        assert submit(server, "--queue", "gpus", *args).code == 0
    assert server.invalid_requests == []
    return parse_last_upload(server)


def test_a_deadline_can_be_set_for_all_steps_and_for_one(adjusted_upload):
    _, pods = adjusted_upload

    assert pods["exec-train"]["activeDeadlineSeconds"] == "45000"
    assert {pod["activeDeadlineSeconds"] for name, pod in pods.items() if name != "exec-train"} == {"7200"}


def test_a_steps_cpu_memory_and_disk_can_be_set(adjusted_upload):
    spec, pods = adjusted_upload

    resources = spec["deploymentSpec"]["executors"]["exec-curate"]["container"]["resources"]
    assert sorted(resources.values()) == ["32Gi", "32Gi", "8", "8"]
    assert {mount["sizeLimit"] for mount in pods["exec-curate"]["emptyDirMounts"]} == {"1Ti"}


def test_only_the_steps_that_run_a_model_are_queued(adjusted_upload):
    _, pods = adjusted_upload

    queues = {name: pod["podMetadata"]["labels"].get("kueue.x-k8s.io/queue-name") for name, pod in pods.items()}
    queued = {name for name, queue in queues.items() if queue == "gpus"}
    assert queued == {"exec-annotate", "exec-train", "exec-generate", "exec-judge"}
