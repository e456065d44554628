"""The manifests and the TrainJob, against a real kube-apiserver with Kubeflow's CRDs."""

import concurrent.futures
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from sure_pipeline.engines.kubeflow import placement, steps, train_job
from tests.support import services, toy
from tests.support.driving import BIN, read_json, run_stages
from tests.support.needs import free_port, program, shared

pytestmark = pytest.mark.xdist_group("kubernetes")
JOBS = f"apis/{train_job.GROUP}/{train_job.VERSION}/namespaces/sure/trainjobs"
STRICT = {"fieldValidation": "Strict"}


def built(folder, overlay):
    shutil.copytree(toy.ROOT / "manifests", folder / "manifests")
    for name in ("params.yaml", "policy.yaml"):
        shutil.copy(toy.ROOT / name, folder)
    root = (toy.ROOT / "kustomization.yaml").read_text()
    (folder / "kustomization.yaml").write_text(root.replace("- manifests/base", f"- manifests/{overlay}"))
    return list(yaml.safe_load_all(subprocess.check_output([program("kustomize"), "build", folder])))


def create(cluster, body, **options):
    version, namespace = body["apiVersion"], body["metadata"].get("namespace")
    where = f"{'apis' if '/' in version else 'api'}/{version}{f'/namespaces/{namespace}' if namespace else ''}"
    reply = cluster.post(f"{cluster.url}/{where}/{body['kind'].lower()}s", json=body, params=STRICT | options)
    assert reply.ok and "PodSecurity" not in reply.headers.get("Warning", ""), (reply.text, reply.headers)
    return reply.json()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    definitions = [yaml.load(file.read_text(), yaml.CSafeLoader) for file in shared("kubeflow/crds").glob("*.yaml")]
    with services.kube_apiserver(tmp_path_factory.mktemp("kube")) as session:
        for body in (*definitions, *built(tmp_path_factory.mktemp("base"), "base")):
            create(session, body)
        services.eventually(lambda: session.get(f"{session.url}/{JOBS}").ok)
        create(
            session,
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": "sure"}},
        )
        yield session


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
        ("get", "secrets", "mlpipeline-minio-artifact"),
    }


def test_the_pods_of_a_train_job_meet_the_restricted_standard(cluster):
    pool = placement.on_pool(8, "64Gi", {"pool": "a"}, [{"key": "a", "effect": "NoExecute", "tolerationSeconds": 5.0}])
    job = train_job.describe("job", "image", ["sure"], 2, "nvidia.com/gpu", pool)
    job["metadata"]["namespace"] = "sure"
    accepted = create(cluster, job, dryRun="All")["spec"]
    [node] = accepted["runtimePatches"][0]["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"]
    spec = node["template"]["spec"]["template"]["spec"]
    spec["containers"][0] |= {"image": "image", "resources": accepted["trainer"]["resourcesPerNode"]}
    pod = create(cluster, {"apiVersion": "v1", "kind": "Pod", "metadata": job["metadata"], "spec": spec}, dryRun="All")
    assert pod["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == "8"


@pytest.fixture
def step(cluster, workspace, monkeypatch):
    """The train step of a run on two nodes, acting as a service account."""
    monkeypatch.setattr(train_job, "SECONDS_BETWEEN_LOOKS", 0.1)
    monkeypatch.setattr(steps.runner.signal, "signal", lambda *_: None)  # Only the main thread may.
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
        kubeconfig = {
            "clusters": [{"name": "c", "cluster": {"server": cluster.url, "certificate-authority": cluster.verify}}],
            "users": [{"name": "u", "user": {"token": token["status"]["token"]}}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u", "namespace": "sure"}}],
            "current-context": "x",
        }
        Path("kubeconfig").write_text(json.dumps(kubeconfig))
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


def test_the_example_release_job_is_a_valid_workflow():
    result = subprocess.run([program("actionlint"), toy.ROOT / "docs/release-job.yaml"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
