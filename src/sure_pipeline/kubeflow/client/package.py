"""Edits the compiled pipeline before upload, because deadlines and labels cannot be set through run parameters."""

import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from sure_pipeline.core import env
from sure_pipeline.core.errors import InputError
from sure_pipeline.kubeflow.pod import mounts

OLDEST_SERVER = (2, 17)
MOST_HOURS = 168
# Kubeflow's own volumes, into which it copies a step's inputs and from which it takes the outputs.
SCRATCH = {"minio-scratch": "/minio", "s3-scratch": "/s3", "gcs-scratch": "/gcs"}
_FIRST_WITH_RETRY_POLICY = (2, 18)
_BYTES = r"[1-9]\d*(\.\d+)?[MGT]i?"
_VALUES = {"cpu": (r"\d*\.?\d+|\d+m", "4"), "memory": (_BYTES, "32Gi"), "disk": (_BYTES, "500Gi")}
_VALUES |= {"hours": (r"\d*\.?\d+", f"12, up to {MOST_HOURS}")}
_QUEUE_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?")


class Package:
    def __init__(self, file: Path, steps: Sequence[str] = (), queue: str | None = None) -> None:
        """Each of `steps` is `STEP.KEY=VALUE`."""
        self._spec, self._platform = YAML(typ="safe").load_all(file)
        for option in steps:
            self._adjust(option)
        if queue is not None:
            self._enqueue(queue)

    @property
    def parameters(self) -> dict[str, str]:
        """The type of each pipeline parameter, keyed by its name."""
        declared = self._spec["root"]["inputDefinitions"]["parameters"]
        return {name: each["parameterType"] for name, each in declared.items()}

    def for_server(self, version: tuple[int, ...] | None) -> bytes:
        """Returns the YAML to upload. Old servers reject newer fields, so an unknown version counts as the oldest."""
        for graph in (self._spec["root"], *self._spec["components"].values()):
            for task in graph.get("dag", {}).get("tasks", {}).values():
                if "retryPolicy" in task and (version or OLDEST_SERVER) >= _FIRST_WITH_RETRY_POLICY:
                    # Argo reports a pre-empted pod as an error or a failure, and by default retries only one kind.
                    task["retryPolicy"]["policy"] = "POLICY_ALWAYS"
        text, writer = io.BytesIO(), YAML(typ="safe")
        writer.default_flow_style = False
        writer.dump_all([self._spec, self._platform], text)
        return text.getvalue()

    def _steps(self) -> Iterator[tuple[str, dict[str, Any], dict[str, Any]]]:
        """Yields each step's name, container spec and pod settings."""
        pods = self._platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
        for label, executor in self._spec["deploymentSpec"]["executors"].items():
            yield re.sub(r"^exec-|-\d+$", "", label), executor["container"], pods[label]

    def _adjust(self, option: str) -> None:
        target, _, value = option.partition("=")
        step, _, key = target.partition(".")
        names = ["all", *dict.fromkeys(name for name, *_ in self._steps())]
        if step not in names or key not in _VALUES:
            raise InputError(
                f"--step {option}: write STEP.KEY=VALUE. The keys are {', '.join(_VALUES)}, "
                f"and the steps {', '.join(names)}."
            )
        pattern, example = _VALUES[key]
        amount = float(value.rstrip("mMGTi")) if re.fullmatch(pattern, value) else 0
        if not amount or (key == "hours" and amount > MOST_HOURS):
            raise InputError(f"--step {option}: {key} takes a value such as {example}.")
        for name, container, settings in self._steps():
            if step not in ("all", name):
                continue
            if key == "hours":
                settings["activeDeadlineSeconds"] = str(max(round(amount * 3600), 1))
            elif key == "disk":
                for mount in settings["emptyDirMounts"]:
                    mount.update({"sizeLimit": value} if mount["volumeName"] in SCRATCH else {})
            else:
                resources = container["resources"]
                for bound in ("Request", "Limit"):
                    resources.pop(key + bound, None)  # Drop the duplicate field that older servers read.
                    resources[f"resource{key.title()}{bound}"] = value

    def _enqueue(self, queue: str) -> None:
        if not _QUEUE_NAME.fullmatch(queue):
            raise InputError(f"--queue {queue!r} is not a valid LocalQueue name. See `kubectl get localqueues`.")
        for name, container, settings in self._steps():
            if "accelerator" in container["resources"]:
                settings["podMetadata"] = {"labels": {mounts.QUEUE_LABEL: queue}}
            if name == "train":
                container.setdefault("env", []).append({"name": env.QUEUE, "value": queue})
