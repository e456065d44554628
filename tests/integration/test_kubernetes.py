"""The manifests and the TrainJob, against a real kube-apiserver with Kubeflow's CRDs, as a profile's owner."""

import concurrent.futures
import json
import os
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import pytest
import yaml

from sure_pipeline.config import TrainConfig
from sure_pipeline.kubeflow.client import readiness
from sure_pipeline.kubeflow.client.connection import Connection
from sure_pipeline.kubeflow.pod import placement, steps, train_job
from sure_pipeline.run.findings import Findings
from tests.support import guides, services, toy
from tests.support.driving import BIN, read_json, run_stages, sure
from tests.support.kfp_api import KubeflowServer
from tests.support.needs import free_port, hub_files, program, shared

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("kubernetes")]
JOBS = f"apis/{train_job.GROUP}/{train_job.VERSION}/namespaces/sure/trainjobs"
STRICT = {"fieldValidation": "Strict"}
OWNER = {"Authorization": "Bearer owner-token"}
RBAC = "rbac.authorization.k8s.io/v1"


def built(folder, overlay):
    shutil.copytree(toy.ROOT / "manifests", folder / "manifests")
    for name in ("params.yaml", "policy.yaml"):
        shutil.copy(toy.ROOT / name, folder)
    root = (toy.ROOT / "kustomization.yaml").read_text()
    (folder / "kustomization.yaml").write_text(root.replace("- manifests/base", f"- manifests/{overlay}"))
    return list(yaml.safe_load_all(subprocess.check_output([program("kustomize"), "build", folder])))


def post(cluster, body, headers=OWNER, **options):
    version, namespace = body["apiVersion"], body["metadata"].get("namespace")
    where = f"{'apis' if '/' in version else 'api'}/{version}{f'/namespaces/{namespace}' if namespace else ''}"
    url = f"{cluster.url}/{where}/{body['kind'].lower()}s"
    return cluster.post(url, json=body, params=STRICT | options, headers=headers)


def create(cluster, body, headers=OWNER, **options):
    reply = post(cluster, body, headers, **options)
    assert reply.ok and "PodSecurity" not in reply.headers.get("Warning", ""), (reply.text, reply.headers)
    return reply.json()


def thing(kind, name, version="v1", **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": "sure"}, **fields}


def make_profile(cluster):
    """As Kubeflow's profile controller does, whose owner gets Kubernetes's `admin` and Kubeflow's own resources."""
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    create(cluster, {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "sure", "labels": labels}}, {})
    roles = f"{cluster.url}/apis/{RBAC}/clusterroles/system:aggregate-to-"
    rules = [rule for name in ("admin", "edit", "view") for rule in cluster.get(roles + name).json()["rules"]]
    groups = ["argoproj.io", train_job.GROUP, "pipelines.kubeflow.org"]
    rules.append({"apiGroups": groups, "resources": ["*"], "verbs": ["create", "get", "list", "patch", "delete"]})
    bound = {"roleRef": {"kind": "Role", "name": "owner"}, "subjects": [{"kind": "User", "name": "owner"}]}
    create(cluster, thing("Role", "owner", RBAC, rules=rules), {})
    create(cluster, thing("RoleBinding", "owner", RBAC, **bound), {})
    create(cluster, thing("ServiceAccount", "default"), {})
    hard = {"requests.cpu": "64", "limits.cpu": "64", "requests.memory": "1Ti", "requests.storage": "8Ti"}
    quota = create(cluster, thing("ResourceQuota", "quota", spec={"hard": hard}), {})
    quota["status"] = {"hard": hard, "used": dict.fromkeys(hard, "0")}  # No controller is here to count.
    assert cluster.put(f"{cluster.url}/api/v1/namespaces/sure/resourcequotas/quota/status", json=quota).ok


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    definitions = [yaml.load(file.read_text(), yaml.CSafeLoader) for file in shared("kubeflow/crds").glob("*.yaml")]
    with services.kube_apiserver(tmp_path_factory.mktemp("kube")) as session:
        for body in definitions:
            create(session, body, {})
        make_profile(session)
        services.eventually(lambda: session.get(f"{session.url}/{JOBS}", headers=OWNER).ok)
        for body in built(tmp_path_factory.mktemp("base"), "base"):
            create(session, body)
        yield session


