"""`sure submit` and `sure schedule`, against a stand-in for the Kubeflow Pipelines server."""

import hashlib
import json
import os
from datetime import UTC, datetime

import pytest
import requests
import yaml
from croniter import croniter
from hypothesis import given
from hypothesis import strategies as st

from sure_pipeline.kubeflow.client import cron, runs
from tests.support import toy
from tests.support.driving import command, sure
from tests.support.kfp_api import KubeflowServer, find_parse_error
from tests.support.needs import free_port, tool_folder
from tests.support.servers import LoopbackServer

IMAGE = f"sure@sha256:{'0' * 64}"
PACKAGE = toy.ROOT / "pipelines/retrain.yaml"
MONDAYS = "0 2 * * 1"


@pytest.fixture
def kubeflow(monkeypatch):
    monkeypatch.setattr(runs, "SECONDS_BETWEEN_POLLS", 0)
    with KubeflowServer() as server:
        yield server
    assert server.invalid_requests == []


def submit(server, *args):
    return sure("submit", "--endpoint", server.url, "--image", IMAGE, *args)


def set_schedule(server, *args):
    return sure("schedule", "--endpoint", server.url, "--image", IMAGE, *args)


def schedules_after(server, action):
    """Runs `sure schedule ACTION`, and returns the schedules that it then lists."""
    return json.loads(sure("schedule", action, "--endpoint", server.url, "--json").out)


def last_upload(server):
    return server.objects["pipeline_versions"][-1]["file"]


def parse_last_upload(server):
    """Returns the pipeline's spec, and each executor's pod settings."""
    spec, platform = yaml.load_all(last_upload(server), yaml.CSafeLoader)
    return spec, platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]


def ended(state, **task_states):
    details = []
    for name, task_state in task_states.items():
        details.append({"display_name": name.replace("_", "-"), "state": task_state})
    return {"state": state, "run_details": {"task_details": details}}


def test_kubeflows_own_command_submits_the_compiled_pipeline(kubeflow, tmp_path):
    args = ["run", "submit", "-e", "weekly", "-f", PACKAGE, f"image={IMAGE}", "gpus=8", 'overrides=["train.epochs=1"]']

    result = command(tmp_path, "kfp", "--endpoint", kubeflow.url, *args, env=os.environ | {"HOME": str(tmp_path)})

    assert result.returncode == 0, result.text
    [run] = kubeflow.objects["runs"]
    assert run["runtime_config"]["parameters"] == {"image": IMAGE, "gpus": 8, "overrides": ["train.epochs=1"]}
    declared = run["pipeline_spec"]["pipeline_spec"]["root"]["inputDefinitions"]["parameters"]
    assert all(parameter["isOptional"] for parameter in declared.values())
    assert "kubernetes" in str(run["pipeline_spec"]["platform_spec"])


def test_each_parameter_is_sent_in_the_type_that_the_pipeline_declares(kubeflow):
    parameters = ["--param=gpus=8", '--param=node_selector={"pool": "a"}', "--param=memory=9"]

    assert submit(kubeflow, *parameters, "--set", "data.sources.0.revision=a1").code == 0

    [run] = kubeflow.objects["runs"]
    assert run["runtime_config"]["parameters"] == {
        "gpus": 8,
        "node_selector": {"pool": "a"},
        "memory": "9",
        "overrides": ["data.sources.0.revision=a1"],
        "image": IMAGE,
    }


def test_two_runs_share_one_upload_that_is_named_by_its_content(kubeflow):
    assert submit(kubeflow).code == 0
    assert submit(kubeflow).code == 0

    [version] = kubeflow.objects["pipeline_versions"]
    digest = hashlib.sha256(version["file"].encode()).hexdigest()
    assert version["name"] == f"sure-retrain-{digest[:16]}"
    uploaded = list(yaml.load_all(version["file"], yaml.CSafeLoader))
    assert uploaded == list(yaml.load_all(PACKAGE.read_text(), yaml.CSafeLoader))
    second_run = kubeflow.objects["runs"][1]
    assert second_run["pipeline_version_reference"]["pipeline_version_id"] == version["pipeline_version_id"]
    assert len(kubeflow.objects["experiments"]) == 1


def test_the_namespace_and_the_token_reach_the_server(kubeflow):
    assert submit(kubeflow, "--namespace", "team", "--token", "secret").code == 0

    [experiment] = kubeflow.objects["experiments"]
    assert experiment["namespace"] == "team"
    assert kubeflow.authorization == "Bearer secret"


@pytest.mark.parametrize(
    ("ending", "code"),
    [
        (ended("SUCCEEDED", register="SUCCEEDED"), 0),
        (ended("FAILED", verdict_block="SUCCEEDED", require_pass="FAILED"), 3),
        (ended("FAILED", verdict_inconclusive="SUCCEEDED"), 4),
        (ended("FAILED", verdict_block="SKIPPED", register="FAILED"), 1),
        (ended("FAILED", train="FAILED"), 1),
        ({"state": "FAILED"}, 1),
        ({"state": "CANCELED"}, 1),
        ({"state": "SKIPPED"}, 1),
        ({"state": "A_NEW_STATE"}, 1),
        (404, 1),
    ],
)
def test_waiting_gives_the_verdicts_code_and_never_0_on_a_failure(kubeflow, ending, code):
    kubeflow.run_updates = [{}, {"state": "PENDING"}, 503, {"state": "RUNNING"}, ending]

    assert submit(kubeflow, "--wait").code == code


def test_a_run_that_outlasts_the_wait_is_no_success(kubeflow):
    kubeflow.run_updates = [{"state": "RUNNING"}]

    assert submit(kubeflow, "--wait", "--timeout", 0.1).code == 1


def test_a_wait_outlives_its_token(kubeflow, tmp_path, monkeypatch):
    token_file = tmp_path / "token"
    token_file.write_text("first\n")
    monkeypatch.setattr(runs.time, "sleep", lambda _: token_file.write_text("second\n"))

    assert submit(kubeflow, "--wait", "--token-file", token_file).code == 0

    assert kubeflow.authorization == "Bearer second"


def test_a_new_schedule_shows_its_next_three_times(kubeflow):
    printed = set_schedule(kubeflow, "--cron", "0 2 * * mon").out

    assert printed.startswith("Created")
    assert printed.count("Mon") == 3
    assert printed.count("02:00 UTC") == 3


def test_setting_the_same_schedule_again_keeps_and_enables_it(kubeflow):
    set_schedule(kubeflow, "--cron", "0 2 * * mon", "--param", "nodes=2")
    [schedule] = kubeflow.objects["recurringRuns"]
    schedule["status"] = "DISABLED"

    result = set_schedule(kubeflow, "--cron", "0 2 * * 1", "--param", "nodes=2")

    assert result.out.startswith("Kept")
    assert kubeflow.objects["recurringRuns"] == [schedule]
    assert schedule["status"] == "ENABLED"


def test_a_changed_schedule_replaces_the_old_one_and_its_runs_never_overlap(kubeflow):
    set_schedule(kubeflow, "--cron", MONDAYS, "--param", "nodes=2")

    result = set_schedule(kubeflow, "--cron", "30 3 * * 7", "--param", "nodes=2")

    assert result.out.startswith("Updated")
    [schedule] = kubeflow.objects["recurringRuns"]
    assert schedule["trigger"]["cron_schedule"]["cron"] == "0 30 3 * * 0"
    assert schedule["mode"] == "ENABLE"
    assert schedule["max_concurrency"] == "1"
    assert schedule["no_catchup"] is True
    assert schedule["runtime_config"]["parameters"]["nodes"] == 2


@pytest.fixture
def scheduled(kubeflow):
    """A server with our schedule, and one that somebody else created."""
    assert set_schedule(kubeflow, "--cron", MONDAYS).code == 0
    kubeflow.objects["recurringRuns"].append({"display_name": "theirs", "recurring_run_id": "x", "status": "ENABLED"})
    return kubeflow


def test_only_our_schedule_is_listed(scheduled):
    listed = schedules_after(scheduled, "list")

    assert listed == [{"name": "sure-retrain", "state": "enabled", "cron": MONDAYS, "image": IMAGE}]


def test_a_schedule_is_paused_and_resumed(scheduled):
    assert schedules_after(scheduled, "pause")[0]["state"] == "paused"
    assert schedules_after(scheduled, "resume")[0]["state"] == "enabled"


def test_only_our_schedule_can_be_deleted(scheduled):
    assert sure("schedule", "delete", "--name", "theirs", "--endpoint", scheduled.url).code == 2
    assert schedules_after(scheduled, "delete") == []

    [remaining] = scheduled.objects["recurringRuns"]
    assert remaining["display_name"] == "theirs"


@pytest.mark.parametrize(
    "args",
    [
        ("--cron", "0 0 2 * * 1"),
        ("--cron", "weekly"),
        ("--cron", "61 * * * *"),
        ("--cron", "0 0 30 2 *"),
        ("--cron", "0 0 L * *"),
        ("--cron", ""),
        ("--cron", MONDAYS, "--param", "gpus=many"),
        ("--cron", MONDAYS, "--param", "gpus=true"),
        ("--cron", MONDAYS, "--param", "gpu=1"),
        ("--cron", MONDAYS, "--step", "train.gpu=1"),
        ("--cron", MONDAYS, "--step", "tran.cpu=1"),
        ("--cron", MONDAYS, "--step", "train.memory=8"),
        ("--cron", MONDAYS, "--step", "train.hours=0"),
        ("--cron", MONDAYS, "--step", "train.hours=169"),
        ("--cron", MONDAYS, "--step", "train"),
        ("--cron", MONDAYS, "--queue", "Not A Name"),
        ("--cron", MONDAYS, "--set", "train.epoch=1"),
        ("--cron", MONDAYS, "--set", "train.epochs=many"),
        ("pause",),
    ],
)
def test_bad_input_reaches_no_server(kubeflow, args):
    assert set_schedule(kubeflow, *args).code == 2
    assert not any(kubeflow.objects.values())


def test_a_refused_token_is_named(kubeflow):
    kubeflow.error_status = 401

    assert "Check --token" in submit(kubeflow).err


def test_a_login_page_is_not_taken_for_kubeflow():
    with LoopbackServer(lambda *_: (200, {}, b"<html>Log in</html>")) as proxy:
        assert "did not answer as Kubeflow" in submit(proxy).err


def test_a_server_that_is_not_there_is_named():
    result = sure("submit", "--endpoint", f"http://127.0.0.1:{free_port()}", "--image", IMAGE)

    assert result.code == 1
    assert "Cannot reach Kubeflow Pipelines" in result.err


@pytest.mark.parametrize(("version", "policy"), [("2.17.0", None), ("2.18.1", "POLICY_ALWAYS")])
def test_only_a_server_that_knows_the_retry_policy_is_sent_one(kubeflow, version, policy):
    kubeflow.version = version

    assert submit(kubeflow).code == 0

    spec, _ = parse_last_upload(kubeflow)
    assert spec["root"]["dag"]["tasks"]["train"]["retryPolicy"].get("policy") == policy


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [(), ("--queue", "gpus", "--step=all.hours=2", "--step=curate.cpu=8", "--step=curate.disk=1Ti")]
)
def test_the_oldest_supported_server_can_parse_what_it_is_sent(kubeflow, options):
    oldest_messages = tool_folder("kfp-oldest")

    assert submit(kubeflow, *options).code == 0

    assert find_parse_error(last_upload(kubeflow), oldest_messages) is None


