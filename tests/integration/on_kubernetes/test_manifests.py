"""The manifests are accepted, and give the service account the rights that it needs."""

import pytest

from sure_pipeline.kubeflow.pod import placement
from tests.integration.on_kubernetes.api_server import build_manifests, create, post
from tests.support import toy

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("kubernetes")]


@pytest.mark.parametrize("overlay", ["gke", "eks"])
def test_an_overlay_is_accepted_and_names_the_gpu_pool(cluster, tmp_path, monkeypatch, overlay):
    bodies = build_manifests(tmp_path, f"overlays/{overlay}", is_small=False)
    for body in bodies:
        renamed = body["metadata"] | {"name": overlay}  # The base's objects exist already.
        create(cluster, body | {"metadata": renamed}, dryRun="All")
    maps = {body["metadata"]["name"]: body["data"] for body in bodies if body["kind"] == "ConfigMap"}
    assert maps["sure-config"]["params.yaml"] == (toy.ROOT / "params.yaml").read_text()
    for name, value in maps["sure-settings"].items():
        monkeypatch.setenv(name, value)
    place = placement.with_model(8, placement.Hardware())
    assert place.node_selector
    assert place.tolerations[0]["key"] == "nvidia.com/gpu"


def test_a_second_pipeline_shares_only_the_service_account_with_the_first(cluster, tmp_path):
    bodies = build_manifests(tmp_path, "overlays/gke", "vision", is_small=False)

    refused = {body["kind"] for body in bodies if not post(cluster, body, dryRun="All").ok}

    assert refused == {"ServiceAccount", "Role", "RoleBinding"}  # They exist already.
    own = {body["metadata"]["name"]: body for body in bodies if body["kind"] not in refused}
    assert own.keys() == {"vision-workspace", "vision-config", "vision-settings", "vision-own-volume"}
    [mounted] = own["vision-own-volume"]["spec"]["template"]["spec"]["volumes"]
    assert mounted["persistentVolumeClaim"]["claimName"] == "vision-workspace"


def list_rights(cluster, account, namespace):
    """Returns what a service account may do in a namespace, as tuples of a verb, the resources and their names."""
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectRulesReview",
        "spec": {"namespace": namespace},
    }
    url = f"{cluster.url}/apis/authorization.k8s.io/v1/selfsubjectrulesreviews"
    reply = cluster.post(url, json=review, headers={"Impersonate-User": f"system:serviceaccount:sure:{account}"})
    rights = set()
    for rule in reply.json()["status"]["resourceRules"]:
        for verb in rule["verbs"]:
            rights.add((verb, *rule["resources"], *rule.get("resourceNames", ())))
    return rights


def test_the_service_account_has_no_rights_in_another_namespace(cluster):
    assert list_rights(cluster, "sure-pipeline", "default") == list_rights(cluster, "nobody", "default")


def test_the_service_account_can_do_what_it_needs_and_no_more(cluster):
    granted = list_rights(cluster, "sure-pipeline", "sure") - list_rights(cluster, "nobody", "sure")

    assert granted == {
        ("create", "trainjobs"),
        ("get", "trainjobs"),
        ("delete", "trainjobs"),
        ("create", "workflowtaskresults"),
        ("patch", "workflowtaskresults"),
        ("get", "workflows"),
        ("get", "pods"),
        ("get", "runs"),
        ("list", "runs"),
        ("get", "configmaps", "kfp-launcher"),
        ("get", "secrets", "mlpipeline-minio-artifact", "sure-artifact-store"),
    }
