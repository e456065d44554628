"""What a pod records as having started its run."""

import os
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
from kubernetes import client

from sure_pipeline.core.actor import describe_actor
from sure_pipeline.kubeflow.pod import cluster, identity

POD = client.V1Pod(
    metadata=client.V1ObjectMeta(namespace="team", labels={"workflows.argoproj.io/workflow": "nightly-7-123"}),
    spec=client.V1PodSpec(containers=[], service_account_name="sure-pipeline"),
)


def find_actor(read_own_pod, **variables):
    Path("mounts/sure-config").mkdir(parents=True)
    with (
        mock.patch.dict(os.environ, SURE_MOUNTS="mounts", **variables),
        mock.patch.object(cluster, "connect", lambda: SimpleNamespace(read_own_pod=read_own_pod)),
    ):
        identity.export_run_identity("run-7", "sure@sha256:abc")
        return describe_actor()


@pytest.mark.parametrize("fact", ["run-7", "nightly-7-123", "team/sure-pipeline"])
def test_it_names_the_run_the_workflow_and_the_account(fact):
    assert fact in find_actor(lambda: POD)


def test_a_pod_that_may_not_read_itself_still_names_the_run():
    assert "run-7" in find_actor(mock.Mock(side_effect=client.ApiException(status=403)))


def test_a_name_that_the_user_gave_is_kept():
    assert find_actor(lambda: POD, SURE_STARTED_BY="the night shift") == "the night shift"
