"""How a local container is given GPUs, and kept from the signing key."""

import os

from docker.types import Mount

from sure_pipeline.kubeflow.client.containers import hide_file, request_gpus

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


def test_a_file_is_hidden_in_each_mount_that_holds_it(tmp_path):
    key = tmp_path / "data/key.pem"
    link = tmp_path / "link.pem"
    link.symlink_to(key)
    sources = {"/workspace": tmp_path, "/data": key.parent, "/key": link, "/other": tmp_path / "other"}
    mounts = [Mount(target, str(source), "bind") for target, source in sources.items()]

    changed = {mount["Target"]: mount["Source"] for mount in hide_file(link, mounts)}

    hidden = dict.fromkeys(["/workspace/data/key.pem", "/data/key.pem", "/key"], os.devnull)
    assert changed == {target: str(source) for target, source in sources.items()} | hidden