def write_kubeconfig(cluster, token):
    kubeconfig = {
        "clusters": [{"name": "c", "cluster": {"server": cluster.url, "certificate-authority": cluster.verify}}],
        "users": [{"name": "u", "user": {"token": token}}],
        "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u", "namespace": "sure"}}],
        "current-context": "x",
    }
    Path("kubeconfig").write_text(json.dumps(kubeconfig))


@pytest.mark.parametrize("overlay", ["gke", "eks"])
def test_an_overlay_is_accepted_and_names_the_gpu_pool(cluster, tmp_path, monkeypatch, overlay):
    bodies = built(tmp_path, f"overlays/{overlay}")
    for body in bodies:
        create(cluster, body | {"metadata": body["metadata"] | {"name": overlay}}, dryRun="All")
    maps = {body["metadata"]["name"]: body["data"] for body in bodies if body["kind"] == "ConfigMap"}
    assert maps["sure-config"]["params.yaml"] == (toy.ROOT / "params.yaml").read_text()
    for name, value in maps["sure-settings"].items():
        monkeypatch.setenv(name, value)
    pool = placement.on_pool(8, "1Gi", {}, [])
    assert pool.node_selector and pool.tolerations[0]["key"] == "nvidia.com/gpu"


def test_the_service_account_can_do_what_it_needs_and_no_more(cluster):
    def granted(account, namespace):
        review = {
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectRulesReview",
            "spec": {"namespace": namespace},
        }
        headers = {"Impersonate-User": f"system:serviceaccount:sure:{account}"}
        reply = cluster.post(
            f"{cluster.url}/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", json=review, headers=headers
        )
        rules = reply.json()["status"]["resourceRules"]
        return {(verb, *each["resources"], *each.get("resourceNames", ())) for each in rules for verb in each["verbs"]}

    assert granted("sure-pipeline", "default") == granted("nobody", "default")
    assert granted("sure-pipeline", "sure") - granted("nobody", "sure") == {
        *((verb, "trainjobs") for verb in ("create", "get", "delete")),
        *((verb, "workflowtaskresults") for verb in ("create", "patch")),
        *(("get", resource) for resource in ("workflows", "pods", "runs")),
        ("list", "runs"),
        ("get", "configmaps", "kfp-launcher"),
        ("get", "secrets", "mlpipeline-minio-artifact", "sure-artifact-store"),
    }


def test_the_pods_of_a_train_job_meet_the_restricted_standard_and_the_quota(cluster, monkeypatch):
    monkeypatch.setenv("SURE_QUEUE", "gpus")
    pool = placement.on_pool(8, "64Gi", {"pool": "a"}, [{"key": "a", "effect": "NoExecute", "tolerationSeconds": 5.0}])
    parent = train_job.Parent("sure-pipeline", ("registry",))
    job = train_job.describe("job", "image", ["sure"], 2, "nvidia.com/gpu", pool, parent)
    job["metadata"]["namespace"] = "sure"
    accepted = create(cluster, job, dryRun="All")["spec"]
    [patch] = accepted["runtimePatches"]
    # Trainer's webhook, which does not run here, holds it to Kubernetes's rule for a Job's `managedBy`.
    assert [is_domain_and_path(cluster, each) for each in (patch["manager"], "sure-pipeline")] == [True, False]
    [node] = patch["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"]
    template = node["template"]["spec"]["template"]
    assert template["metadata"]["labels"] == {"sidecar.istio.io/inject": "false"}
    assert job["metadata"]["labels"] == {"kueue.x-k8s.io/queue-name": "gpus"}
    pod = thing("Pod", "node", spec=template["spec"])
    pod["spec"]["containers"][0]["image"] = "image"
    assert "failed quota" in post(cluster, pod, dryRun="All").text
    pod["spec"]["containers"][0]["resources"] = accepted["trainer"]["resourcesPerNode"]
    spec = create(cluster, pod, dryRun="All")["spec"]
    assert spec["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == "8"
    assert (spec["serviceAccountName"], spec["imagePullSecrets"]) == ("sure-pipeline", [{"name": "registry"}])


def is_domain_and_path(cluster, manager):
    pods = {"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}}
    job = thing("Job", "job", "batch/v1", spec={"managedBy": manager, "template": pods})
    return post(cluster, job, dryRun="All").ok


def test_a_version_gets_the_digest_of_the_image_that_its_pod_pulled(cluster, workspace, monkeypatch):
    sized = dict.fromkeys(("requests", "limits"), {"cpu": "1", "memory": "1Gi"})  # noqa: RUF024
    guarded = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}, "runAsNonRoot": True}
    main = {"name": "main", "image": "sure:latest", "resources": sized}
    main["securityContext"] = guarded | {"seccompProfile": {"type": "RuntimeDefault"}}
    pod = create(cluster, thing("Pod", "step", spec={"containers": [main]}))
    pulled = {"name": "main", "image": "sure:latest", "imageID": "sure@sha256:abc", "ready": True, "restartCount": 0}
    pod["status"]["containerStatuses"] = [pulled]
    assert cluster.put(f"{cluster.url}/api/v1/namespaces/sure/pods/step/status", json=pod).ok
    write_kubeconfig(cluster, "owner-token")
    (workspace / "mounts/sure-config").mkdir(parents=True)
    with mock.patch.dict(os.environ, KUBECONFIG="kubeconfig", KFP_POD_NAME="step", SURE_MOUNTS="mounts"):
        steps.name_run("run-7", "sure:latest")
        assert (os.environ["SURE_RUN_ID"], os.environ["SURE_IMAGE"]) == ("run-7", "sure:latest@sha256:abc")


