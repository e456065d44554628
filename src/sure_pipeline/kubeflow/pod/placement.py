"""Decides where a step, the pod of one pipeline stage, runs. It goes to the GPU nodes only if it runs a model itself.

Whether it does is known only at run time, from the stage's *plan*: the JSON of settings that the run's first stage
wrote. The plan may send the model's work to a server instead.
"""

import json
import os
from typing import Any, NamedTuple

from sure_pipeline.core import env
from sure_pipeline.core.errors import InputError

# One CPU for a GPU's training process, and one for each of its two data loader workers.
_CPUS_PER_GPU = 3


class Pool(NamedTuple):
    """The pipeline's parameters for a pod that runs a model: its memory, and how it gets onto the pool of GPU nodes.

    If the selector or the tolerations are empty, those in the ConfigMap `sure-settings` are used. Each cloud's
    Kustomize overlay sets them there.
    """

    memory: str
    node_selector: dict[str, str]
    tolerations: list[dict[str, Any]]


class Placement(NamedTuple):
    """What a pod asks Kubernetes for. The amounts are strings, as Kubernetes takes them."""

    gpus: str
    memory: str
    node_selector: dict[str, str]
    tolerations: list[dict[str, Any]]
    cpu: str


ANYWHERE = Placement(gpus="0", memory="16Gi", node_selector={}, tolerations=[], cpu="2")
"""The placement of a step that runs no model."""


def runs_model(stage: str, plan: dict[str, Any]) -> bool:
    """Returns whether a stage runs a model in its own pod, rather than on a server or in a TrainJob.

    A TrainJob is a separate job, to which the train step hands its work if that takes several nodes.

    Args:
        stage: One of annotate, train, generate and judge.
        plan: The stage's plan, as parsed JSON.
    """
    if stage == "annotate":
        return bool(plan["runs_base"])  # Whether it runs the base, which is the model before tuning.
    if stage == "train":
        return bool(plan["train"]["nodes"] == 1)
    if stage == "generate":
        # Servers can answer for two models: the base, and the candidate that is under test. The champion, which is the
        # registered version that the candidate is compared with, always runs in the pod.
        both_are_served = len(plan["generate"]["endpoints"]) >= 2  # The settings allow no keys but those two.
        return not both_are_served or bool(plan["champion"])
    return bool(plan["judge"]["model"])  # None unless the judge loads a model itself.


def count_gpus(stage: str, plan: dict[str, Any], gpus_parameter: int) -> int:
    """Returns the number of GPUs for a stage that runs a model: its plan's, unless the pipeline overrides that.

    Args:
        stage: One of annotate, train, generate and judge.
        plan: The stage's plan, which holds the number that `config/gpus.py` chose.
        gpus_parameter: The pipeline's `gpus` parameter. It overrides the plan if it is 0 or more.
    """
    if stage == "train":
        # The first stage applied the parameter when it wrote this plan. It leaves None here only off a cluster.
        return int(plan["train"]["gpus"] or 0)
    if gpus_parameter < 0:
        return int(plan["gpus"])
    if stage == "generate":
        return int(gpus_parameter)
    return min(int(gpus_parameter), 1)  # `annotate` and `judge` use one GPU at most.


def on_pool(gpus: int, pool: Pool) -> Placement:
    """Returns the placement of a pod that runs a model. With no GPUs it gets the memory, but may run on any node."""
    cpus_per_gpu = _read_json_setting(env.CPUS_PER_GPU, int) or _CPUS_PER_GPU  # An unset variable reads as 0.
    cpu = str(max(gpus, 1) * cpus_per_gpu)
    if gpus == 0:
        return ANYWHERE._replace(memory=pool.memory, cpu=cpu)
    tolerations = pool.tolerations or _read_json_setting(env.GPU_TOLERATIONS, list)
    tolerations = [_restore_integers(toleration) for toleration in tolerations]
    node_selector = pool.node_selector or _read_json_setting(env.GPU_NODE_SELECTOR, dict)
    return Placement(gpus=str(gpus), memory=pool.memory, node_selector=node_selector, tolerations=tolerations, cpu=cpu)


def _restore_integers(toleration: dict[str, Any]) -> dict[str, Any]:
    """Returns a copy with each float as an int, since Kubeflow turns every number within a parameter into a float."""
    restored = dict(toleration)
    for key, value in toleration.items():
        if isinstance(value, float):
            restored[key] = int(value)
    return restored


def _read_json_setting(name: str, expected_type: type) -> Any:
    """Returns the JSON value of an environment variable, or the type's empty value if it is unset.

    The caller has exported each key of the ConfigMap `sure-settings` as a variable, with `mounts.export_variables`.
    """
    text = os.environ.get(name)
    if not text:
        return expected_type()
    try:
        value = json.loads(text)
    except ValueError:
        value = None
    if not isinstance(value, expected_type):
        raise InputError(f"{name} is not a JSON {expected_type.__name__}. Correct it in the ConfigMap sure-settings.")
    return value
