"""Edits the compiled pipeline before upload, because names, deadlines and labels cannot be run parameters."""

import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML

from sure_pipeline.core import env
from sure_pipeline.core.errors import InputError
from sure_pipeline.kubeflow.client import kustomization
from sure_pipeline.kubeflow.client.connection import ServerVersion
from sure_pipeline.kubeflow.pod import mounts, placement

MIN_SERVER_VERSION = ServerVersion(2, 17)
"""The oldest Kubeflow Pipelines server that is supported."""
MAX_STEP_HOURS = 168
SCRATCH_VOLUMES = {"minio-scratch": "/minio", "s3-scratch": "/s3", "gcs-scratch": "/gcs"}
"""Kubeflow's own volumes, into which it copies a step's inputs and from which it takes the outputs."""

_MIN_VERSION_WITH_RETRY_POLICY = ServerVersion(2, 18)
# A name that Kubernetes allows: up to 63 lower-case letters, digits, dots and dashes.
_QUEUE_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?")
# What the compiler puts around a component's name, as in "exec-train" or "exec-train-2".
_EXECUTOR_AFFIXES = re.compile(r"^exec-|-\d+$")


class _ValueFormat(NamedTuple):
    pattern: str
    example: str


_NUMBER = r"\d*\.?\d+"
_FORMAT_BY_KEY = {
    "cpu": _ValueFormat(rf"{_NUMBER}|\d+m", "4"),
    "memory": _ValueFormat(placement.BYTES, "32Gi"),
    "disk": _ValueFormat(placement.BYTES, "500Gi"),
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
        name: The pipeline's name on the cluster, which starts the names of its volume, ConfigMaps and Secrets.
        step_options: The values of `--step`, each of the form `STEP.KEY=VALUE`, as in `train.memory=32Gi`. The step
            `all` stands for every step.
        queue: The LocalQueue in which Kueue, a job scheduler, is to hold the steps that run a model. None for no queue.
    """

    def __init__(
        self, file: Path, name: str = mounts.DEFAULT_NAME, step_options: Sequence[str] = (), queue: str | None = None
    ) -> None:
        # The file has two YAML documents: the pipeline, and the settings of its Kubernetes pods.
        self._spec, self._platform = YAML(typ="safe").load_all(file)
        self.spec_name: str = self._spec["pipelineInfo"]["name"]
        """The name in the file, such as `sure-retrain`."""
        self.display_name = self.spec_name.replace(mounts.DEFAULT_NAME, name, 1)
        """What a server lists this pipeline, its runs and its schedule as."""
        if name != mounts.DEFAULT_NAME:
            self._rename(kustomization.check_name(name))
        for option in step_options:
            self._apply_step_option(option)
        if queue is not None:
            self._set_queue(queue)

    @property
    def parameter_types(self) -> dict[str, str]:
        """Kubeflow's name for the type of each pipeline parameter, by the parameter's name."""
        parameters = self._spec["root"]["inputDefinitions"]["parameters"]
        return {name: parameter["parameterType"] for name, parameter in parameters.items()}

    def set_first_image(self, image: str) -> None:
        """Sets the image of `resolve`. That step chooses the image of each other one, and cannot choose its own."""
        self._find_step("resolve").container["image"] = image

    def find_parents(self, task: str) -> list[str]:
        """Returns the names of the groups that a task is in, such as conditions, from `root` down."""
        waiting = [(["root"], self._spec["root"])]
        while waiting:
            path, group = waiting.pop()
            for name, child in group.get("dag", {}).get("tasks", {}).items():
                if name == task:
                    return path
                waiting.append(([*path, name], self._spec["components"][child["componentRef"]["name"]]))
        raise LookupError(task)

    def get_deadline(self, step: str) -> int:
        """Returns the seconds for which a step may run."""
        return int(self._find_step(step).pod["activeDeadlineSeconds"])

    def name_pod_template(self, step: str) -> str:
        """Returns the name that Kubeflow gives the template of a step's pod, which is part of that pod's name."""
        labels = self._find_step(step).pod["podMetadata"]["labels"]
        return f"metadata-0-{len(labels)}-retry-system-container-impl"  # The 0 counts its annotations.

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
        # Argo, which runs Kubeflow's pods, calls a lost pod an *error*. Any exit code but 0, and a missed deadline, is
        # a *failure*, which another try would only repeat. An older server retries errors alone, as it is installed.
        for component in (self._spec["root"], *self._spec["components"].values()):
            tasks = component.get("dag", {}).get("tasks", {})
            for task in tasks.values():
                if "retryPolicy" in task:
                    task["retryPolicy"]["policy"] = "POLICY_ON_ERROR"

    def _list_steps(self) -> list[_Step]:
        pods = self._platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
        steps = []
        for label, executor in self._spec["deploymentSpec"]["executors"].items():
            name = _EXECUTOR_AFFIXES.sub("", label)
            steps.append(_Step(name, executor["container"], pods[label]))
        return steps

    def _find_step(self, name: str) -> _Step:
        return next(step for step in self._list_steps() if step.name == name)

    def _rename(self, name: str) -> None:
        """Makes every step use the objects of the pipeline with this name, and carry its label."""
        new_names = dict(zip(mounts.Objects.of(mounts.DEFAULT_NAME), mounts.Objects.of(name), strict=True))
        for step in self._list_steps():
            step.pod.update(_replace_texts(step.pod, new_names))
            step.pod["podMetadata"]["labels"][mounts.NAME_LABEL] = name
            if step.name == "train":  # It passes the name on to the job that it creates to train on several nodes.
                step.container.setdefault("env", []).append({"name": env.OBJECT_PREFIX, "value": name})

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
                step.pod["podMetadata"]["labels"][mounts.QUEUE_LABEL] = queue
            if step.name == "train":  # It passes the queue on to the job that it creates to train on several nodes.
                step.container.setdefault("env", []).append({"name": env.QUEUE, "value": queue})


def _replace_texts(tree: Any, replacements: dict[str, str]) -> Any:
    """Returns a copy of parsed YAML in which each value that is a key of `replacements` is replaced."""
    if isinstance(tree, dict):
        return {key: _replace_texts(value, replacements) for key, value in tree.items()}
    if isinstance(tree, list):
        return [_replace_texts(value, replacements) for value in tree]
    return replacements.get(tree, tree)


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
