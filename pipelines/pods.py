"""What both pipelines ask of Kubernetes for their steps."""

from dataclasses import dataclass
from typing import Any

from kfp import dsl, kubernetes

from components.place import choose_image, place
from sure_pipeline.kubeflow.client import package
from sure_pipeline.kubeflow.pod import mounts

HOURS_TO_TRAIN, _HOURS, _HOURS_WITHOUT_WORK = 72, 24, 1
_RETRIES = 3
# Argo counts this from a step's first start, and kills a retried pod when it is up. The default is one hour.
_RETRY_WINDOW = f"{(_RETRIES + 2) * package.MOST_HOURS}h"
# Kubeflow has no request for disk. A limit at least evicts the one pod, before it fills the node for all.
_DISK = "200Gi"


@dataclass(frozen=True)
class Pods:
    """Holds the pipeline's parameters, whose values are known only at run time."""

    image: str
    cpu_image: Any
    accelerator: str
    gpus: int
    memory: str
    node_selector: dict
    tolerations: list

    def plain(self, task: dsl.PipelineTask) -> dsl.PipelineTask:
        """For a task that needs no workspace. The cache never expires, and cannot see what a name points to."""
        return _plain(task, self.cpu_image)

    def step(self, task: dsl.PipelineTask, *, cached: bool = False) -> dsl.PipelineTask:
        return _sized(self._on_volume(task), "2", "16Gi", _HOURS).set_caching_options(cached)

    def placement(self, stage: str, plan: Any) -> dsl.PipelineTask:
        pool = {"memory": self.memory, "node_selector": self.node_selector, "tolerations": self.tolerations}
        placing = place(stage=stage, plan=plan, gpus=self.gpus, image=self.image, cpu_image=self.cpu_image, **pool)
        return self._on_volume(placing).set_display_name(f"place-{stage}")

    def model_step(
        self, task: dsl.PipelineTask, placed: dsl.PipelineTask, *, cached: bool, hours: int = _HOURS
    ) -> dsl.PipelineTask:
        where = placed.outputs
        _sized(self._on_volume(task), where["cpu"], where["memory"], hours)
        task.set_container_image(where["image"])
        task.set_accelerator_type(self.accelerator).set_accelerator_limit(where["gpus"])
        # With no size of its own, shared memory may grow to the pod's limit, which a run can set.
        kubernetes.empty_dir_mount(task, "shm", "/dev/shm", medium="Memory")
        kubernetes.add_node_selector_json(task, where["node_selector"])
        kubernetes.add_toleration_json(task, where["tolerations"])
        return task.set_caching_options(cached).after(placed)

    def _on_volume(self, task: dsl.PipelineTask) -> dsl.PipelineTask:
        kubernetes.mount_pvc(task, mounts.VOLUME, mounts.WORKSPACE)
        kubernetes.use_config_map_as_volume(task, mounts.CONFIG, f"{mounts.MOUNTS}/{mounts.CONFIG}")
        kubernetes.use_config_map_as_volume(task, mounts.SETTINGS, f"{mounts.MOUNTS}/{mounts.SETTINGS}", optional=True)
        kubernetes.use_secret_as_volume(task, mounts.SECRETS, f"{mounts.MOUNTS}/{mounts.SECRETS}", optional=True)
        task.set_retry(_RETRIES, backoff_duration="30s", backoff_max_duration=_RETRY_WINDOW)
        return self.plain(task)


def _sized(task: dsl.PipelineTask, cpu: Any, memory: Any, hours: int) -> dsl.PipelineTask:
    """A quota may ask for requests, for limits or for both."""
    kubernetes.set_timeout(task, hours * 3600)
    return task.set_cpu_request(cpu).set_cpu_limit(cpu).set_memory_request(memory).set_memory_limit(memory)


def _plain(task: dsl.PipelineTask, image: Any) -> dsl.PipelineTask:
    kubernetes.set_security_context(task, run_as_non_root=True)
    for name, folder in package.SCRATCH.items():
        kubernetes.empty_dir_mount(task, name, folder, size_limit=_DISK)
    _sized(task, "500m", "4Gi", _HOURS_WITHOUT_WORK)
    return task.set_container_image(image).set_caching_options(False)


@dsl.pipeline(name="small-image")
def small_image(image: str, cpu_image: str) -> str:
    """A parameter cannot default to another, so one of two small tasks passes on whichever image applies."""
    with dsl.If(cpu_image == ""):
        same = _plain(choose_image(image=image), image)
    with dsl.Else():
        own = _plain(choose_image(image=cpu_image), cpu_image)
    return dsl.OneOf(same.output, own.output)  # type: ignore[no-any-return]
