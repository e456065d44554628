"""Requests to a real kube-apiserver, as the owner of a Kubeflow profile."""

import json
import shutil
import subprocess
from pathlib import Path

import yaml

from sure_pipeline.kubeflow.client import kustomization
from sure_pipeline.kubeflow.pod import train_job
from tests.support import toy
from tests.support.needs import program

JOBS = f"apis/{train_job.GROUP}/{train_job.VERSION}/namespaces/sure/trainjobs"
STRICT = {"fieldValidation": "Strict"}
OWNER = {"Authorization": "Bearer owner-token"}
ADMIN = {}  # The session's own credentials are an administrator's.
RBAC = "rbac.authorization.k8s.io/v1"


def build_manifests(folder, overlay, name="sure", *, is_small=True):
    """Returns the objects that `kubectl apply -k .` would create in a workspace that uses this overlay."""
    shutil.copytree(toy.ROOT / "manifests", folder / "manifests")
    for file in ("params.yaml", "policy.yaml"):
        shutil.copy(toy.ROOT / file, folder)
    root = kustomization.render(name, "sure", volume_size=None, is_small=is_small)
    (folder / "kustomization.yaml").write_text(root.replace("- manifests/base", f"- manifests/{overlay}"))
    return list(yaml.safe_load_all(subprocess.check_output([program("kustomize"), "build", folder])))


def post(cluster, body, headers=OWNER, **options):
    version = body["apiVersion"]
    root = "apis" if "/" in version else "api"
    url = f"{cluster.url}/{root}/{version}"
    namespace = body["metadata"].get("namespace")
    if namespace:
        url += f"/namespaces/{namespace}"
    return cluster.post(f"{url}/{body['kind'].lower()}s", json=body, params=STRICT | options, headers=headers)


def create(cluster, body, headers=OWNER, **options):
    reply = post(cluster, body, headers, **options)
    assert reply.ok, reply.text
    assert "PodSecurity" not in reply.headers.get("Warning", "")
    return reply.json()


def manifest(kind, name, version="v1", **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": "sure"}, **fields}


def make_profile(cluster):
    """Sets up the namespace as Kubeflow's profile controller does."""
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    create(cluster, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "sure", "labels": labels}}, ADMIN)

    # The owner gets Kubernetes's `admin` role, and Kubeflow's own resources.
    rules = []
    for name in ("admin", "edit", "view"):
        rules += cluster.get(f"{cluster.url}/apis/{RBAC}/clusterroles/system:aggregate-to-{name}").json()["rules"]
    groups = ["argoproj.io", train_job.GROUP, "pipelines.kubeflow.org"]
    rules.append({"apiGroups": groups, "resources": ["*"], "verbs": ["create", "get", "list", "patch", "delete"]})
    binding = {"roleRef": {"kind": "Role", "name": "owner"}, "subjects": [{"kind": "User", "name": "owner"}]}
    create(cluster, manifest("Role", "owner", RBAC, rules=rules), ADMIN)
    create(cluster, manifest("RoleBinding", "owner", RBAC, **binding), ADMIN)
    create(cluster, manifest("ServiceAccount", "default"), ADMIN)

    hard = {"requests.cpu": "64", "limits.cpu": "64", "requests.memory": "1Ti", "requests.storage": "8Ti"}
    quota = create(cluster, manifest("ResourceQuota", "quota", spec={"hard": hard}), ADMIN)
    quota["status"] = {"hard": hard, "used": dict.fromkeys(hard, "0")}  # No controller is here to count.
    assert cluster.put(f"{cluster.url}/api/v1/namespaces/sure/resourcequotas/quota/status", json=quota).ok


def list_jobs(cluster):
    return cluster.get(f"{cluster.url}/{JOBS}").json()["items"]


def write_kubeconfig(cluster, token):
    kubeconfig = {
        "clusters": [{"name": "c", "cluster": {"server": cluster.url, "certificate-authority": cluster.verify}}],
        "users": [{"name": "u", "user": {"token": token}}],
        "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u", "namespace": "sure"}}],
        "current-context": "x",
    }
    Path("kubeconfig").write_text(json.dumps(kubeconfig))