def test_the_doctor_finds_what_a_cluster_lacks(cluster, monkeypatch):
    def failures(account="sure-pipeline", namespace="sure"):
        findings = Findings()
        readiness.examine(Connection(kubeflow.url, namespace, None, None), account, TrainConfig(nodes=2), findings)
        return {each.check: each.detail for each in findings.all if each.status != "ok"}

    write_kubeconfig(cluster, "owner-token")
    monkeypatch.setenv("KUBECONFIG", "kubeconfig")
    with KubeflowServer() as kubeflow:
        assert failures() == {}
        assert "may not create trainjobs" in failures("default")["rights"]
        assert failures(namespace="default").keys() == {"Kubernetes", "rights", "TrainJob"}
        launcher = f"{cluster.url}/api/v1/namespaces/sure/configmaps/kfp-launcher"
        for secret, is_granted in {"our-keys": False, "sure-artifact-store": True}.items():
            providers = f"s3: {{default: {{credentials: {{secretRef: {{secretName: {secret}}}}}}}}}"
            create(cluster, thing("ConfigMap", "kfp-launcher", data={"providers": providers}))
            assert failures() == {} if is_granted else "may not get our-keys" in failures()["rights"]
            assert cluster.delete(launcher).ok
        kubeflow.version = "2.5.0"
        assert "Upgrade it to 2.17" in failures()["Kubeflow Pipelines"]
        kubeflow.version, kubeflow.multi_user = "2.18.0", True
        assert "manifests/admin" in failures()["rights"]
        admin = subprocess.check_output([program("kustomize"), "build", toy.ROOT / "manifests/admin"], text=True)
        for body in yaml.safe_load_all(admin.replace("FILL-IN", "owner")):
            assert post(cluster, body, dryRun="All").status_code in (403, 404)
            create(cluster, body, {}, **{"dryRun": "All"} if body["kind"] == "LimitRange" else {})
        services.eventually(lambda: failures() == {})
    assert kubeflow.misfits == [] and not cluster.get(f"{cluster.url}/{JOBS}").json()["items"]


def test_a_private_authority_is_trusted_by_its_file(cluster, monkeypatch):
    """The API server is the one here that speaks TLS, with a certificate of its own."""

    def error():
        return sure("schedule", "list", "--endpoint", cluster.url, "--token", "owner-token").err

    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    assert "SSL_CERT_FILE" in error()
    monkeypatch.setenv("SSL_CERT_FILE", cluster.verify)
    assert "answered 40" in error()


