"""The checks that `sure doctor --endpoint` runs against a cluster. They create nothing there.

A `SureError` in a `findings.run_check` block is recorded as that check's failure, and the code after the block goes on.
A *step* is one pod of the pipeline, and a *right* is a Kubernetes RBAC permission. A *TrainJob* is Kubeflow Trainer's
object for training on several nodes.
"""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from kubernetes import client

from sure_pipeline.config import Config, TrainConfig, gpus
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.kubeflow.client.connection import Connection, ServerVersion
from sure_pipeline.kubeflow.client.package import MIN_SERVER_VERSION
from sure_pipeline.kubeflow.client.upload import find_experiment
from sure_pipeline.kubeflow.pod import cluster, mounts, placement, train_job
from sure_pipeline.kubeflow.pod.cluster import TIMEOUT_SECONDS
from sure_pipeline.run.findings import Findings


class _Right(NamedTuple):
    verb: str
    group: str
    resource: str


_STEP_RIGHTS = [
    _Right("create", train_job.GROUP, train_job.PLURAL),
    _Right("get", train_job.GROUP, train_job.PLURAL),
    _Right("delete", train_job.GROUP, train_job.PLURAL),
    _Right("create", "argoproj.io", "workflowtaskresults"),
    _Right("patch", "argoproj.io", "workflowtaskresults"),
    _Right("get", "", "pods"),  # "" is Kubernetes' core API group.
]
# From this version, a multi-user server asks that whoever starts a run has the right to `use` its service account.
_MIN_VERSION_WITH_USE_RIGHT = ServerVersion(2, 18)
_SCHEDULER_USER = "system:serviceaccount:kubeflow:ml-pipeline-scheduledworkflow"
_LAUNCHER_CONFIG_MAP = "kfp-launcher"
# The value of a `secretName` key, in YAML or in JSON.
_SECRET_NAME = re.compile(r"""secretName["']?\s*:\s*["']?([\w.-]+)""")
_APPLY_MANIFESTS = "Run `kubectl apply -k .`, with this namespace in kustomization.yaml."


def check_cluster(server: Connection, pipeline: str, account: str, config: Config, findings: Findings) -> None:
    """Checks the Kubeflow server, the namespace's objects, the steps' rights and Kubeflow Trainer.

    Args:
        server: The Kubeflow Pipelines server.
        pipeline: The pipeline's name.
        account: The service account that the steps run as. Empty if the server chooses it.
        config: The settings, which say whether the run needs a TrainJob or a signing key.
        findings: Receives the result of each check.
    """
    needs_use_right = _check_server(server, findings)
    objects = mounts.Objects.of(pipeline)
    kubernetes = _check_namespace(server.namespace, objects, account, findings)
    if kubernetes is None:
        findings.skip("rights and TrainJob", "They need access to Kubernetes.")
        return
    if account:
        with findings.run_check("rights"), _explain_api_errors("Only a namespace's owner may ask about them."):
            _require_step_rights(kubernetes, account)
            if needs_use_right:
                _require_use_right(kubernetes, account)
    else:
        findings.skip("rights", "The server chooses the service account.")
    if config.registry.signing_key:
        _check_signing_secret(kubernetes, objects.signing_key, config.registry.signing_key, findings)
    _check_train_job(kubernetes, account, config.train, findings)


def _check_signing_secret(kubernetes: cluster.Cluster, secret: str, path: str, findings: Findings) -> None:
    """Checks that a Secret has the file that `registry.signing_key` names. A run would miss it only after training."""
    file_name = Path(path).name
    remedy = f"Create it with `kubectl create secret generic {secret} --from-file {file_name}`."
    with findings.run_check("signing Secret") as finding, _explain_api_errors(remedy):
        core = client.CoreV1Api(kubernetes.api)
        files = core.read_namespaced_secret(secret, kubernetes.namespace, _request_timeout=TIMEOUT_SECONDS).data
        if file_name not in (files or {}):
            raise InputError(f"The Secret {secret} has no file {file_name}. Correct it, or registry.signing_key.")
        finding.detail = f"{secret} has {file_name}."


def _check_server(server: Connection, findings: Findings) -> bool:
    """Checks the Kubeflow server, and returns whether it asks for the right to `use` a service account."""
    needs_use_right = False  # It stays so if the check fails.
    with findings.run_check("Kubeflow Pipelines") as finding:
        version = server.get_version()
        if version is not None and version < MIN_SERVER_VERSION:
            raise InputError(f"The server is {version}. Upgrade it to {MIN_SERVER_VERSION} or later.")
        find_experiment(server, "sure")  # Only to see that the server lets this user list experiments.
        if server.get_health().get("multi_user"):
            # A server that does not say its version is taken to be a recent one.
            needs_use_right = version is None or version >= _MIN_VERSION_WITH_USE_RIGHT
        if version is None:
            finding.note("warning", f"It does not say its version. It must be {MIN_SERVER_VERSION} or later.")
        else:
            finding.detail = f"Version {version}. It lists this namespace's experiments."
    return needs_use_right


def _check_namespace(
    namespace: str | None, objects: mounts.Objects, account: str, findings: Findings
) -> cluster.Cluster | None:
    """Checks that the namespace has this project's ConfigMap and volume, and the service account if one is named.

    Returns the connection to Kubernetes, even if an object is missing. Returns None if no connection could be set up.
    """
    kubernetes = None
    with findings.run_check("Kubernetes") as finding, _explain_api_errors(_APPLY_MANIFESTS):
        kubernetes = cluster.connect(namespace)
        namespace = kubernetes.namespace
        core = client.CoreV1Api(kubernetes.api)
        core.read_namespaced_config_map(objects.config, namespace, _request_timeout=TIMEOUT_SECONDS)
        core.read_namespaced_persistent_volume_claim(objects.volume, namespace, _request_timeout=TIMEOUT_SECONDS)
        if account:
            core.read_namespaced_service_account(account, namespace, _request_timeout=TIMEOUT_SECONDS)
        finding.detail = f"The namespace {namespace} has the settings and the volume."
    return kubernetes


