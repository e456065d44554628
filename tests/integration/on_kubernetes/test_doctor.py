"""`sure doctor --endpoint` finds what a cluster lacks."""

import subprocess

import pytest
import yaml

from sure_pipeline.config import Config
from sure_pipeline.kubeflow.client import readiness
from sure_pipeline.kubeflow.client.connection import Connection
from sure_pipeline.run.findings import Findings
from tests.integration.on_kubernetes.api_server import ADMIN, OWNER, create, list_jobs, manifest, post, write_kubeconfig
from tests.support import services, toy
from tests.support.driving import sure
from tests.support.kfp_api import KubeflowServer
from tests.support.needs import program

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("kubernetes")]


@pytest.fixture
def kubeflow(cluster, monkeypatch):
    """A Kubeflow server for the doctor, who asks Kubernetes as the profile's owner and must create nothing."""
    write_kubeconfig(cluster, "owner-token")
    monkeypatch.setenv("KUBECONFIG", "kubeconfig")
    with KubeflowServer() as server:
        yield server
    assert server.invalid_requests == []
    assert not list_jobs(cluster)


def find_problems(kubeflow, account="sure-pipeline", namespace="sure", signing_key=None):
    """Returns the detail of each of the doctor's cluster checks that is not ok."""
    findings = Findings()
    config = Config(model={"name": "any"}, train={"nodes": 2}, registry={"signing_key": signing_key})
    readiness.check_cluster(Connection(kubeflow.url, namespace, None, None), "sure", account, config, findings)
    return {finding.check: finding.detail for finding in findings.all if finding.status != "ok"}


def test_the_doctor_passes_a_cluster_that_has_the_manifests(kubeflow):
    assert find_problems(kubeflow) == {}


def test_the_doctor_finds_a_signing_key_that_register_would_lack(cluster, kubeflow):
    def problems_with_key(name):
        return find_problems(kubeflow, signing_key=f"/etc/sure/sure-signing-key/{name}")

    assert "kubectl create secret" in problems_with_key("signing.pem")["signing Secret"]
    create(cluster, manifest("Secret", "sure-signing-key", stringData={"signing.pem": "key"}))
    assert "has no file other.pem" in problems_with_key("other.pem")["signing Secret"]
    assert problems_with_key("signing.pem") == {}


def test_the_doctor_finds_an_account_that_lacks_a_right(kubeflow):
    assert "may not create trainjobs" in find_problems(kubeflow, account="default")["rights"]


def test_the_doctor_finds_a_namespace_that_is_not_ours(kubeflow):
    assert find_problems(kubeflow, namespace="default").keys() == {"Kubernetes", "rights", "TrainJob"}


def test_the_doctor_finds_an_artifact_store_whose_secret_the_account_cannot_read(cluster, kubeflow):
    def problems_with_secret(name):
        providers = yaml.safe_dump(
            {"s3": {"default": {"credentials": {"secretRef": {"secretName": name}}}}}, default_flow_style=True
        )
        create(cluster, manifest("ConfigMap", "kfp-launcher", data={"providers": providers}))
        try:
            return find_problems(kubeflow)
        finally:
            assert cluster.delete(f"{cluster.url}/api/v1/namespaces/sure/configmaps/kfp-launcher").ok

    assert "may not get our-keys" in problems_with_secret("our-keys")["rights"]
    assert problems_with_secret("sure-artifact-store") == {}


def test_the_doctor_finds_a_server_that_is_too_old(kubeflow):
    kubeflow.version = "2.5.0"

    assert "Upgrade it to 2.17" in find_problems(kubeflow)["Kubeflow Pipelines"]


def test_a_newer_multi_user_server_needs_what_only_an_administrator_can_apply(cluster, kubeflow):
    kubeflow.version = "2.18.0"
    kubeflow.multi_user = True
    assert "manifests/admin" in find_problems(kubeflow)["rights"]

    manifests = subprocess.check_output([program("kustomize"), "build", toy.ROOT / "manifests/admin"], text=True)
    for body in yaml.safe_load_all(manifests.replace("FILL-IN", "owner")):
        assert post(cluster, body, OWNER, dryRun="All").status_code in (403, 404)
        if body["kind"] == "LimitRange":  # Its default requests would change how other tests' pods meet the quota.
            create(cluster, body, ADMIN, dryRun="All")
        else:
            create(cluster, body, ADMIN)

    services.eventually(lambda: find_problems(kubeflow) == {})


def test_a_private_authority_is_trusted_by_its_file(cluster, monkeypatch):
    """The API server is the one here that speaks TLS, with a certificate of its own."""

    def error():
        return sure("schedule", "list", "--endpoint", cluster.url, "--token", "owner-token").err

    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    assert "SSL_CERT_FILE" in error()
    monkeypatch.setenv("SSL_CERT_FILE", cluster.verify)
    assert "answered 40" in error()
