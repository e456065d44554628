"""Edits the compiled pipeline before upload, because deadlines and labels cannot be set through run parameters."""

import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML

from sure_pipeline.core import env
from sure_pipeline.core.errors import InputError
from sure_pipeline.kubeflow.client.connection import ServerVersion
from sure_pipeline.kubeflow.pod import mounts

MIN_SERVER_VERSION = ServerVersion(2, 17)
"""The oldest Kubeflow Pipelines server that is supported."""
MAX_STEP_HOURS = 168
SCRATCH_VOLUMES = {"minio-scratch": "/minio", "s3-scratch": "/s3", "gcs-scratch": "/gcs"}
"""Kubeflow's own volumes, into which it copies a step's inputs and from which it takes the outputs."""

_MIN_VERSION_WITH_RETRY_POLICY = ServerVersion(2, 18)
# A name that Kubernetes allows: up to 63 lower-case letters, digits, dots and dashes.
_QUEUE_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?")
# What the compiler puts around a component's name, as in "exec-require-pass-2".
_EXECUTOR_AFFIXES = re.compile(r"^exec-|-\d+$")


class _ValueFormat(NamedTuple):
    pattern: str
    example: str


_NUMBER = r"\d*\.?\d+"
_BYTES = r"[1-9]\d*(\.\d+)?[MGT]i?"  # As in "500M" or "1.5Ti".
_FORMAT_BY_KEY = {
    "cpu": _ValueFormat(rf"{_NUMBER}|\d+m", "4"),
    "memory": _ValueFormat(_BYTES, "32Gi"),
    "disk": _ValueFormat(_BYTES, "500Gi"),
    "hours": _ValueFormat(_NUMBER, f"12, up to {MAX_STEP_HOURS}"),
}


class _Step(NamedTuple):
    """One step of the compiled pipeline. Its `name` need not be unique.

    `container` and `pod` are parts of the parsed YAML, so editing them edits the pipeline.
    """

    name: str
    container: dict[str, Any]
    pod: dict[str, Any]


class Package:
    """A compiled pipeline, with the user's changes to its steps.

    Args:
        file: The pipeline's YAML.
        step_options: The values of `--step`, each of the form `STEP.KEY=VALUE`, as in `train.memory=32Gi`. The step
            `all` stands for every step.
        queue: The LocalQueue in which Kueue, a job scheduler, is to hold the steps that run a model. None for no queue.
    """

    def __init__(self, file: Path, step_options: Sequence[str] = (), queue: str | None = None) -> None:
        # The file has two YAML documents: the pipeline, and the settings of its Kubernetes pods.
        self._spec, self._platform = YAML(typ="safe").load_all(file)
        for option in step_options:
            self._apply_step_option(option)
        if queue is not None:
            self._set_queue(queue)

    @property
    def parameter_types(self) -> dict[str, str]:
        """Kubeflow's name for the type of each pipeline parameter, by the parameter's name."""
        parameters = self._spec["root"]["inputDefinitions"]["parameters"]
        return {name: parameter["parameterType"] for name, parameter in parameters.items()}

    def to_yaml(self, server_version: ServerVersion | None) -> bytes:
        """Returns the YAML to upload, after adding a retry policy to the pipeline if the server supports that field.

        An older server would reject the field, so it is not added if the version is unknown (None).
        """
        if server_version is not None and server_version >= _MIN_VERSION_WITH_RETRY_POLICY:
            self._add_retry_policy()
        writer = YAML(typ="safe")
        writer.default_flow_style = False
        output = io.BytesIO()
        writer.dump_all([self._spec, self._platform], output)
        return output.getvalue()

    def _add_retry_policy(self) -> None:
        # Argo, which runs Kubeflow's pods, may report a pre-empted pod as an "error" or as a "failure". By default it
        # retries only one of the two, so ask for both. Only tasks that already have retries are changed.
        for component in (self._spec["root"], *self._spec["components"].values()):
            tasks = component.get("dag", {}).get("tasks", {})
            for task in tasks.values():
                if "retryPolicy" in task:
                    task["retryPolicy"]["policy"] = "POLICY_ALWAYS"

    def _list_steps(self) -> list[_Step]:
        pods = self._platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
        steps = []
        for label, executor in self._spec["deploymentSpec"]["executors"].items():
            name = _EXECUTOR_AFFIXES.sub("", label)
            steps.append(_Step(name, executor["container"], pods[label]))
        return steps

    def _apply_step_option(self, option: str) -> None:
        target, _, value = option.partition("=")
        step_name, _, key = target.partition(".")
        steps = self._list_steps()
        valid_names = ["all"]
        for step in steps:
            if step.name not in valid_names:
                valid_names.append(step.name)
        if step_name not in valid_names or key not in _FORMAT_BY_KEY:
            raise InputError(
                f"--step {option}: write STEP.KEY=VALUE. The keys are {', '.join(_FORMAT_BY_KEY)}, "
                f"and the steps {', '.join(valid_names)}."
            )
        if not _is_valid_value(key, value):
            raise InputError(f"--step {option}: {key} takes a value such as {_FORMAT_BY_KEY[key].example}.")
        for step in steps:
            if step_name in ("all", step.name):
                _set_resource(step, key, value)

    def _set_queue(self, queue: str) -> None:
        if not _QUEUE_NAME.fullmatch(queue):
            raise InputError(f"--queue {queue!r} is not a valid LocalQueue name. See `kubectl get localqueues`.")
        for step in self._list_steps():
            if "accelerator" in step.container["resources"]:  # The step may ask for GPUs.
                step.pod["podMetadata"] = {"labels": {mounts.QUEUE_LABEL: queue}}
            if step.name == "train":  # It passes the queue on to the job that it creates to train on several nodes.
                step.container.setdefault("env", []).append({"name": env.QUEUE, "value": queue})


def _is_valid_value(key: str, value: str) -> bool:
    if not re.fullmatch(_FORMAT_BY_KEY[key].pattern, value):
        return False
    amount = float(value.rstrip("mMGTi"))  # Without its unit.
    if key == "hours" and amount > MAX_STEP_HOURS:
        return False
    return amount > 0


def _set_resource(step: _Step, key: str, value: str) -> None:
    """Replaces a step's hours, disk, cpu or memory. For the last two, the value is both the request and the limit."""
    if key == "hours":
        seconds = max(round(float(value) * 3600), 1)
        step.pod["activeDeadlineSeconds"] = str(seconds)
    elif key == "disk":
        for mount in step.pod["emptyDirMounts"]:
            if mount["volumeName"] in SCRATCH_VOLUMES:
                mount["sizeLimit"] = value
    else:
        resources = step.container["resources"]
        for bound in ("Request", "Limit"):
            # The compiler may write an amount twice: as `resourceCpuLimit`, say, and as `cpuLimit` for older servers.
            # Drop the second, which would still hold the old value.
            resources.pop(key + bound, None)
            resources[f"resource{key.title()}{bound}"] = value
