"""Asks Kubernetes about a run's pods, since the Pipelines API does not say why one waits or was killed.

It only reads. A user may have no access to Kubernetes, so every failure just means that nothing is known.
"""

from typing import Any

from kubernetes import client

from sure_pipeline.core.errors import InputError
from sure_pipeline.core.words import printable
from sure_pipeline.kubeflow.pod import cluster, mounts

RUN_LABEL = "pipeline/runid"
"""The label that Kubeflow gives each of a run's pods."""
_TIMEOUT_SECONDS = 10
_REMEDY_BY_REASON = {
    "DeadlineExceeded": "Its pod ran out of time. Allow more, as with --step {stage}.hours=100.",
    "OOMKilled": "Its pod ran out of memory. Allow more, as with --step {stage}.memory=128Gi.",
}


class RunPods:
    """The pods of one run."""

    def __init__(self, run_id: str, namespace: str | None) -> None:
        self._selector = f"{RUN_LABEL}={run_id}"
        self._namespace = namespace
        self._is_out_of_reach = False

    def explain_waiting(self) -> str | None:
        """Returns why a pod of the run cannot start, or None if that is not known."""
        for pod in self._list(self._selector):
            if pod.status.phase != "Pending":
                continue
            for condition in pod.status.conditions or ():
                if condition.type == "PodScheduled" and condition.status == "False":
                    return printable(f"It cannot be scheduled: {condition.message or condition.reason}")
            for container in [*(pod.status.init_container_statuses or ()), *(pod.status.container_statuses or ())]:
                waiting = container.state.waiting
                if waiting and waiting.message:  # As when its image cannot be pulled.
                    return printable(f"{waiting.reason}: {waiting.message}")
        return None

    def explain_kill(self, stage: str) -> str | None:
        """Returns why Kubernetes ended a stage's last pod, or None if it did not or that is not known."""
        pod = self._find_last(stage)
        if pod is None:
            return None
        reasons = [pod.status.reason]
        for container in pod.status.container_statuses or ():
            if container.state.terminated:
                reasons.append(container.state.terminated.reason)
        for reason in reasons:
            if reason in _REMEDY_BY_REASON:
                return _REMEDY_BY_REASON[reason].format(stage=stage)
        if pod.status.reason:  # Such as Evicted.
            return printable(f"Kubernetes ended its pod ({pod.status.reason}). {pod.status.message or ''}".strip())
        return None

    def read_log(self, stage: str) -> str | None:
        """Returns the log of a stage's last pod, or None if it cannot be read."""
        pod = self._find_last(stage)
        if pod is None:
            return None
        try:
            core = client.CoreV1Api(cluster.connect(self._namespace).api)
            name = pod.metadata.name
            log = core.read_namespaced_pod_log(
                name, pod.metadata.namespace, container="main", _request_timeout=_TIMEOUT_SECONDS
            )
        except (InputError, *cluster.API_ERRORS):
            return None
        return str(log)

    def _find_last(self, stage: str) -> Any:
        pods = self._list(f"{self._selector},{mounts.STAGE_LABEL}={stage}")
        return max(pods, key=lambda pod: pod.metadata.creation_timestamp, default=None)

    def _list(self, selector: str) -> list[Any]:
        if self._is_out_of_reach:
            return []
        try:
            kubernetes = cluster.connect(self._namespace)
            pods = client.CoreV1Api(kubernetes.api).list_namespaced_pod(
                kubernetes.namespace, label_selector=selector, _request_timeout=_TIMEOUT_SECONDS
            )
        except Exception:  # A kubeconfig and its plug-ins can fail in any way, which must not hide the run's result.
            self._is_out_of_reach = True  # Each further try could take as long to time out.
            return []
        return list(pods.items)
