"""Trains on several nodes as a Kubeflow Trainer TrainJob: creates the job, polls it and deletes it.

This code runs in the pod of the pipeline's train step, which waits while the job's own pods, the *nodes*, train. The
*runtime* is the cluster's template for those pods, which the job patches.
"""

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
from sure_pipeline.kubeflow.pod.cluster import API_ERRORS, TIMEOUT_SECONDS, Cluster, describe_error
from sure_pipeline.kubeflow.pod.placement import Placement

GROUP = "trainer.kubeflow.org"
VERSION = "v1alpha1"
PLURAL = "trainjobs"
SECONDS_BETWEEN_POLLS = 10.0
_MAX_FAILED_POLLS = 30
_MAX_SECONDS_TO_DELETE = 600
_GRACE_PERIOD_SECONDS = SECONDS_TO_CHECKPOINT + 10  # A node that is told to stop has time to save a checkpoint.
# Kubeflow Trainer's webhook accepts a manager name only in the form domain/path.
_MANAGER = "pipelines.kubeflow.org/sure-pipeline"
# A sidecar breaks the nodes' rendezvous, and keeps a finished pod alive.
_NO_SIDECAR = {"sidecar.istio.io/inject": "false"}
# The training data and the model stay on the volume, so a node writes little more than its compiled extensions.
_NODE_DISK = "10Gi"


@dataclass(frozen=True)
class OwnerPod:
    """The step's pod. The nodes use its service account and pull secrets, and deleting it deletes the job."""

    service_account: str | None = None
    pull_secrets: tuple[str, ...] = ()
    owner_reference: dict[str, str] | None = None

    @classmethod
    def from_pod(cls, pod: Any) -> "OwnerPod":
        """Reads the fields from the step's Kubernetes pod. Outside Kubeflow `pod` is None, and the job has no owner."""
        if pod is None:
            return cls()
        return cls(
            service_account=pod.spec.service_account_name,
            pull_secrets=tuple(secret.name for secret in pod.spec.image_pull_secrets or ()),
            owner_reference={"apiVersion": "v1", "kind": "Pod", "name": pod.metadata.name, "uid": pod.metadata.uid},
        )


def build_manifest(
    *, name: str, command: list[str], nodes: int, accelerator: str, place: Placement, parent: OwnerPod
) -> dict[str, Any]:
    """Returns a TrainJob as Kubernetes takes it.

    Args:
        name: The job's name.
        command: What each node runs.
        nodes: How many nodes there are.
        accelerator: The name of the GPU resource.
        place: What each node asks for, and its image.
        parent: The pod that the job belongs to.
    """
    pipeline = os.environ.get(env.OBJECT_PREFIX, mounts.DEFAULT_NAME)
    own_labels = {mounts.NAME_LABEL: pipeline, mounts.STAGE_LABEL: "train"}
    labels = dict(own_labels)
    queue = os.environ.get(env.QUEUE)  # The Kueue queue that admits the job, on a cluster that has one.
    if queue:
        labels[mounts.QUEUE_LABEL] = queue
    owner_references = []
    if parent.owner_reference:
        owner_references.append(parent.owner_reference)

    gpus = int(place.gpus)
    resources = {"cpu": place.cpus, "memory": place.memory, "ephemeral-storage": _NODE_DISK}
    if gpus:
        resources[accelerator] = place.gpus

    pod_template = {
        "metadata": {"labels": own_labels | _NO_SIDECAR, "annotations": _NO_SIDECAR},
        "spec": _pod_spec(place, parent, mounts.Objects.of(pipeline)),
    }
    node_job = {"name": "node", "template": {"spec": {"template": pod_template}}}
    return {
        "apiVersion": f"{GROUP}/{VERSION}",
        "kind": "TrainJob",
        "metadata": {"name": name, "labels": labels, "ownerReferences": owner_references},
        "spec": {
            "runtimeRef": {"name": os.environ.get(env.TRAINING_RUNTIME, "torch-distributed")},
            "trainer": {
                "image": place.image,
                "command": command,
                "numNodes": nodes,
                "numProcPerNode": max(gpus, 1),  # One process for each GPU, or a single one on the CPU.
                "resourcesPerNode": {"requests": resources, "limits": resources},
            },
            "runtimePatches": [
                {"manager": _MANAGER, "trainingRuntimeSpec": {"template": {"spec": {"replicatedJobs": [node_job]}}}}
            ],
        },
    }