def _require_step_rights(kubernetes: cluster.Cluster, account: str) -> None:
    """Raises an error unless the service account may do all that a step does."""
    user = f"system:serviceaccount:{kubernetes.namespace}:{account}"
    for right in _STEP_RIGHTS:
        if not _is_allowed(kubernetes, user, verb=right.verb, group=right.group, resource=right.resource):
            raise InputError(f"The service account {account} may not {right.verb} {right.resource}. {_APPLY_MANIFESTS}")

    # Kubeflow's launcher wraps each step. It reads the artifact store's settings and keys as the step's account.
    names_by_resource = {"configmaps": [_LAUNCHER_CONFIG_MAP], "secrets": _list_artifact_store_secrets(kubernetes)}
    for resource, names in names_by_resource.items():
        for name in names:
            if not _is_allowed(kubernetes, user, verb="get", resource=resource, name=name):
                raise InputError(
                    f"The service account {account} may not get {name} of {resource}, so no step could reach the "
                    f"artifact store. Add that name to the Role in manifests/base/access.yaml. {_APPLY_MANIFESTS}"
                )


def _require_use_right(kubernetes: cluster.Cluster, account: str) -> None:
    """Raises an error unless both this user and Kubeflow's scheduler may start a run as the service account."""
    users = {"You": None, "Kubeflow's scheduler": _SCHEDULER_USER}  # None is whoever is running this command.
    for who, user in users.items():
        if not _is_allowed(kubernetes, user, verb="use", resource="serviceaccounts", name=account):
            raise InputError(
                f"{who} may not `use` the service account {account}. "
                "Have an administrator fill in and apply manifests/admin."
            )


def _is_allowed(kubernetes: cluster.Cluster, user: str | None, **attributes: str) -> bool:
    """Asks Kubernetes whether a user may do something in the namespace.

    Args:
        kubernetes: The cluster and the namespace.
        user: A service account, as `system:serviceaccount:NAMESPACE:NAME`. None for whoever is running this command.
        attributes: The verb and the resource, and perhaps its group or name.
    """
    authorization = client.AuthorizationV1Api(kubernetes.api)
    namespace = kubernetes.namespace
    spec: dict[str, object] = {"resourceAttributes": {"namespace": namespace, **attributes}}
    if user is None:
        review = authorization.create_self_subject_access_review({"spec": spec}, _request_timeout=TIMEOUT_SECONDS)
    else:
        # Kubernetes does not look up a user's groups for a review, so give those that every service account is in.
        user_namespace = user.split(":")[2]
        spec["user"] = user
        spec["groups"] = ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{user_namespace}"]
        review = authorization.create_namespaced_local_subject_access_review(
            namespace, {"metadata": {"namespace": namespace}, "spec": spec}, _request_timeout=TIMEOUT_SECONDS
        )
    return bool(review.status.allowed)


def _list_artifact_store_secrets(kubernetes: cluster.Cluster) -> list[str]:
    """Returns the names of the Secrets from which Kubeflow's launcher reads the artifact store's keys."""
    core = client.CoreV1Api(kubernetes.api)
    try:
        config_map = core.read_namespaced_config_map(
            _LAUNCHER_CONFIG_MAP, kubernetes.namespace, _request_timeout=TIMEOUT_SECONDS
        )
    except client.ApiException as error:
        if error.status == 404:  # Without this ConfigMap, Kubeflow uses its built-in artifact store.
            return []
        raise
    settings = config_map.data or {}
    return _SECRET_NAME.findall(settings.get("providers", ""))


def _check_train_job(kubernetes: cluster.Cluster, account: str, train: TrainConfig, findings: Findings) -> None:
    """Checks that a TrainJob would be accepted. A run on one node needs none, so a rejection is then only a warning."""
    with findings.run_check("TrainJob") as finding:
        try:
            _dry_run_train_job(kubernetes, account, train)
            finding.detail = "A dry run was accepted."
        except SureError as error:
            if train.nodes > 1:
                raise
            finding.note("warning", f"Only training on several nodes needs one. {error}")


def _dry_run_train_job(kubernetes: cluster.Cluster, account: str, train: TrainConfig) -> None:
    gpus_per_node = gpus.for_training(train, default=gpus.CLUSTER_DEFAULT)
    # The job never runs, so its image, command and memory are only placeholders.
    job = train_job.build_manifest(
        name="sure-doctor",
        command=["sure"],
        nodes=train.nodes,
        accelerator="nvidia.com/gpu",
        place=placement.with_model(gpus_per_node, placement.Hardware(image="image")),
        parent=train_job.OwnerPod(service_account=account or None),
    )
    with _explain_api_errors("Check that Kubeflow Trainer v2 and its runtime are installed."):
        train_job.TrainJobs(kubernetes).create(job, dry_run="All")


@contextlib.contextmanager
def _explain_api_errors(remedy: str) -> Iterator[None]:
    """Turns a failed Kubernetes call into a `SureError` that ends in `remedy`.

    If the server could not be reached, or did not accept the credentials, the error points to KUBECONFIG instead.
    """
    try:
        yield
    except cluster.API_ERRORS as error:
        if not isinstance(error, client.ApiException) or error.status == 401:
            remedy = "Check KUBECONFIG."
        raise SureError(f"Kubernetes answered: {cluster.describe_error(error)}. {remedy}") from None
