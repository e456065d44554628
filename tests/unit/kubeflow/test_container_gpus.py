"""How a local container is given GPUs."""

from sure_pipeline.kubeflow.client.containers import request_gpus

DOCKER = {"ServerVersion": "28.2.2"}
PODMAN = {"ServerVersion": "5.4.2", "BuildahVersion": "1.39.4"}


def test_docker_is_asked_for_a_number_of_gpus():
    [request] = request_gpus(DOCKER, 2)

    assert request["Count"] == 2
    assert request["Capabilities"] == [["gpu"]]


def test_podman_is_asked_for_gpus_by_their_cdi_names():
    [request] = request_gpus(PODMAN, 2)

    assert request["Driver"] == "cdi"
    assert request["DeviceIDs"] == ["nvidia.com/gpu=0", "nvidia.com/gpu=1"]


def test_a_run_without_gpus_asks_for_none():
    assert request_gpus(DOCKER, 0) == []
    assert request_gpus(PODMAN, 0) == []
