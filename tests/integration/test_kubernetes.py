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

from sure_pipeline.config import Config
from sure_pipeline.kubeflow.client import kustomization, readiness, volume
from sure_pipeline.kubeflow.client.connection import Connection
from sure_pipeline.kubeflow.client.run_pods import RunPods
from sure_pipeline.kubeflow.pod import identity, placement, steps, train_job
from sure_pipeline.kubeflow.pod.run_options import RunOptions
from sure_pipeline.run.findings import Findings
from tests.support import guides, services, toy
from tests.support.driving import BIN, read_json, run_stages, sure
from tests.support.kfp_api import KubeflowServer
from tests.support.needs import free_port, hub_files, program, shared

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("kubernetes")]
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


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    definitions = [yaml.load(file.read_text(), yaml.CSafeLoader) for file in shared("kubeflow/crds").glob("*.yaml")]
    with services.kube_apiserver(tmp_path_factory.mktemp("kube")) as session:
        for body in definitions:
            create(session, body, ADMIN)
        make_profile(session)
        services.eventually(lambda: session.get(f"{session.url}/{JOBS}", headers=OWNER).ok)
        for body in build_manifests(tmp_path_factory.mktemp("base"), "base"):
            create(session, body)
        yield session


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


def test_the_pod_that_reads_the_volume_meets_the_restricted_standard_and_the_quota(cluster):
    pod = volume.build_pod("files", "sure", "image", read_only=True)
    pod["metadata"]["namespace"] = "sure"

    assert create(cluster, pod, dryRun="All")["spec"]["containers"][0]["volumeMounts"][0]["readOnly"]


def terminated(reason):
    state = {"terminated": {"reason": reason, "exitCode": 137}}
    return {
        "containerStatuses": [
            {"name": "main", "image": "a", "imageID": "", "ready": False, "restartCount": 0, "state": state}
        ]
    }


@pytest.mark.parametrize(
    ("run", "status", "waiting", "kill"),
    [
        (
            "unschedulable",
            {"conditions": [{"type": "PodScheduled", "status": "False", "message": "0/1 nodes have a GPU."}]},
            "It cannot be scheduled: 0/1 nodes have a GPU.",
            None,
        ),
        ("late", {"phase": "Failed", "reason": "DeadlineExceeded"}, None, "ran out of time"),
        ("large", {"phase": "Failed", **terminated("OOMKilled")}, None, "--step train.memory="),
        ("wrong", {"phase": "Failed", **terminated("Error")}, None, None),
    ],
)
def test_kubernetes_says_why_a_runs_pod_waits_or_was_killed(cluster, monkeypatch, run, status, waiting, kill):
    pod = volume.build_pod(run, "sure", "image", read_only=True)
    pod["metadata"] |= {"namespace": "sure", "labels": {"pipeline/runid": run, "sure-pipeline/stage": "train"}}
    pod = create(cluster, pod)
    pod["status"] |= status
    reply = cluster.put(f"{cluster.url}/api/v1/namespaces/sure/pods/{run}/status", json=pod)
    assert reply.ok, reply.text
    write_kubeconfig(cluster, "owner-token")
    monkeypatch.setenv("KUBECONFIG", "kubeconfig")

    pods = RunPods(run, "sure")

    assert pods.explain_waiting() == waiting
    assert kill in pods.explain_kill("train") if kill else pods.explain_kill("train") is None
    assert pods.explain_kill("judge") is None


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


@pytest.fixture
def accepted_job(cluster, monkeypatch):
    """A TrainJob for two nodes of eight GPUs, as the API server returns it from a dry run."""
    monkeypatch.setenv("SURE_QUEUE", "gpus")
    toleration = {"key": "a", "effect": "NoExecute", "tolerationSeconds": 5.0}
    hardware = placement.read_hardware({"image": "image", "node_selector": {"pool": "a"}, "tolerations": [toleration]})
    job = train_job.build_manifest(
        name="job",
        command=["sure"],
        nodes=2,
        accelerator="nvidia.com/gpu",
        place=placement.with_model(8, hardware),
        parent=train_job.OwnerPod("sure-pipeline", pull_secrets=("registry",)),
    )
    job["metadata"]["namespace"] = "sure"
    return create(cluster, job, dryRun="All")


