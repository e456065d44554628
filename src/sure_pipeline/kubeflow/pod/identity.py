"""Finds out which run a pod belongs to, so that a registered version can record where it came from."""

import os

from sure_pipeline.core import env
from sure_pipeline.core.errors import InputError
from sure_pipeline.kubeflow.pod import mounts


def export_run_identity(run_id: str, image: str) -> None:
    """Exports the run id, the image and what started the run, so that `register` can record them on its version."""
    # `sure run` has already set these variables for the processes and containers that it starts.
    if mounts.in_pod():
        from sure_pipeline.kubeflow.pod import cluster

        os.environ[env.RUN_ID] = run_id
        os.environ[env.IMAGE] = cluster.add_pulled_digest(image)
        os.environ.setdefault(env.STARTED_BY, _describe_kubeflow_run(run_id))


def _describe_kubeflow_run(run_id: str) -> str:
    """Names the run, with this pod's workflow and service account if the pod may read them.

    Kubeflow tells a pod neither the user nor the schedule. But it names a schedule's workflows after the schedule.
    """
    from sure_pipeline.kubeflow.pod import cluster

    description = f"Kubeflow run {run_id}"
    try:
        pod = cluster.connect().read_own_pod()
    except (InputError, *cluster.API_ERRORS):
        return description
    if pod is None:
        return description
    workflow = (pod.metadata.labels or {}).get("workflows.argoproj.io/workflow")
    if workflow:
        description += f", in the workflow {workflow}"
    if pod.spec.service_account_name:
        description += f", as {pod.metadata.namespace}/{pod.spec.service_account_name}"
    return description