@pytest.mark.slow
@pytest.mark.parametrize("name", ["retrain", "release_gate"])
def test_the_oldest_supported_server_can_parse_the_compiled_pipeline(name):
    pipeline = (toy.ROOT / f"pipelines/{name}.yaml").read_text()

    assert find_parse_error(pipeline, tool_folder("kfp-oldest")) is None


@pytest.mark.slow
def test_the_oldest_supported_server_would_refuse_what_a_newer_one_is_sent(kubeflow):
    oldest_messages = tool_folder("kfp-oldest")
    kubeflow.version = "2.18.1"

    assert submit(kubeflow).code == 0

    assert '"policy"' in find_parse_error(last_upload(kubeflow), oldest_messages)


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("runs?namespace=team", {"display_name": "a", "runtime_config": {"parameters": {"gpus": 1}}}, 200),
        ("jobs", {"display_name": "a"}, 400),
        ("runs?team=a", {"display_name": "a"}, 400),
        ("runs", {"name": "a"}, 400),
        ("runs", {"display_name": 1}, 400),
        ("runs", {"runtime_config": {"params": {}}}, 400),
        ("runs", {"state": "DONE"}, 400),
    ],
)
def test_the_stand_in_refuses_what_the_api_does_not_have(path, body, status):
    with KubeflowServer() as server:
        assert requests.post(f"{server.url}/apis/v2beta1/{path}", json=body).status_code == status


@pytest.fixture(scope="module")
def adjusted_upload(tmp_path_factory):
    """The spec and the pod settings that are uploaded with a queue and every kind of `--step`."""
    step_options = ["all.hours=2", "train.hours=12.5", "curate.cpu=8", "curate.memory=32Gi", "curate.disk=1Ti"]
    args = [f"--step={option}" for option in step_options]
    with KubeflowServer() as server, pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("empty"))
        assert submit(server, "--queue", "gpus", *args).code == 0
    assert server.invalid_requests == []
    return parse_last_upload(server)


def test_a_deadline_can_be_set_for_all_steps_and_for_one(adjusted_upload):
    _, pods = adjusted_upload

    assert pods["exec-train"]["activeDeadlineSeconds"] == "45000"
    assert {pod["activeDeadlineSeconds"] for name, pod in pods.items() if name != "exec-train"} == {"7200"}


def test_a_steps_cpu_memory_and_disk_can_be_set(adjusted_upload):
    spec, pods = adjusted_upload

    resources = spec["deploymentSpec"]["executors"]["exec-curate"]["container"]["resources"]
    assert sorted(resources.values()) == ["32Gi", "32Gi", "8", "8"]
    assert {mount["sizeLimit"] for mount in pods["exec-curate"]["emptyDirMounts"]} == {"1Ti"}


def test_only_the_steps_that_run_a_model_are_queued(adjusted_upload):
    _, pods = adjusted_upload

    labels = {name: pod["podMetadata"]["labels"] for name, pod in pods.items() if "podMetadata" in pod}
    queued = {"kueue.x-k8s.io/queue-name": "gpus"}
    assert labels == {"exec-annotate": queued, "exec-train": queued, "exec-generate": queued, "exec-judge": queued}


def cron_field(low, high):
    """Returns a strategy for one field: a star, a number, a range or a step."""
    number = st.integers(low, high)
    span = st.lists(number, min_size=2, max_size=2, unique=True).map(lambda ends: f"{min(ends)}-{max(ends)}")
    step = st.integers(2, 5).map(lambda size: f"*/{size}")
    return st.one_of(st.just("*"), number.map(str), span, step)


@given(st.tuples(cron_field(0, 59), cron_field(0, 23), cron_field(1, 28), cron_field(1, 12), cron_field(0, 7)))
def test_the_six_field_form_fires_at_the_same_times(fields):
    expression = " ".join(fields)
    start = datetime(2026, 1, 1, tzinfo=UTC)

    original = croniter(expression, start)
    converted = croniter(cron.to_six_fields(expression), start, second_at_beginning=True)

    for _ in range(5):
        assert converted.get_next() == original.get_next()
