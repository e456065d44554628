"""Runs each pipeline step in a container on this machine, as its pod would run. The *engine* is Docker or Podman.

`sure run` uses this when it is given an image. `kfp.local` still orders the steps, but this module starts
their containers, with local folders in place of a pod's volume, ConfigMap and Secret.
"""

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
from sure_pipeline.registry import checksums
from sure_pipeline.run import dvc, journal

_USER_ID = 1000  # The unprivileged user and group that a step runs as.
_RUN_ID_LABEL = "sure-pipeline.run"
_GIB = 2**30
# A container gets the pipeline's default memory for a step that runs a model, capped at a share of this machine's.
_MAX_MEMORY_BYTES = 64 * _GIB
_MAX_SHARE_OF_MEMORY = 0.9
# The environment variables that a cluster's ConfigMap `sure-settings` and Secret `sure-secrets` would hold.
_FORWARDED_VARIABLE = re.compile(
    r"(?:SURE|MLFLOW|AWS|HF_HUB)_\w+"  # Any with one of these prefixes.
    r"|HF_(?:TOKEN|ENDPOINT)"
    r"|(?i:(?:https?|no)_proxy)"  # http_proxy, https_proxy and no_proxy, in upper or lower case.
)
_CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE")
# The limit on a call to the engine. It is longer than a training may take to save its checkpoint when it is stopped.
_ENGINE_TIMEOUT_SECONDS = SECONDS_TO_CHECKPOINT + 60
_KILLED_EXIT_CODE = 137  # 128 + SIGKILL.


def run(image: str, config: Config, variables: Mapping[str, str], scratch: Path) -> bool:
    """Runs the retraining pipeline with each step in a container, and returns whether every step succeeded.

    Args:
        image: The name of the steps' image. It is pulled if the engine lacks it.
        config: The run's settings.
        variables: The environment variables that tell each step about this run, such as the path of the journal,
            the file in which each step records how it ended.
        scratch: A temporary folder, which holds the journal. The stand-ins for a pod's mounts are written there.
    """
    from kfp.local import DockerRunner, docker_task_handler

    import docker

    # Create `.dvc` now, because a container's user may not be allowed to create a folder in the workspace.
    dvc.prepare(Path())
    if config.train.nodes > 1:
        raise InputError("Containers on this machine train on one node. Set train.nodes to 1, or use `sure submit`.")
    mismatch = checksums.try_signing(config.registry)  # `resolve` cannot, as only `register` is given the key.
    if mismatch:
        say(f"Warning: {mismatch}")
    try:
        with contextlib.closing(docker.from_env(timeout=_ENGINE_TIMEOUT_SECONDS)) as engine:
            gpus = for_training(config.train, default=machine.listed_gpus())
            image_id = _get_or_pull_image(engine, image).id
            variables = {**variables, env.IMAGE: f"{image}@{image_id}"}
            _write_config_map_and_secret(config, variables, scratch)
            _let_container_user_write(scratch)
            options = _container_options(engine, config, variables, scratch, gpus)
            run_id = options["labels"][_RUN_ID_LABEL]
            # Replace kfp's `run_docker_container`, which can report a failed step as a success. It has the engine
            # remove a container on exit, and assumes success if the container is gone before its exit code is read.
            run_container = functools.partial(_run_step, engine, image_id, options, config.registry.signing_key)
            with (
                _remove_containers_on_exit(engine, run_id),
                mock.patch.object(docker_task_handler, "run_docker_container", run_container),
            ):
                _require_workspace_access(engine, image_id, options)
                return local.run_pipeline(DockerRunner(), workspace.KFP.absolute(), image=image_id, gpus=gpus)
    except docker.errors.DockerException as error:
        raise InputError(
            f"The container engine failed: {error}. Start Docker, or run `podman system service` and name its socket "
            "in DOCKER_HOST."
        ) from None


def _get_or_pull_image(engine: Any, name: str) -> Any:
    from docker.errors import APIError, ImageNotFound

    try:
        return engine.images.get(name)
    except ImageNotFound:
        say(f"Pulling {name}")
    try:
        return engine.images.pull(name)
    except APIError as error:
        raise InputError(f"There is no image {name} ({error.explanation}). Build it, as `make image` does.") from None