@pytest.fixture
def step(cluster, workspace, monkeypatch):
    """The train step of a run on two nodes, acting as a service account."""
    monkeypatch.setattr(train_job, "SECONDS_BETWEEN_LOOKS", 0.1)
    monkeypatch.setattr(steps.runner.signals, "interrupt_once", lambda: None)  # Only the main thread may.
    (workspace / "mounts/sure-config").mkdir(parents=True)
    where = {"PET_MASTER_ADDR": "127.0.0.1", "PET_MASTER_PORT": str(free_port()), "PET_NODE_RANK": "0"}
    for name, value in (
        where | {"SURE_MOUNTS": "mounts", "KUBECONFIG": "kubeconfig", "GLOO_SOCKET_IFNAME": "lo"}
    ).items():
        monkeypatch.setenv(name, value)
    run_stages("train={nodes: 2, gpus: 0, epochs: 0.2, engine: torch}", until="validate")

    def run(account="sure-pipeline"):
        request = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest"}
        token = cluster.post(
            f"{cluster.url}/api/v1/namespaces/sure/serviceaccounts/{account}/token", json=request
        ).json()
        write_kubeconfig(cluster, token["status"]["token"])
        folders = {stage: f"artifacts/{stage}" for stage in ("annotate", "validate", "train")}
        try:
            steps.train(
                Path("artifacts/resolve/train.json").read_text(), folders, "image", "nvidia.com/gpu", "1Gi", {}, []
            )
        except SystemExit as stop:
            return stop.code
        return 0

    return run


def test_the_step_follows_a_train_job_to_each_end_and_removes_it(cluster, step, capsys):
    def jobs():
        return cluster.get(f"{cluster.url}/{JOBS}").json()["items"]

    def report(kind):
        def act(job):
            condition = {"type": kind, "status": "True", "reason": "Test", "message": "as told"}
            status = {"conditions": [condition | {"lastTransitionTime": "2026-01-01T00:00:00Z"}]}
            reply = cluster.put(f"{cluster.url}/{JOBS}/{job['metadata']['name']}/status", json=job | {"status": status})
            assert reply.ok, reply.text

        return act

    def be_the_nodes(job):
        program, *words = job["spec"]["trainer"]["command"]
        ranks = range(job["spec"]["trainer"]["numNodes"])
        nodes = [subprocess.Popen([BIN / program, *words], env=os.environ | {"PET_NODE_RANK": str(n)}) for n in ranks]
        assert [node.wait(services.SECONDS) for node in nodes] == [0, 0]
        report("Complete")(job)

    def ending(act):
        with concurrent.futures.ThreadPoolExecutor() as pool:
            running = pool.submit(step)
            [job] = services.eventually(lambda: jobs() or (running.done() and [running.result()]))
            try:
                act(job)
            except BaseException:
                delete(job)
                raise
            code = running.result(services.SECONDS)
        assert not jobs() and not any(Path(".sure/train-jobs").iterdir())
        return code, capsys.readouterr().err

    def delete(job):
        cluster.delete(f"{cluster.url}/{JOBS}/{job['metadata']['name']}")

    assert step("default") == 1 and "forbidden" in capsys.readouterr().err
    for act, words in (
        (report("Failed"), "failed: as told"),
        (report("Complete"), "never finished"),
        (delete, "was deleted"),
    ):
        code, said = ending(act)
        assert code == 1 and words in said
        assert not Path("artifacts/train").exists()
    assert ending(be_the_nodes)[0] == 0
    assert read_json("artifacts/train/training.json")["ranks"] == 2


def test_the_guide_leads_from_a_workspace_to_a_schedule(cluster, from_wheel):
    """`docker` does nothing here. `make test-containers` builds the image."""
    hub_files("HuggingFaceTB/SmolVLM-256M-Instruct")
    assert sure("init").code == 0
    write_kubeconfig(cluster, "owner-token")
    Path("bin").mkdir()
    Path("bin/docker").symlink_to(shutil.which("true"))
    Path("bin/kubectl").symlink_to(program("kubectl"))
    with KubeflowServer() as server:
        server.endings = [
            {
                "state": "SUCCEEDED",
                "run_details": {"task_details": [{"display_name": "register", "state": "SUCCEEDED"}]},
            }
        ]
        variables = {"ENDPOINT": server.url, "NAMESPACE": "sure", "IMAGE": f"sure@sha256:{'0' * 64}"}
        variables |= {
            "KUBECONFIG": "kubeconfig",
            "KUBECACHEDIR": "kube-cache",
            "PATH": f"{Path('bin').resolve()}:{from_wheel['PATH']}",
        }
        *_, submitted, _ = guides.follow("weekly-on-kubeflow", from_wheel | variables)
    assert "The model passed" in submitted.printed and not server.misfits
    assert [each["trigger"]["cron_schedule"]["cron"] for each in server.held["recurringRuns"]] == ["0 0 2 * * 1"]
    assert sure("init", "--kubeflow").code == 2


def test_the_example_release_job_is_a_valid_workflow():
    result = subprocess.run(
        [program("actionlint"), toy.ROOT / "docs/guides/release-job.yaml"], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout
