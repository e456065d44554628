"""Decides where a step, the pod of one pipeline stage, runs. It goes to the GPU nodes only if it runs a model itself.

Whether it does is known only at run time, from the stage's *plan*: the JSON of settings that the run's first stage
wrote. The plan may send the model's work to a server instead.
"""

import json
import os
import re
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from sure_pipeline.config import Section, params
from sure_pipeline.core import env
from sure_pipeline.core.errors import InputError

BYTES = r"[1-9]\d*(\.\d+)?[MGT]i?"
"""The pattern of an amount of memory or disk, as in "500M" or "1.5Ti"."""
MODEL_STAGES = ("annotate", "train", "generate", "judge")
"""The stages that may run a model."""

_DEFAULT_MEMORY = "64Gi"
# One CPU for a GPU's training process, and one for each of its two data loader workers.
_CPUS_PER_GPU = 3
_CPUS_WITHOUT_MODEL = 2
_MEMORY_WITHOUT_MODEL = "16Gi"
_BYTES_BY_UNIT = {"M": 1e6, "G": 1e9, "T": 1e12, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40}
_NO_SPACES = r"^\S*$"


class _Toleration(Section):
    """Kubernetes' own fields, under its own names."""

    key: str | None = None
    operator: Literal["Equal", "Exists"] | None = None
    value: str | None = None
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    toleration_seconds: Annotated[int | None, Field(alias="tolerationSeconds")] = None


class Hardware(Section):
    """The pipeline's parameters that say what its pods get. `pipelines/retrain.py` describes each of them.

    If the memory, the selector or the tolerations are empty, those in the ConfigMap of settings are used.
    """

    image: Annotated[str, Field(pattern=_NO_SPACES)] = ""
    cpu_image: Annotated[str, Field(pattern=_NO_SPACES)] = ""
    gpus: Annotated[int, Field(ge=-1)] = -1
    accelerator: Annotated[str, Field(pattern=r"^[a-z0-9.-]+/[\w.-]+$")] = "nvidia.com/gpu"
    memory: str = ""
    node_selector: dict[str, str] = Field(default_factory=dict)
    tolerations: tuple[_Toleration, ...] = ()

    @property
    def small_image(self) -> str:
        """The image for a step that runs no model."""
        return self.cpu_image or self.image


class Placement(NamedTuple):
    """What a pod asks Kubernetes for. The amounts are strings, as Kubernetes takes them."""

    image: str
    gpus: str
    cpus: str
    memory: str
    node_selector: dict[str, str]
    tolerations: list[dict[str, Any]]


def read_hardware(parameters: dict[str, Any]) -> Hardware:
    """Checks those of a run's parameters that are fields of `Hardware`, and returns them."""
    fields = {name: value for name, value in parameters.items() if name in Hardware.model_fields}
    # Not strictly, since Kubeflow turns every number within a parameter into a float.
    hardware = params.validate_settings(Hardware, fields, "A parameter of the pipeline", strict=False)
    if hardware.memory:
        _count_bytes(hardware.memory)
    return hardware


def runs_model(stage: str, plan: dict[str, Any]) -> bool:
    """Returns whether a stage runs a model in its own pod, rather than on a server or in a TrainJob.

    A TrainJob is a separate job, to which the train step hands its work if that takes several nodes.

    Args:
        stage: One of `MODEL_STAGES`.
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
        stage: One of `MODEL_STAGES`.
        plan: The stage's plan, which holds the number that `config/gpus.py` chose.
        gpus_parameter: The pipeline's `gpus` parameter. It overrides the plan if it is 0 or more.
    """
    if stage == "train":
        # The first stage applied the parameter when it wrote this plan. It leaves None here only off a cluster.
        return int(plan["train"]["gpus"] or 0)
    if gpus_parameter < 0:
        return int(plan["gpus"])
    if stage == "generate":
        return gpus_parameter
    return min(gpus_parameter, 1)  # `annotate` and `judge` use one GPU at most.


def without_model(hardware: Hardware) -> Placement:
    """Returns the placement of a step that runs no model. It never asks for more than one that does."""
    memory = min(_MEMORY_WITHOUT_MODEL, _choose_memory(hardware), key=_count_bytes)
    cpus = str(min(_CPUS_WITHOUT_MODEL, _choose_cpus_per_gpu()))
    return Placement(hardware.small_image, gpus="0", cpus=cpus, memory=memory, node_selector={}, tolerations=[])


def with_model(gpus: int, hardware: Hardware) -> Placement:
    """Returns the placement of a pod that runs a model. With no GPUs it may run on any node."""
    node_selector: dict[str, str] = {}
    tolerations = []
    if gpus:
        node_selector = hardware.node_selector or _read_json_setting(env.GPU_NODE_SELECTOR, dict)
        tolerations = [toleration.model_dump(by_alias=True, exclude_none=True) for toleration in hardware.tolerations]
        tolerations = tolerations or _read_json_setting(env.GPU_TOLERATIONS, list)
    return Placement(
        image=hardware.image,
        gpus=str(gpus),
        cpus=str(max(gpus, 1) * _choose_cpus_per_gpu()),
        memory=_choose_memory(hardware),
        node_selector=node_selector,
        tolerations=tolerations,
    )


def _choose_cpus_per_gpu() -> int:
    return int(_read_json_setting(env.CPUS_PER_GPU, int)) or _CPUS_PER_GPU  # An unset variable reads as 0.


def _choose_memory(hardware: Hardware) -> str:
    memory = hardware.memory or os.environ.get(env.MEMORY) or _DEFAULT_MEMORY
    _count_bytes(memory)
    return memory


def _count_bytes(memory: str) -> float:
    """Returns an amount of memory in bytes, and raises an error unless it is written as Kubernetes takes it."""
    if not re.fullmatch(BYTES, memory):
        raise InputError(f"The memory {memory!r} is not an amount that Kubernetes takes. Write it as in 64Gi or 500M.")
    number = memory.rstrip("MGTi")
    return float(number) * _BYTES_BY_UNIT[memory.removeprefix(number)]


def _read_json_setting(name: str, expected_type: type) -> Any:
    """Returns the JSON value of an environment variable, or the type's empty value if it is unset.

    The caller has exported each key of the ConfigMap of settings as a variable, with `mounts.export_variables`.
    """
    text = os.environ.get(name)
    if not text:
        return expected_type()
    try:
        value = json.loads(text)
    except ValueError:
        value = None
    if not isinstance(value, expected_type):
        raise InputError(f"{name} is not a JSON {expected_type.__name__}. Correct it in kustomization.yaml.")
    return value