def pod_template(job):
    [patch] = job["spec"]["runtimePatches"]
    [node] = patch["trainingRuntimeSpec"]["template"]["spec"]["replicatedJobs"]
    return node["template"]["spec"]["template"]


def is_valid_manager(cluster, manager):
    """Applies Kubernetes's rule for a Job's `managedBy`, as does Trainer's webhook, which does not run here."""
    pods = {"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}}
    job = manifest("Job", "job", "batch/v1", spec={"managedBy": manager, "template": pods})
    return post(cluster, job, dryRun="All").ok


def test_a_train_job_names_a_manager_that_trainer_accepts(cluster, accepted_job):
    [patch] = accepted_job["spec"]["runtimePatches"]

    assert is_valid_manager(cluster, patch["manager"])
    assert not is_valid_manager(cluster, "sure-pipeline")


def test_a_train_job_is_queued_and_its_pods_get_no_sidecar(accepted_job):
    ours = {"sure-pipeline/name": "sure", "sure-pipeline/stage": "train"}

    assert accepted_job["metadata"]["labels"] == ours | {"kueue.x-k8s.io/queue-name": "gpus"}
    assert pod_template(accepted_job)["metadata"]["labels"] == ours | {"sidecar.istio.io/inject": "false"}


def test_the_pods_of_a_train_job_meet_the_restricted_standard_and_the_quota(cluster, accepted_job):
    pod = manifest("Pod", "node", spec=pod_template(accepted_job)["spec"])
    container = pod["spec"]["containers"][0]
    container["image"] = "image"
    assert "failed quota" in post(cluster, pod, dryRun="All").text

    container["resources"] = accepted_job["spec"]["trainer"]["resourcesPerNode"]
    spec = create(cluster, pod, dryRun="All")["spec"]

    assert spec["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == "8"
    assert spec["serviceAccountName"] == "sure-pipeline"
    assert spec["imagePullSecrets"] == [{"name": "registry"}]


def test_a_version_gets_the_digest_of_the_image_that_its_pod_pulled(cluster, workspace):
    size = {"cpu": "1", "memory": "1Gi"}
    container = {
        "name": "main",
        "image": "sure:latest",
        "resources": {"requests": size, "limits": size},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "runAsNonRoot": True,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    pod = create(cluster, manifest("Pod", "step", spec={"containers": [container]}))
    pulled = {"name": "main", "image": "sure:latest", "imageID": "sure@sha256:abc", "ready": True, "restartCount": 0}
    pod["status"]["containerStatuses"] = [pulled]
    assert cluster.put(f"{cluster.url}/api/v1/namespaces/sure/pods/step/status", json=pod).ok
    write_kubeconfig(cluster, "owner-token")
    (workspace / "mounts/sure-config").mkdir(parents=True)

    with mock.patch.dict(os.environ, KUBECONFIG="kubeconfig", KFP_POD_NAME="step", SURE_MOUNTS="mounts"):
        identity.export_run_identity("run-7", "sure:latest")

        assert os.environ["SURE_RUN_ID"] == "run-7"
        assert os.environ["SURE_IMAGE"] == "sure:latest@sha256:abc"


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


@pytest.fixture
def ready_to_train(cluster, workspace, monkeypatch):
    """A pod's workspace in which a run on two nodes has got as far as its train step."""
    monkeypatch.setattr(train_job, "SECONDS_BETWEEN_POLLS", 0.1)
    monkeypatch.setattr(steps.runner.signals, "interrupt_once", lambda: None)  # Only the main thread may.
    (workspace / "mounts/sure-config").mkdir(parents=True)
    monkeypatch.setenv("SURE_MOUNTS", "mounts")
    monkeypatch.setenv("SURE_VERBOSE", "1")  # A step would set it for good.
    monkeypatch.setenv("KUBECONFIG", "kubeconfig")
    monkeypatch.setenv("PET_MASTER_ADDR", "127.0.0.1")
    monkeypatch.setenv("PET_MASTER_PORT", str(free_port()))
    monkeypatch.setenv("PET_NODE_RANK", "0")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    run_stages("train={nodes: 2, gpus: 0, epochs: 0.2, engine: torch}", until="validate")


def run_train_step(cluster, account="sure-pipeline"):
    """Runs the train step as a service account, and returns its exit code."""
    request = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest"}
    reply = cluster.post(f"{cluster.url}/api/v1/namespaces/sure/serviceaccounts/{account}/token", json=request)
    write_kubeconfig(cluster, reply.json()["status"]["token"])
    try:
        RunOptions(hardware=placement.Hardware(image="image", memory="1Gi"), gpus={}).write(Path("artifacts/resolve"))
        inputs = {"annotate": "artifacts/annotate", "validate": "artifacts/validate"}
        steps.run_step("train", "artifacts/resolve", "artifacts/train", **inputs)
    except SystemExit as stop:
        return stop.code
    return 0


def run_train_step_with_controller(cluster, controller):
    """Runs the train step, with `controller(cluster, job)` in place of Kubeflow Trainer. Returns the exit code."""
    with concurrent.futures.ThreadPoolExecutor() as executor:
        step = executor.submit(run_train_step, cluster)
        services.eventually(lambda: list_jobs(cluster) or step.done())
        assert not step.done(), f"The step ended early, with {step.result()}."
        [job] = list_jobs(cluster)
        try:
            controller(cluster, job)
        except BaseException:
            delete_job(cluster, job)
            raise
        exit_code = step.result(services.SECONDS)
    assert not list_jobs(cluster)
    assert not any(Path(".sure/train-jobs").iterdir())
    return exit_code


def set_condition(cluster, job, condition_type):
    condition = {
        "type": condition_type,
        "status": "True",
        "reason": "Test",
        "message": "as told",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    }
    url = f"{cluster.url}/{JOBS}/{job['metadata']['name']}/status"
    reply = cluster.put(url, json=job | {"status": {"conditions": [condition]}})
    assert reply.ok, reply.text


def fail_job(cluster, job):
    set_condition(cluster, job, "Failed")


def complete_job(cluster, job):
    set_condition(cluster, job, "Complete")


def delete_job(cluster, job):
    cluster.delete(f"{cluster.url}/{JOBS}/{job['metadata']['name']}")


def run_nodes_and_complete_job(cluster, job):
    executable, *args = job["spec"]["trainer"]["command"]
    nodes = []
    for rank in range(job["spec"]["trainer"]["numNodes"]):
        nodes.append(subprocess.Popen([BIN / executable, *args], env=os.environ | {"PET_NODE_RANK": str(rank)}))
    assert [node.wait(services.SECONDS) for node in nodes] == [0, 0]
    complete_job(cluster, job)


def test_the_step_follows_a_train_job_to_each_end_and_removes_it(cluster, ready_to_train, capsys):
    # An account without the right cannot create the job.
    assert run_train_step(cluster, account="default") == 1
    assert "forbidden" in capsys.readouterr().err

    # A job that fails, completes without a model, or is deleted leaves no output.
    bad_endings = {fail_job: "failed: as told", complete_job: "never finished", delete_job: "was deleted"}
    for controller, message in bad_endings.items():
        assert run_train_step_with_controller(cluster, controller) == 1
        assert message in capsys.readouterr().err
        assert not Path("artifacts/train").exists()

    # A job whose nodes do the work gives the model.
    assert run_train_step_with_controller(cluster, run_nodes_and_complete_job) == 0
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
        register_task = {"display_name": "register", "state": "SUCCEEDED"}
        server.run_updates = [{"state": "SUCCEEDED", "run_details": {"task_details": [register_task]}}]
        variables = {
            "ENDPOINT": server.url,
            "NAMESPACE": "sure",
            "IMAGE": f"sure@sha256:{'0' * 64}",
            "KUBECONFIG": "kubeconfig",
            "KUBECACHEDIR": "kube-cache",
            "PATH": f"{Path('bin').resolve()}:{from_wheel['PATH']}",
        }
        *_, submitted, _ = guides.follow("weekly-on-kubeflow", from_wheel | variables)

    assert "The model passed" in submitted.printed
    assert server.invalid_requests == []
    [schedule] = server.objects["recurringRuns"]
    assert schedule["trigger"]["cron_schedule"]["cron"] == "0 0 2 * * 1"
    assert sure("init", "--kubeflow").code == 2


def test_the_example_release_job_is_a_valid_workflow():
    result = subprocess.run(
        [program("actionlint"), toy.ROOT / "docs/guides/release-job.yaml"], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout
