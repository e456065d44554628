"""The checks that `sure doctor --endpoint` runs against a cluster. They create nothing there."""

import contextlib
import re
from collections.abc import Iterator

from kubernetes import client

from sure_pipeline.config import TrainConfig, gpus
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.kubeflow.client.connection import Connection
from sure_pipeline.kubeflow.client.package import OLDEST_SERVER
from sure_pipeline.kubeflow.client.upload import find_experiment
from sure_pipeline.kubeflow.pod import cluster, mounts, placement, train_job
from sure_pipeline.run.findings import Findings

_FIRST_TO_ASK_FOR_USE = (2, 18)
_SCHEDULER = "system:serviceaccount:kubeflow:ml-pipeline-scheduledworkflow"
_RIGHTS = [
    *((verb, train_job.GROUP, train_job.PLURAL) for verb in ("create", "get", "delete")),
    *((verb, "argoproj.io", "workflowtaskresults") for verb in ("create", "patch")),
    ("get", "", "pods"),
]
_LAUNCHER = "kfp-launcher"
_APPLY = "Run `kubectl apply -k .`, with this namespace in kustomization.yaml."
_BRIEFLY = {"_request_timeout": cluster.SECONDS_TO_ANSWER}


def examine(server: Connection, account: str, train: TrainConfig, findings: Findings) -> None:
    asks_for_use, kubernetes = False, None
    with findings.trying("Kubeflow Pipelines") as finding:
        version = server.version()
        if version and version < OLDEST_SERVER:
            raise InputError(f"The server is {_dotted(version)}. Upgrade it to {_dotted(OLDEST_SERVER)} or later.")
        find_experiment(server, "sure")
        asks_for_use = bool(server.health().get("multi_user")) and (not version or version >= _FIRST_TO_ASK_FOR_USE)
        if version:
            finding.detail = f"Version {_dotted(version)}. It lists this namespace's experiments."
        else:
            finding.note("warning", f"It does not say its version. It must be {_dotted(OLDEST_SERVER)} or later.")
    with findings.trying("Kubernetes") as finding, _asking(_APPLY):
        kubernetes = cluster.connect(server.namespace)
        core, where = client.CoreV1Api(kubernetes.api), kubernetes.namespace
        core.read_namespaced_config_map(mounts.CONFIG, where, **_BRIEFLY)
        core.read_namespaced_persistent_volume_claim(mounts.VOLUME, where, **_BRIEFLY)
        if account:
            core.read_namespaced_service_account(account, where, **_BRIEFLY)
        finding.detail = f"The namespace {where} has the settings and the volume."
    if kubernetes is None:
        findings.skip("rights and TrainJob", "They need access to Kubernetes.")
        return
    if account:
        with findings.trying("rights"), _asking("Only a namespace's owner may ask about them."):
            _require_rights(kubernetes, account, asks_for_use)
    else:
        findings.skip("rights", "The server chooses the service account.")
    with findings.trying("TrainJob") as finding:
        try:
            _dry_run(kubernetes, account, train)
            finding.detail = "A dry run was accepted."
        except SureError as error:
            if train.nodes > 1:
                raise
            finding.note("warning", f"Only training on several nodes needs one. {error}")


def _require_rights(kubernetes: cluster.Cluster, account: str, asks_for_use: bool) -> None:
    def may(user: str | None, **attributes: str) -> bool:
        api, where = client.AuthorizationV1Api(kubernetes.api), kubernetes.namespace
        spec: dict[str, object] = {"resourceAttributes": {"namespace": where, **attributes}}
        if user is None:
            return bool(api.create_self_subject_access_review({"spec": spec}, **_BRIEFLY).status.allowed)
        groups = ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{user.split(':')[2]}"]
        review = {"metadata": {"namespace": where}, "spec": spec | {"user": user, "groups": groups}}
        return bool(api.create_namespaced_local_subject_access_review(where, review, **_BRIEFLY).status.allowed)

    for verb, group, resource in _RIGHTS:
        if not may(
            f"system:serviceaccount:{kubernetes.namespace}:{account}", verb=verb, group=group, resource=resource
        ):
            raise InputError(f"The service account {account} may not {verb} {resource}. {_APPLY}")
    # Kubeflow's launcher reads the artifact store's settings and keys as the step's account.
    needed = [("configmaps", _LAUNCHER), *(("secrets", name) for name in _artifact_secrets(kubernetes))]
    for resource, name in needed:
        if not may(f"system:serviceaccount:{kubernetes.namespace}:{account}", verb="get", resource=resource, name=name):
            raise InputError(
                f"The service account {account} may not get {name} of {resource}, so no step could reach the artifact "
                f"store. Add that name to the Role in manifests/base/access.yaml. {_APPLY}"
            )
    for name, user in {"You": None, "Kubeflow's scheduler": _SCHEDULER}.items() if asks_for_use else ():
        if not may(user, verb="use", resource="serviceaccounts", name=account):
            raise InputError(
                f"{name} may not `use` the service account {account}. "
                "Have an administrator fill in and apply manifests/admin."
            )


def _artifact_secrets(kubernetes: cluster.Cluster) -> list[str]:
    try:
        found = client.CoreV1Api(kubernetes.api).read_namespaced_config_map(_LAUNCHER, kubernetes.namespace, **_BRIEFLY)
    except client.ApiException as error:
        if error.status == 404:  # Kubeflow then uses its own store.
            return []
        raise
    return re.findall(r"""secretName["']?\s*:\s*["']?([\w.-]+)""", (found.data or {}).get("providers", ""))


def _dry_run(kubernetes: cluster.Cluster, account: str, train: TrainConfig) -> None:
    place = placement.on_pool(gpus.for_training(train, gpus.CLUSTER_DEFAULT), "64Gi", {}, [])
    parent = train_job.Parent(account or None)
    job = train_job.describe("sure-doctor", "image", ["sure"], train.nodes, "nvidia.com/gpu", place, parent)
    with _asking("Check that Kubeflow Trainer v2 and its runtime are installed."):
        train_job.TrainJobs(kubernetes).create(job, dry_run="All")


@contextlib.contextmanager
def _asking(remedy: str) -> Iterator[None]:
    try:
        yield
    except cluster.FAILURES as error:
        advice = remedy if isinstance(error, client.ApiException) and error.status != 401 else "Check KUBECONFIG."
        raise SureError(f"Kubernetes answered: {cluster.cause_of(error)}. {advice}") from None


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
