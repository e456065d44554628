"""Connects to the Kubernetes API, as the service account of a pipeline step's pod or as the user of a kubeconfig."""

import contextlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import urllib3
from kubernetes import client, config

from sure_pipeline.core.errors import InputError

TIMEOUT_SECONDS = 30
API_ERRORS = (client.ApiException, urllib3.exceptions.HTTPError)
"""What a call raises when the server refuses it, or cannot be reached."""

_NAMESPACE_FILE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


@dataclass(frozen=True)
class Cluster:
    """A client for the Kubernetes API, and the namespace to work in."""

    api: Any
    namespace: str

    def read_own_pod(self) -> Any:
        """Returns the pod that this process runs in, or None outside a Kubeflow pod."""
        name = os.environ.get("KFP_POD_NAME")
        if not name:
            return None
        return client.CoreV1Api(self.api).read_namespaced_pod(name, self.namespace, _request_timeout=TIMEOUT_SECONDS)


def connect(namespace: str | None = None) -> Cluster:
    """Connects as the pod's service account, or through a kubeconfig if KUBECONFIG is set or this is not a pod.

    Args:
        namespace: The namespace to work in. By default it is the pod's, or that of the kubeconfig's current context.
    """
    settings = client.Configuration()
    try:
        if _NAMESPACE_FILE.exists() and "KUBECONFIG" not in os.environ:
            config.load_incluster_config(settings)
            default_namespace = _NAMESPACE_FILE.read_text().strip()
        else:
            kubeconfig = os.environ.get("KUBECONFIG") or str(Path.home() / ".kube/config")
            config.load_kube_config(kubeconfig, client_configuration=settings)
            _, current_context = config.list_kube_config_contexts(kubeconfig)
            default_namespace = current_context["context"].get("namespace", "default")
    except config.ConfigException as error:
        raise InputError(f"Cannot connect to Kubernetes ({error}). Set KUBECONFIG.") from None
    return Cluster(client.ApiClient(settings), namespace or default_namespace)


def describe_error(error: Exception) -> str:
    """Returns the server's message for one of `API_ERRORS`, or else the name of what went wrong."""
    body = getattr(error, "body", None)
    if not body:  # No reply came. urllib3 keeps the underlying exception in `reason`.
        cause = getattr(error, "reason", None) or error
        return type(cause).__name__
    with contextlib.suppress(KeyError, TypeError, ValueError):
        return str(json.loads(body)["message"])
    return str(body).strip()


def add_pulled_digest(image: str) -> str:
    """Appends the pulled image's digest to `image`, which must be the name of this pod's own container image.

    A tag can move, so only the pod's status shows which image was pulled. The name is returned unchanged if it has a
    digest already, or if the digest cannot be found out.
    """
    if "@sha256:" in image:
        return image
    try:
        pod = connect().read_own_pod()
    except (InputError, *API_ERRORS):
        return image
    if pod is None:
        return image
    for status in pod.status.container_statuses or ():
        # Kubeflow runs a step's own code in the container named "main".
        if status.name == "main" and "@" in status.image_id:
            digest = status.image_id.rpartition("@")[2]
            return f"{image}@{digest}"
    return image
