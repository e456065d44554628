"""Runs each component in a container on this machine, as its pod would run. It talks to Docker or Podman."""

import codecs
import contextlib
import functools
import os
import re
import shutil
import sys
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from unittest import mock

from sure_pipeline.config import SECONDS_TO_CHECKPOINT, Config
from sure_pipeline.config.gpus import for_training
from sure_pipeline.core import env, machine, workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import say
from sure_pipeline.kubeflow.client import local, local_inputs
from sure_pipeline.kubeflow.pod import mounts
from sure_pipeline.run import dvc

USER = 1000
_LABEL = "sure-pipeline.run"
# The pipeline's default for a step that runs a model, if this machine has that much.
_MOST_MEMORY, _SHARE_OF_MEMORY = 64 * 2**30, 0.9
# What a cluster's `sure-settings` and `sure-secrets` would hold.
_PASSED_ON = re.compile(r"(?:SURE|MLFLOW|AWS|HF_HUB)_\w+|HF_(?:TOKEN|ENDPOINT)|(?i:(?:https?|no)_proxy)")
_CERTIFICATES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE")
_KILLED = 137


def run(image: str, config: Config, variables: Mapping[str, str], scratch: Path) -> bool:
    """`variables` are those of the journal, whose file is in `scratch`."""
    from kfp.local import DockerRunner, docker_task_handler

    import docker

    dvc.prepare(Path())  # A container may write only to the folders that are already there.
    if config.train.nodes > 1:
        raise InputError("Containers on this machine train on one node. Set train.nodes to 1, or use `sure submit`.")
    try:
        with contextlib.closing(docker.from_env(timeout=SECONDS_TO_CHECKPOINT + 60)) as engine:
            gpus = for_training(config.train, machine.listed_gpus())
            found = _image(engine, image)
            options = _options(engine, config, {**variables, env.IMAGE: f"{image}@{found.id}"}, scratch, gpus)
            # kfp's own function has the container removed at once, and then takes its absence for a success.
            start = functools.partial(_run_step, engine, found.id, options)
            with (
                _removed_afterwards(engine, options),
                mock.patch.object(docker_task_handler, "run_docker_container", start),
            ):
                _require_writable(engine, found.id, options)
                return local.run_pipeline(DockerRunner(), workspace.KFP.absolute(), image=found.id, gpus=gpus)
    except docker.errors.DockerException as error:
        raise InputError(
            f"The container engine failed: {error}. Start Docker, or run `podman system service` and name its socket "
            "in DOCKER_HOST."
        ) from None


def _image(engine: Any, name: str) -> Any:
    from docker.errors import APIError, ImageNotFound

    try:
        return engine.images.get(name)
    except ImageNotFound:
        say(f"Pulling {name}")
    try:
        return engine.images.pull(name)
    except APIError as error:
        raise InputError(f"There is no image {name} ({error.explanation}). Build it, as `make image` does.") from None


def _options(engine: Any, config: Config, variables: Mapping[str, str], scratch: Path, gpus: int) -> dict[str, Any]:
    from docker.types import DeviceRequest, Mount

    (settings := scratch / mounts.CONFIG).mkdir()
    shutil.copyfile(workspace.PARAMS, settings / workspace.PARAMS.name)
    (secrets := scratch / mounts.SECRETS).mkdir()
    for name in {*filter(_PASSED_ON.fullmatch, os.environ), *local_inputs.secret_variables(config)} - variables.keys():
        if name in os.environ and name != env.MOUNTS:
            (secrets / name).write_text(os.environ[name])
    workspace.KFP.mkdir(parents=True, exist_ok=True)
    _hand_over(scratch, workspace.STATE, Path(".dvc"))
    certificates = {name: os.environ[name] for name in _CERTIFICATES if Path(os.environ.get(name, "")).is_file()}
    # Artifacts are recorded by their paths on this machine, so those must be the same within a container.
    writable = {mounts.WORKSPACE: Path.cwd()} | {str(each): each for each in (workspace.KFP.absolute(), scratch)}
    fixed = {f"{mounts.MOUNTS}/{each.name}": each for each in (settings, secrets)}
    fixed |= {str(each): each for each in (*local_inputs.outside_workspace(config), *map(Path, certificates.values()))}
    if (remote := Path(config.registry.data_remote or "")).is_absolute():
        writable[str(remote)] = remote
    # OpenMP reads this as it loads, before a step reads its mounts.
    threads = {name: os.environ[name] for name in ["OMP_NUM_THREADS"] if name in os.environ}
    info = engine.info()
    memory = int(min(_MOST_MEMORY, _SHARE_OF_MEMORY * info["MemTotal"]))
    is_rootless_podman = "name=rootless" in (info.get("SecurityOptions") or ()) and "BuildahVersion" in info
    return {
        "user": f"{USER}:{USER}",
        "userns_mode": f"keep-id:uid={USER},gid={USER}" if is_rootless_podman else None,
        "cap_drop": ["ALL"],
        "security_opt": ["no-new-privileges"],
        "mem_limit": memory,
        "shm_size": memory,
        "network_mode": "host",  # So that a teacher or a judge on this machine keeps its address.
        "working_dir": mounts.WORKSPACE,
        "mounts": [
            Mount(target, str(source), "bind", read_only=target in fixed)
            for target, source in (writable | fixed).items()
        ],
        "environment": {**variables, **certificates, **threads},
        "device_requests": [DeviceRequest(count=gpus, capabilities=[["gpu"]])] if gpus else [],
        "labels": {_LABEL: uuid.uuid4().hex},
    }


def _hand_over(*folders: Path) -> None:
    """As Kubernetes does with a pod's volume. Only the folders of sure and of DVC change their owner."""
    if os.geteuid() == 0:
        for path in (each for folder in folders if folder.exists() for each in (folder, *folder.rglob("*"))):
            os.lchown(path, USER, USER)


def _require_writable(engine: Any, image: str, options: dict[str, Any]) -> None:
    command = ["test", "-w", str(workspace.STATE), "-a", "-r", str(workspace.PARAMS)]
    if _run_step(engine, image, options, command=command):
        raise InputError(
            f"A step runs as user {USER}, who cannot read this folder or write to {workspace.STATE} in it. Make the "
            f"folder readable by all, and run as user {USER} or with rootless Podman."
        )


def _run_step(engine: Any, image_id: str, options: dict[str, Any], *, command: list[str], **_: object) -> int:
    _hand_over(workspace.KFP)
    container = engine.containers.run(image_id, command, detach=True, **options)
    # A stage reports on standard error. The executor's log is on standard output, and is filtered afterwards.
    for text in codecs.iterdecode(container.logs(stdout=False, stream=True, follow=True), "utf-8", "replace"):
        sys.stderr.write(text)
    code = int(container.wait()["StatusCode"])
    for line in container.logs(stderr=False).decode(errors="replace").splitlines():
        print(line)
    container.remove(force=True)
    if code == _KILLED:
        say(
            f"A step's container was killed, most likely at its memory limit of {options['mem_limit'] / 2**30:.0f} GiB."
        )
    return code


@contextlib.contextmanager
def _removed_afterwards(engine: Any, options: dict[str, Any]) -> Iterator[None]:
    """An interrupt does not reach a container. Stopping it first lets a training save its checkpoint."""
    try:
        yield
    finally:
        for container in engine.containers.list(all=True, filters={"label": f"{_LABEL}={options['labels'][_LABEL]}"}):
            container.stop(timeout=SECONDS_TO_CHECKPOINT)
            container.remove(force=True)
