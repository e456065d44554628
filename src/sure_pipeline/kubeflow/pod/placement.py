"""Decides where a step runs. A step goes to the GPU pool only if it runs a model itself."""

import json
import os
from typing import Any, NamedTuple

from sure_pipeline.core import env
from sure_pipeline.core.errors import InputError

_MEMORY_WITHOUT_GPU = "16Gi"
# One CPU for the rank, and one for each of its two data loader workers.
_CPUS_PER_GPU = 3


class Placement(NamedTuple):
    gpus: str
    memory: str
    node_selector: dict[str, str]
    tolerations: list[dict[str, Any]]
    cpu: str


ANYWHERE = Placement("0", _MEMORY_WITHOUT_GPU, {}, [], "2")


def on_pool(gpus: int, memory: str, node_selector: dict[str, str], tolerations: list[dict[str, Any]]) -> Placement:
    """Returns a placement on the GPU pool. Empty arguments default to the settings that each cloud's overlay sets."""
    cpu = str(max(gpus, 1) * (_setting(env.CPUS_PER_GPU, int) or _CPUS_PER_GPU))
    if not gpus:
        return ANYWHERE._replace(memory=memory, cpu=cpu)
    listed = tolerations or _setting(env.GPU_TOLERATIONS, list)
    # Kubeflow turns every number within a parameter into a float.
    whole = [{key: int(value) if isinstance(value, float) else value for key, value in each.items()} for each in listed]
    return Placement(str(gpus), memory, node_selector or _setting(env.GPU_NODE_SELECTOR, dict), whole, cpu)


def _setting(name: str, kind: type) -> Any:
    try:
        value = json.loads(os.environ.get(name) or json.dumps(kind()))
    except ValueError:
        value = None
    if not isinstance(value, kind):
        raise InputError(f"{name} is not a JSON {kind.__name__}. Correct it in the ConfigMap sure-settings.")
    return value