def _pod_spec(place: Placement, parent: OwnerPod, objects: mounts.Objects) -> dict[str, Any]:
    """Returns what the job adds to the runtime's pod template: mounts, placement and security settings."""
    container = {
        "name": "node",
        "volumeMounts": [
            {"name": "workspace", "mountPath": mounts.WORKSPACE},
            {"name": mounts.SETTINGS, "mountPath": f"{mounts.MOUNTS}/{mounts.SETTINGS}"},
            {"name": mounts.CONFIG, "mountPath": f"{mounts.MOUNTS}/{mounts.CONFIG}"},
            {"name": mounts.SECRETS, "mountPath": f"{mounts.MOUNTS}/{mounts.SECRETS}"},
            {"name": "shm", "mountPath": "/dev/shm"},
        ],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    spec: dict[str, Any] = {
        "containers": [container],
        "volumes": [
            {"name": "workspace", "persistentVolumeClaim": {"claimName": objects.volume}},
            {"name": mounts.SETTINGS, "configMap": {"name": objects.settings, "optional": True}},
            {"name": mounts.CONFIG, "configMap": {"name": objects.config}},
            {"name": mounts.SECRETS, "secret": {"secretName": objects.secrets, "optional": True}},
            {"name": "shm", "emptyDir": {"medium": "Memory"}},
        ],
        "imagePullSecrets": [{"name": secret} for secret in parent.pull_secrets],
        "nodeSelector": place.node_selector,
        "tolerations": place.tolerations,
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "terminationGracePeriodSeconds": _GRACE_PERIOD_SECONDS,
    }
    if parent.service_account:
        spec["serviceAccountName"] = parent.service_account
    return spec


class TrainJobs:
    """The TrainJobs in one namespace."""

    def __init__(self, cluster: Cluster) -> None:
        self._api = client.CustomObjectsApi(cluster.api)
        # The arguments that every call takes.
        self._common = {
            "group": GROUP,
            "version": VERSION,
            "namespace": cluster.namespace,
            "plural": PLURAL,
            "_request_timeout": TIMEOUT_SECONDS,
        }

    @contextlib.contextmanager
    def reserve_name(self, name: str) -> Iterator[None]:
        """Deletes any job of this name on entry and exit, so that two attempts never write the same checkpoints."""
        try:
            self._delete(name)
            self._wait_until_deleted(name)
            try:
                yield
            finally:
                self._delete(name)
        except API_ERRORS as error:
            raise SureError(
                f"Kubernetes failed on the TrainJob {name}: {describe_error(error)}. "
                "Check that Kubeflow Trainer v2 is installed, and that the run has the service account sure-pipeline."
            ) from None

    def create(self, job: dict[str, Any], **options: str) -> None:
        """Creates a job from its manifest. The options, such as `dry_run`, are those of the Kubernetes client."""
        self._api.create_namespaced_custom_object(body=job, field_validation="Strict", **self._common, **options)

    def run(self, job: dict[str, Any]) -> None:
        """Creates a job from its manifest and waits for it. Raises an error unless it completes.

        Call it within `reserve_name`, which deletes the job afterwards and explains any error from Kubernetes.
        """
        name = job["metadata"]["name"]
        self.create(job)
        say(f"  created the TrainJob {name}; its pods have the log")
        while True:
            current = self._poll(name)
            if current is None:
                raise SureError(f"The TrainJob {name} was deleted before it finished. Run again to resume.")
            conditions = _true_conditions(current)
            if "Failed" in conditions:
                raise SureError(f"The TrainJob {name} failed: {conditions['Failed']['message']}")
            if "Complete" in conditions:
                return

    def _poll(self, name: str) -> dict[str, Any] | None:
        """Waits for one interval, and then returns the job, or None if it is gone."""
        failed_polls = 0
        while True:
            time.sleep(SECONDS_BETWEEN_POLLS)
            try:
                return self._get(name)
            except API_ERRORS:
                # Tolerate transient errors, so that a control plane restart does not throw away hours of training.
                failed_polls += 1
                if failed_polls > _MAX_FAILED_POLLS:
                    raise

    def _get(self, name: str) -> dict[str, Any] | None:
        """Returns the job, or None if Kubernetes answers 404."""
        with _ignore_not_found():
            return dict(self._api.get_namespaced_custom_object(name=name, **self._common))
        return None

    def _delete(self, name: str) -> None:
        with _ignore_not_found():
            self._api.delete_namespaced_custom_object(name=name, propagation_policy="Foreground", **self._common)

    def _wait_until_deleted(self, name: str) -> None:
        deadline = time.monotonic() + _MAX_SECONDS_TO_DELETE
        while self._get(name):
            if time.monotonic() > deadline:
                raise SureError(f"An earlier TrainJob {name} will not go away. Delete it and its pods, and run again.")
            time.sleep(SECONDS_BETWEEN_POLLS)


def _true_conditions(job: dict[str, Any]) -> dict[str, Any]:
    """Returns the conditions in a job's status that hold, by their type."""
    conditions = job.get("status", {}).get("conditions", ())
    return {condition["type"]: condition for condition in conditions if condition["status"] == "True"}


@contextlib.contextmanager
def _ignore_not_found() -> Iterator[None]:
    try:
        yield
    except client.ApiException as error:
        if error.status != 404:
            raise
