"""Connects to the Kubernetes API, as a step's service account or as the user of a kubeconfig."""

import contextlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import urllib3
from kubernetes import client, config

from sure_pipeline.core.errors import InputError

SECONDS_TO_ANSWER = 30
FAILURES = (client.ApiException, urllib3.exceptions.HTTPError)
_NAMESPACE_FILE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


@dataclass(frozen=True)
class Cluster:
    api: Any
    namespace: str

    def own_pod(self) -> Any:
        """Returns the pod that this process runs in, or None outside a Kubeflow pod."""
        if not (name := os.environ.get("KFP_POD_NAME")):
            return None
        return client.CoreV1Api(self.api).read_namespaced_pod(name, self.namespace, _request_timeout=SECONDS_TO_ANSWER)


def connect(namespace: str | None = None) -> Cluster:
    settings = client.Configuration()
    try:
        if _NAMESPACE_FILE.exists() and "KUBECONFIG" not in os.environ:
            config.load_incluster_config(settings)
            own = _NAMESPACE_FILE.read_text().strip()
        else:
            file = os.environ.get("KUBECONFIG") or str(Path.home() / ".kube/config")
            config.load_kube_config(file, client_configuration=settings)
            own = config.list_kube_config_contexts(file)[1]["context"].get("namespace", "default")
    except config.ConfigException as error:
        raise InputError(f"Cannot connect to Kubernetes ({error}). Set KUBECONFIG.") from None
    return Cluster(client.ApiClient(settings), namespace or own)


def cause_of(error: Exception) -> str:
    with contextlib.suppress(AttributeError, KeyError, TypeError, ValueError):
        return str(json.loads(error.body)["message"])  # type: ignore[attr-defined]
    return str(getattr(error, "body", None) or type(getattr(error, "reason", None) or error).__name__).strip()


def image_in_use(asked: str) -> str:
    """Returns the image name with its digest, if known. For a tag, only the pod's status says what was pulled."""
    try:
        own = None if "@sha256:" in asked else connect().own_pod()
    except (InputError, *FAILURES):
        return asked
    pulled = (each.image_id for each in (own and own.status.container_statuses) or () if each.name == "main")
    _, at, digest = next(pulled, "").rpartition("@")
    return f"{asked}@{digest}" if at else asked
