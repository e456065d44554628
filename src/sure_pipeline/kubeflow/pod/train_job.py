"""Trains on several nodes as a Kubeflow Trainer TrainJob: creates the job, polls it and deletes it."""

import contextlib
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kubernetes import client

from sure_pipeline.config import SECONDS_TO_CHECKPOINT
from sure_pipeline.core import env
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.progress import say
from sure_pipeline.kubeflow.pod import mounts
from sure_pipeline.kubeflow.pod.cluster import FAILURES, SECONDS_TO_ANSWER, Cluster, cause_of
from sure_pipeline.kubeflow.pod.placement import Placement

GROUP, VERSION, PLURAL = "trainer.kubeflow.org", "v1alpha1", "trainjobs"
SECONDS_BETWEEN_LOOKS = 10.0
_MOST_FAILED_LOOKS = 30
_SECONDS_TO_VANISH = 600
_SECONDS_OF_GRACE = SECONDS_TO_CHECKPOINT + 10
# Kubeflow Trainer's webhook accepts a manager name only in the form domain/path.
_MANAGER = "pipelines.kubeflow.org/sure-pipeline"
# A sidecar breaks the nodes' rendezvous, and keeps a finished pod alive.
_NO_SIDECAR = {"sidecar.istio.io/inject": "false"}
# The rows and the model stay on the volume, so a node writes little more than its compiled extensions.
_DISK = "10Gi"


@dataclass(frozen=True)
class Parent:
    """The step's pod. The nodes use its service account and pull secrets, and deleting it deletes the job."""

    service_account: str | None = None
    pull_secrets: tuple[str, ...] = ()
    reference: dict[str, str] | None = None

    @classmethod
    def of(cls, own: Any) -> "Parent":
        if own is None:
            return cls()
        reference = {"apiVersion": "v1", "kind": "Pod", "name": own.metadata.name, "uid": own.metadata.uid}
        secrets = tuple(each.name for each in own.spec.image_pull_secrets or ())
        return cls(own.spec.service_account_name, secrets, reference)


def describe(
    name: str, image: str, command: list[str], nodes: int, accelerator: str, place: Placement, parent: Parent
) -> dict[str, Any]:
    gpus, root = int(place.gpus), mounts.MOUNTS
    volumes: dict[str, tuple[str, dict[str, Any]]] = {
        mounts.VOLUME: (mounts.WORKSPACE, {"persistentVolumeClaim": {"claimName": mounts.VOLUME}}),
        mounts.SETTINGS: (f"{root}/{mounts.SETTINGS}", {"configMap": {"name": mounts.SETTINGS, "optional": True}}),
        mounts.CONFIG: (f"{root}/{mounts.CONFIG}", {"configMap": {"name": mounts.CONFIG}}),
        mounts.SECRETS: (
            f"{root}/{mounts.SECRETS}",
            {"secret": {"secretName": mounts.SECRETS, "optional": True}},
        ),
        "shm": ("/dev/shm", {"emptyDir": {"medium": "Memory"}}),
    }
    container = {
        "name": "node",
        "volumeMounts": [{"name": volume, "mountPath": path} for volume, (path, _) in volumes.items()],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    patch: dict[str, Any] = {
        "containers": [container],
        "volumes": [{"name": volume, **source} for volume, (_, source) in volumes.items()],
        "imagePullSecrets": [{"name": secret} for secret in parent.pull_secrets],
        "nodeSelector": place.node_selector,
        "tolerations": place.tolerations,
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "terminationGracePeriodSeconds": _SECONDS_OF_GRACE,
    }
    if parent.service_account:
        patch["serviceAccountName"] = parent.service_account
    metadata = {"labels": _NO_SIDECAR, "annotations": _NO_SIDECAR}
    jobs = [{"name": "node", "template": {"spec": {"template": {"metadata": metadata, "spec": patch}}}}]
    resources = {"cpu": place.cpu, "memory": place.memory, "ephemeral-storage": _DISK}
    resources |= {accelerator: place.gpus} if gpus else {}
    labels = {mounts.QUEUE_LABEL: queue} if (queue := os.environ.get(env.QUEUE)) else {}
    return {
        "apiVersion": f"{GROUP}/{VERSION}",
        "kind": "TrainJob",
        "metadata": {"name": name, "labels": labels, "ownerReferences": [parent.reference] if parent.reference else []},
        "spec": {
            "runtimeRef": {"name": os.environ.get(env.TRAINING_RUNTIME, "torch-distributed")},
            "trainer": {
                "image": image,
                "command": command,
                "numNodes": nodes,
                "numProcPerNode": max(gpus, 1),
                "resourcesPerNode": {"requests": resources, "limits": resources},
            },
            "runtimePatches": [
                {"manager": _MANAGER, "trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": jobs}}}}
            ],
        },
    }


class TrainJobs:
    def __init__(self, cluster: Cluster) -> None:
        self._api, self._where = client.CustomObjectsApi(cluster.api), (GROUP, VERSION, cluster.namespace, PLURAL)

    @contextlib.contextmanager
    def claimed(self, name: str) -> Iterator[None]:
        """Deletes any job of this name on entry and exit, so that two attempts never write the same checkpoints."""
        try:
            self._remove(name)
            try:
                yield
            finally:
                self._remove(name, wait=False)
        except FAILURES as error:
            raise SureError(
                f"Kubernetes failed on the TrainJob {name}: {cause_of(error)}. "
                "Check that Kubeflow Trainer v2 is installed, and that the run has the service account sure-pipeline."
            ) from None

    def create(self, job: dict[str, Any], **options: str) -> None:
        self._api.create_namespaced_custom_object(
            *self._where, job, field_validation="Strict", _request_timeout=SECONDS_TO_ANSWER, **options
        )

    def run(self, job: dict[str, Any]) -> None:
        name, failed_looks = job["metadata"]["name"], 0
        self.create(job)
        say(f"  created the TrainJob {name}; its pods have the log")
        while True:
            time.sleep(SECONDS_BETWEEN_LOOKS)
            try:
                found, failed_looks = self._get(name), 0
            except FAILURES:
                # Tolerate transient errors, so that a control plane restart does not throw away hours of training.
                if (failed_looks := failed_looks + 1) > _MOST_FAILED_LOOKS:
                    raise
                continue
            if found is None:
                raise SureError(f"The TrainJob {name} was deleted before it finished. Run again to resume.")
            met = {
                each["type"]: each for each in found.get("status", {}).get("conditions", ()) if each["status"] == "True"
            }
            if "Failed" in met:
                raise SureError(f"The TrainJob {name} failed: {met['Failed']['message']}")
            if "Complete" in met:
                return

    def _get(self, name: str) -> dict[str, Any] | None:
        with _unless_missing():
            return dict(self._api.get_namespaced_custom_object(*self._where, name, _request_timeout=SECONDS_TO_ANSWER))
        return None

    def _remove(self, name: str, *, wait: bool = True) -> None:
        with _unless_missing():
            self._api.delete_namespaced_custom_object(
                *self._where, name, propagation_policy="Foreground", _request_timeout=SECONDS_TO_ANSWER
            )
        deadline = time.monotonic() + _SECONDS_TO_VANISH
        while wait and self._get(name):
            if time.monotonic() > deadline:
                raise SureError(f"An earlier TrainJob {name} will not go away. Delete it and its pods, and run again.")
            time.sleep(SECONDS_BETWEEN_LOOKS)


@contextlib.contextmanager
def _unless_missing() -> Iterator[None]:
    try:
        yield
    except client.ApiException as error:
        if error.status != 404:
            raise