def _write_config_map_and_secret(config: Config, variables: Mapping[str, str], scratch: Path) -> None:
    """Writes two folders in `scratch` that stand in for a pod's mounts.

    The ConfigMap's holds `params.yaml`. The Secret's has a file for each environment variable that is forwarded, which
    a step exports again when it starts.
    """
    config_folder = scratch / mounts.CONFIG
    config_folder.mkdir()
    shutil.copyfile(workspace.PARAMS, config_folder / workspace.PARAMS.name)

    secrets_folder = scratch / mounts.SECRETS
    secrets_folder.mkdir()
    secret_names = local_inputs.list_secret_variables(config)
    for name, value in os.environ.items():
        # `variables` go straight into the container's environment. `env.MOUNTS` is left out, because it would make a
        # step look for its mounts somewhere other than where they are put here.
        if name in variables or name == env.MOUNTS:
            continue
        if _FORWARDED_VARIABLE.fullmatch(name) or name in secret_names:
            (secrets_folder / name).write_text(value)


def _let_container_user_write(scratch: Path) -> None:
    workspace.KFP.mkdir(parents=True, exist_ok=True)
    for folder in (scratch, workspace.STATE, Path(".dvc")):
        _give_to_container_user_if_root(folder)


def _container_options(
    engine: Any, config: Config, variables: Mapping[str, str], scratch: Path, gpus: int
) -> dict[str, Any]:
    """Returns the arguments for `engine.containers.run` that every step shares."""
    certificates = _find_certificates()
    bind_mounts = _bind_mounts(config, scratch, certificates)
    environment = {**variables, **certificates}
    # This cannot go in the stand-in for the Secret: OpenMP reads it as it loads, before a step exports those variables.
    if "OMP_NUM_THREADS" in os.environ:
        environment["OMP_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"]

    engine_info = engine.info()
    memory_bytes = int(min(_MAX_MEMORY_BYTES, _MAX_SHARE_OF_MEMORY * engine_info["MemTotal"]))
    user_namespace = None
    if _is_rootless_podman(engine_info):
        # Map this machine's user to the container's, so that a step can write to the user's files.
        user_namespace = f"keep-id:uid={_USER_ID},gid={_USER_ID}"

    return {
        "user": f"{_USER_ID}:{_USER_ID}",
        "userns_mode": user_namespace,
        "cap_drop": ["ALL"],
        "security_opt": ["no-new-privileges"],
        "mem_limit": memory_bytes,
        "shm_size": memory_bytes,
        "network_mode": "host",  # So that a step can reach a model server at localhost.
        "working_dir": mounts.WORKSPACE,
        "mounts": bind_mounts,
        "environment": environment,
        "device_requests": request_gpus(engine_info, gpus),
        "labels": {_RUN_ID_LABEL: uuid.uuid4().hex},
    }


def request_gpus(engine_info: dict[str, Any], gpus: int) -> list[Any]:
    """Returns the device requests that give a container this many GPUs, on the engine with this `info()`."""
    from docker.types import DeviceRequest

    if not gpus:
        return []
    if _is_podman(engine_info):  # It ignores a count, and takes names of the Container Device Interface (CDI).
        return [DeviceRequest(driver="cdi", device_ids=[f"nvidia.com/gpu={index}" for index in range(gpus)])]
    return [DeviceRequest(count=gpus, capabilities=[["gpu"]])]


def _find_certificates() -> dict[str, str]:
    """Returns the path of each certificate bundle that the environment names, by its variable."""
    certificates = {}
    for name in _CERTIFICATE_VARIABLES:
        path = os.environ.get(name, "")
        if Path(path).is_file():
            certificates[name] = path
    return certificates


def _bind_mounts(config: Config, scratch: Path, certificates: Mapping[str, str]) -> list[Any]:
    """Returns the files and folders of this machine that a container sees."""
    from docker.types import Mount

    # Both dictionaries map a path in the container to a path on this machine. Artifacts are recorded by their paths on
    # this machine, so those must be the same within a container.
    pipeline_root = workspace.KFP.absolute()
    writable = {mounts.WORKSPACE: Path.cwd(), str(pipeline_root): pipeline_root, str(scratch): scratch}
    # The DVC remote for the training data needs a mount only if it is an absolute path, and not unset, a name or a URL.
    data_remote = Path(config.registry.data_remote or "")
    if data_remote.is_absolute():
        writable[str(data_remote)] = data_remote

    read_only = {}
    for name in (mounts.CONFIG, mounts.SECRETS):
        read_only[f"{mounts.MOUNTS}/{name}"] = scratch / name
    for path in local_inputs.list_paths_outside_workspace(config):
        read_only[str(path)] = path
    for certificate in certificates.values():
        path = Path(certificate)
        read_only[str(path)] = path

    bind_mounts = []
    for target, source in (writable | read_only).items():
        bind_mounts.append(Mount(target, str(source), "bind", read_only=target in read_only))
    return bind_mounts


