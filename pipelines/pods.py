"""What both pipelines ask of Kubernetes for their steps."""

from dataclasses import dataclass
from typing import Any

from kfp import dsl, kubernetes

from components.place import place
from sure_pipeline.engines.kubeflow import pod

_RETRIES = 3


@dataclass(frozen=True)
class Pods:
    """Holds the pipeline's parameters, whose values are known only at run time."""

    image: str
    accelerator: str
    gpus: int
    memory: str
    node_selector: dict
    tolerations: list

    def plain(self, task: dsl.PipelineTask) -> dsl.PipelineTask:
        """For a task that needs no workspace. The cache never expires, and cannot see what a name points to."""
        kubernetes.set_security_context(task, run_as_non_root=True)
        return task.set_container_image(self.image).set_caching_options(False)

    def step(self, task: dsl.PipelineTask, *, cached: bool = False) -> dsl.PipelineTask:
        kubernetes.mount_pvc(task, pod.VOLUME, pod.WORKSPACE)
        kubernetes.use_config_map_as_volume(task, pod.CONFIG, f"{pod.MOUNTS}/{pod.CONFIG}")
        kubernetes.use_config_map_as_volume(task, pod.SETTINGS, f"{pod.MOUNTS}/{pod.SETTINGS}", optional=True)
        kubernetes.use_secret_as_volume(task, pod.SECRETS, f"{pod.MOUNTS}/{pod.SECRETS}", optional=True)
        # To Argo a pre-empted pod can be an error and not a failure, which its default policy does not retry.
        task.set_retry(_RETRIES, backoff_duration="30s", policy="Always")
        return self.plain(task).set_caching_options(cached)

    def placement(self, stage: str, plan: Any) -> dsl.PipelineTask:
        pool = {"memory": self.memory, "node_selector": self.node_selector, "tolerations": self.tolerations}
        return self.step(place(stage=stage, plan=plan, gpus=self.gpus, **pool)).set_display_name(f"place-{stage}")

    def model_step(self, task: dsl.PipelineTask, placed: dsl.PipelineTask, *, cached: bool) -> dsl.PipelineTask:
        where = placed.outputs
        task.set_accelerator_type(self.accelerator).set_accelerator_limit(where["gpus"])
        # With no size of its own, shared memory may grow to the pod's limit, which a run can set.
        task.set_memory_limit(where["memory"])
        kubernetes.empty_dir_mount(task, "shm", "/dev/shm", medium="Memory")
        kubernetes.add_node_selector_json(task, where["node_selector"])
        kubernetes.add_toleration_json(task, where["tolerations"])
        return self.step(task, cached=cached).after(placed)
