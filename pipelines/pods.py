"""What the pipelines ask of Kubernetes for their tasks.

There are three kinds of task, and each has all the settings of the one before: a *helper* needs no workspace, a
*stage* has the workspace, and a *model stage* may also get GPUs. `client/package.py` changes the objects' names for a
pipeline that has a name of its own.
"""

from typing import Any

from kfp import dsl, kubernetes

from sure_pipeline.kubeflow.client import package
from sure_pipeline.kubeflow.pod import mounts

_HOURS_TO_TRAIN = 72
_HOURS_FOR_STAGE = 24
_HOURS_FOR_HELPER = 1
_RETRIES = 3
# Argo counts this from a step's first start, and kills a retried pod when it is up. The default is one hour.
_RETRY_WINDOW = f"{(_RETRIES + 2) * package.MAX_STEP_HOURS}h"
# Kubeflow has no request for disk. A limit at least evicts the one pod, before it fills the node for all.
_DISK_LIMIT = "200Gi"
_OBJECTS = mounts.Objects.of(mounts.DEFAULT_NAME)


def configure_helper(task: dsl.PipelineTask, stage: str, image: Any) -> None:
    """Configures a small task that needs no workspace, and labels it as a part of this stage."""
    kubernetes.add_pod_label(task, mounts.NAME_LABEL, mounts.DEFAULT_NAME)
    kubernetes.add_pod_label(task, mounts.STAGE_LABEL, stage)
    kubernetes.set_security_context(task, run_as_non_root=True)
    for name, folder in package.SCRATCH_VOLUMES.items():
        kubernetes.empty_dir_mount(task, name, folder, size_limit=_DISK_LIMIT)
    kubernetes.set_timeout(task, _HOURS_FOR_HELPER * 3600)
    task.set_cpu_request("250m").set_cpu_limit("1")
    task.set_memory_request("1Gi").set_memory_limit("4Gi")
    task.set_container_image(image)
    task.set_caching_options(False)  # `pod/reuse.py` does that job, and says why.
    # This is for a pod that is lost. `pod/outages.py` retries after an outage.
    task.set_retry(_RETRIES, backoff_duration="30s", backoff_max_duration=_RETRY_WINDOW)


def configure_stage(task: dsl.PipelineTask, stage: str, image: Any) -> None:
    """Configures a stage that runs no model. It asks for little, so that a small cluster has room, and may use more."""
    configure_helper(task, stage, image)
    kubernetes.mount_pvc(task, _OBJECTS.volume, mounts.WORKSPACE)
    kubernetes.use_config_map_as_volume(task, _OBJECTS.config, f"{mounts.MOUNTS}/{mounts.CONFIG}")
    kubernetes.use_config_map_as_volume(task, _OBJECTS.settings, f"{mounts.MOUNTS}/{mounts.SETTINGS}", optional=True)
    kubernetes.use_secret_as_volume(task, _OBJECTS.secrets, f"{mounts.MOUNTS}/{mounts.SECRETS}", optional=True)
    if stage == "register":
        key_folder = f"{mounts.MOUNTS}/{mounts.SIGNING_KEY}"
        kubernetes.use_secret_as_volume(task, _OBJECTS.signing_key, key_folder, optional=True)
    hours = _HOURS_TO_TRAIN if stage == "train" else _HOURS_FOR_STAGE
    kubernetes.set_timeout(task, hours * 3600)
    task.set_cpu_request("500m").set_cpu_limit("2")
    task.set_memory_request("2Gi").set_memory_limit("16Gi")


def configure_model_stage(task: dsl.PipelineTask, stage: str, first_task: dsl.PipelineTask, accelerator: str) -> None:
    """Configures a stage that may run a model.

    Args:
        task: The stage's task.
        stage: Its name.
        first_task: The task `resolve` or `select`, whose outputs give each such stage's hardware and image.
        accelerator: The name of the GPU resource.
    """
    outputs = first_task.outputs
    configure_stage(task, stage, outputs[f"{stage}_image"])
    cpus = outputs[f"{stage}_cpus"]
    memory = outputs[f"{stage}_memory"]
    task.set_cpu_request(cpus).set_cpu_limit(cpus)
    task.set_memory_request(memory).set_memory_limit(memory)
    task.set_accelerator_type(accelerator)
    task.set_accelerator_limit(outputs[f"{stage}_gpus"])
    # With no size of its own, shared memory may grow to the pod's limit, which a run can set.
    kubernetes.empty_dir_mount(task, "shm", "/dev/shm", medium="Memory")
    kubernetes.add_node_selector_json(task, outputs[f"{stage}_node_selector"])
    kubernetes.add_toleration_json(task, outputs[f"{stage}_tolerations"])
