"""What the pipelines ask of Kubernetes for their tasks.

There are three kinds of task, and each has all the settings of the one before: a *helper* needs no workspace, a
*stage* has the workspace and is retried, and a *model stage* may also get GPUs.
"""

from dataclasses import dataclass
from typing import Any

from kfp import dsl, kubernetes

from components.place import choose_image, place
from sure_pipeline.kubeflow.client import package
from sure_pipeline.kubeflow.pod import mounts

HOURS_TO_TRAIN = 72
_HOURS_FOR_STAGE = 24
_HOURS_FOR_HELPER = 1
_RETRIES = 3
# Argo counts this from a step's first start, and kills a retried pod when it is up. The default is one hour.
_RETRY_WINDOW = f"{(_RETRIES + 2) * package.MAX_STEP_HOURS}h"
# Kubeflow has no request for disk. A limit at least evicts the one pod, before it fills the node for all.
_DISK_LIMIT = "200Gi"


@dataclass(frozen=True)
class Pods:
    """Configures tasks from the pipeline's parameters, whose values are known only at run time."""

    image: str
    cpu_image: Any
    accelerator: str
    gpus: int
    memory: str
    node_selector: dict
    tolerations: list

    def configure_helper(self, task: dsl.PipelineTask) -> None:
        """Configures a small task that needs no workspace."""
        _configure_helper(task, self.cpu_image)

    def configure_stage(self, task: dsl.PipelineTask, *, cached: bool = False) -> None:
        """Configures a stage that runs no model. If `cached`, Kubeflow may reuse its output from an earlier run."""
        self._configure_with_workspace(task)
        _set_limits(task, cpu="2", memory="16Gi", hours=_HOURS_FOR_STAGE)
        task.set_caching_options(cached)

    def add_place_task(self, stage: str, plan: Any) -> dsl.PipelineTask:
        """Adds the task that reads a stage's plan and says where that stage should run."""
        task = place(
            stage=stage,
            plan=plan,
            gpus=self.gpus,
            image=self.image,
            cpu_image=self.cpu_image,
            memory=self.memory,
            node_selector=self.node_selector,
            tolerations=self.tolerations,
        )
        self._configure_with_workspace(task)
        task.set_display_name(f"place-{stage}")
        return task

    def configure_model_stage(
        self, task: dsl.PipelineTask, place_task: dsl.PipelineTask, *, cached: bool, hours: int = _HOURS_FOR_STAGE
    ) -> None:
        """Configures a stage that may run a model.

        Args:
            task: The stage's task.
            place_task: The task from `add_place_task`, whose outputs give the hardware and the image.
            cached: Whether Kubeflow may reuse the stage's output from an earlier run.
            hours: The stage's deadline.
        """
        placement = place_task.outputs
        self._configure_with_workspace(task)
        _set_limits(task, cpu=placement["cpu"], memory=placement["memory"], hours=hours)
        task.set_container_image(placement["image"])
        task.set_accelerator_type(self.accelerator)
        task.set_accelerator_limit(placement["gpus"])
        # With no size of its own, shared memory may grow to the pod's limit, which a run can set.
        kubernetes.empty_dir_mount(task, "shm", "/dev/shm", medium="Memory")
        kubernetes.add_node_selector_json(task, placement["node_selector"])
        kubernetes.add_toleration_json(task, placement["tolerations"])
        task.set_caching_options(cached)
        task.after(place_task)

    def _configure_with_workspace(self, task: dsl.PipelineTask) -> None:
        """Configures a task as a helper that also has the volume, the settings and retries."""
        kubernetes.mount_pvc(task, mounts.VOLUME, mounts.WORKSPACE)
        kubernetes.use_config_map_as_volume(task, mounts.CONFIG, f"{mounts.MOUNTS}/{mounts.CONFIG}")
        kubernetes.use_config_map_as_volume(task, mounts.SETTINGS, f"{mounts.MOUNTS}/{mounts.SETTINGS}", optional=True)
        kubernetes.use_secret_as_volume(task, mounts.SECRETS, f"{mounts.MOUNTS}/{mounts.SECRETS}", optional=True)
        task.set_retry(_RETRIES, backoff_duration="30s", backoff_max_duration=_RETRY_WINDOW)
        self.configure_helper(task)


def _configure_helper(task: dsl.PipelineTask, image: Any) -> None:
    kubernetes.set_security_context(task, run_as_non_root=True)
    for name, folder in package.SCRATCH_VOLUMES.items():
        kubernetes.empty_dir_mount(task, name, folder, size_limit=_DISK_LIMIT)
    _set_limits(task, cpu="500m", memory="4Gi", hours=_HOURS_FOR_HELPER)
    task.set_container_image(image)
    task.set_caching_options(False)  # The cache never expires, and cannot see what a name points to.


def _set_limits(task: dsl.PipelineTask, *, cpu: Any, memory: Any, hours: int) -> None:
    """Sets a task's CPU, memory and deadline."""
    kubernetes.set_timeout(task, hours * 3600)
    # A quota may ask for requests, for limits or for both.
    task.set_cpu_request(cpu)
    task.set_cpu_limit(cpu)
    task.set_memory_request(memory)
    task.set_memory_limit(memory)


@dsl.pipeline(name="small-image")
def _small_image(image: str, cpu_image: str) -> str:
    """Returns `cpu_image`, or `image` if that is empty."""
    # A parameter cannot default to another, so one of two small tasks passes on whichever image applies.
    with dsl.If(cpu_image == ""):
        use_image = choose_image(image=image)
        _configure_helper(use_image, image)
    with dsl.Else():
        use_cpu_image = choose_image(image=cpu_image)
        _configure_helper(use_cpu_image, cpu_image)
    return dsl.OneOf(use_image.output, use_cpu_image.output)  # type: ignore[no-any-return]


def add_cpu_image_task(image: str, cpu_image: str) -> dsl.PipelineTask:
    """Adds the task whose output is the image for the steps that run no model."""
    task = _small_image(image=image, cpu_image=cpu_image)
    task.set_caching_options(False)
    return task