def hide_file(file: Path, bind_mounts: list[Any]) -> list[Any]:
    """Returns the mounts changed so that a container finds this machine's file empty, wherever it would find it."""
    from docker.types import Mount

    mounts_by_target = {mount["Target"]: mount for mount in bind_mounts}
    real_file = file.resolve()
    for mount in bind_mounts:
        source = Path(mount["Source"]).resolve()
        if real_file.is_relative_to(source):
            target = str(mount["Target"] / real_file.relative_to(source))
            mounts_by_target[target] = Mount(target, os.devnull, "bind", read_only=True)
    return list(mounts_by_target.values())


def _is_podman(engine_info: dict[str, Any]) -> bool:
    return "BuildahVersion" in engine_info  # Docker has no such key.


def _is_rootless_podman(engine_info: dict[str, Any]) -> bool:
    security_options = engine_info.get("SecurityOptions") or ()
    return "name=rootless" in security_options and _is_podman(engine_info)


def _give_to_container_user_if_root(folder: Path) -> None:
    """Makes the container's user the owner of a folder, as Kubernetes does with a pod's volume.

    It does nothing unless this process runs as root. It is called only on the folders of sure and of DVC, so the user's
    own files keep their owner.
    """
    if os.geteuid() != 0 or not folder.exists():
        return
    for path in [folder, *folder.rglob("*")]:
        os.lchown(path, _USER_ID, _USER_ID)


def _require_workspace_access(engine: Any, image_id: str, options: dict[str, Any]) -> None:
    """Raises an error unless a container can read the settings and write to the workspace's state."""
    command = ["test", "-w", str(workspace.STATE), "-a", "-r", str(workspace.PARAMS)]
    if _run_container(engine, image_id, options, command=command) != 0:
        raise InputError(
            f"A step runs as user {_USER_ID}, who cannot read this folder or write to {workspace.STATE} in it. Make "
            f"the folder readable by all, and run as user {_USER_ID} or with rootless Podman."
        )


def _run_step(
    engine: Any, image_id: str, options: dict[str, Any], signing_key: str | None, *, command: list[str], **_: object
) -> int:
    """Runs one step's container, and returns its exit code. kfp's own client, image and volumes are ignored."""
    step = command[-1]  # The command ends with the name of the component's function.
    if signing_key and step != "register":
        options = options | {"mounts": hide_file(Path(signing_key), options["mounts"])}

    exit_code = _run_container(engine, image_id, options, command=command)
    if exit_code and not journal.has_failure() and not journal.was_stopped():
        if exit_code == _KILLED_EXIT_CODE:
            limit_gib = options["mem_limit"] / _GIB
            cause = f"was killed, most likely at its memory limit of {limit_gib:.0f} GiB"
        else:
            cause = f"ended with exit code {exit_code}, and gave no cause beyond anything printed above"
        message = f"The container of {step} {cause}. Finished stages are kept."
        journal.record(journal.Ending(stage=step, exit_code=1, message=message))
    return exit_code


def _run_container(engine: Any, image_id: str, options: dict[str, Any], *, command: list[str]) -> int:
    """Runs a command in a new container, forwards its output and returns its exit code."""
    _give_to_container_user_if_root(workspace.KFP)  # This is done for every step, since kfp adds folders as it goes.
    container = engine.containers.run(image_id, command, detach=True, **options)
    # A stage's progress is on standard error, and is forwarded live. Standard output has the log of kfp's executor. It
    # is printed once the container has ended, and passes through the filter that `local.run_pipeline` puts on stdout.
    stderr_chunks = container.logs(stdout=False, stream=True, follow=True)
    for text in codecs.iterdecode(stderr_chunks, "utf-8", "replace"):
        sys.stderr.write(text)
    exit_code = int(container.wait()["StatusCode"])
    stdout = container.logs(stderr=False).decode(errors="replace")
    for line in stdout.splitlines():
        print(line)
    container.remove(force=True)
    return exit_code


@contextlib.contextmanager
def _remove_containers_on_exit(engine: Any, run_id: str) -> Iterator[None]:
    """Removes this run's containers however the block ends, since an interrupt does not reach a container."""
    try:
        yield
    finally:
        for container in engine.containers.list(all=True, filters={"label": f"{_RUN_ID_LABEL}={run_id}"}):
            container.stop(timeout=SECONDS_TO_CHECKPOINT)  # Stopping it first lets a training save its checkpoint.
            container.remove(force=True)
