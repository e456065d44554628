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
from tests.support.kfp_api import KubeflowServer, misfit_in
from tests.support.needs import free_port, tool_folder
from tests.support.servers import LoopbackServer

IMAGE = f"sure@sha256:{'0' * 64}"
PACKAGE = toy.ROOT / "pipelines/retrain.yaml"


@pytest.fixture
def kubeflow(monkeypatch):
    monkeypatch.setattr(runs, "SECONDS_BETWEEN_LOOKS", 0)
    with KubeflowServer() as running:
        running.sure = lambda name, *words: sure(name, "--endpoint", running.url, "--image", IMAGE, *words)
        yield running
    assert running.misfits == []


def ended(state, **tasks):
    details = [{"display_name": name.replace("_", "-"), "state": each} for name, each in tasks.items()]
    return {"state": state, "run_details": {"task_details": details}}


def test_kubeflows_own_command_submits_the_compiled_pipeline(kubeflow, tmp_path):
    words = ["run", "submit", "-e", "weekly", "-f", PACKAGE, f"image={IMAGE}", "gpus=8", 'overrides=["train.epochs=1"]']
    result = command(tmp_path, "kfp", "--endpoint", kubeflow.url, *words, env=os.environ | {"HOME": str(tmp_path)})
    assert result.returncode == 0, result.text
    [run] = kubeflow.held["runs"]
    assert run["runtime_config"]["parameters"] == {"image": IMAGE, "gpus": 8, "overrides": ["train.epochs=1"]}
    declared = run["pipeline_spec"]["pipeline_spec"]["root"]["inputDefinitions"]["parameters"]
    assert all(each["isOptional"] for each in declared.values()) and "kubernetes" in str(
        run["pipeline_spec"]["platform_spec"]
    )


def test_a_run_has_typed_parameters_and_a_version_named_by_its_content(kubeflow):
    options = ["--namespace", "team", "--token", "secret", "--set", "data.sources.0.revision=a1", "--param", "gpus=8"]
    for _ in range(2):
        assert (
            kubeflow.sure("submit", *options, "--param", 'node_selector={"pool": "a"}', "--param", "memory=9").code == 0
        )
    [version], [experiment], run = (
        kubeflow.held["pipeline_versions"],
        kubeflow.held["experiments"],
        kubeflow.held["runs"][1],
    )
    assert version["name"] == f"sure-retrain-{hashlib.sha256(version['file'].encode()).hexdigest()[:16]}"
    assert list(yaml.safe_load_all(version["file"])) == list(yaml.safe_load_all(PACKAGE.read_text()))
    assert run["pipeline_version_reference"]["pipeline_version_id"] == version["pipeline_version_id"]
    assert (experiment["namespace"], kubeflow.authorization) == ("team", "Bearer secret")
    expected = {"gpus": 8, "node_selector": {"pool": "a"}, "memory": "9", "overrides": ["data.sources.0.revision=a1"]}
    assert run["runtime_config"]["parameters"] == expected | {"image": IMAGE}


@pytest.mark.parametrize(
    ("ending", "code"),
    [
        (ended("SUCCEEDED", register="SUCCEEDED"), 0),
        (ended("FAILED", verdict_block="SUCCEEDED", require_pass="FAILED"), 3),
        (ended("FAILED", verdict_inconclusive="SUCCEEDED"), 4),
        (ended("FAILED", verdict_block="SKIPPED", register="FAILED"), 1),
        (ended("FAILED", train="FAILED"), 1),
        *(({"state": state}, 1) for state in ("FAILED", "CANCELED", "SKIPPED", "A_NEW_STATE")),
        (404, 1),
    ],
)
def test_waiting_gives_the_verdicts_code_and_never_0_on_a_failure(kubeflow, ending, code):
    kubeflow.endings = [{}, {"state": "PENDING"}, 503, {"state": "RUNNING"}, ending]
    assert kubeflow.sure("submit", "--wait").code == code


def test_a_run_that_outlasts_the_wait_is_no_success(kubeflow):
    kubeflow.endings = [{"state": "RUNNING"}]
    assert kubeflow.sure("submit", "--wait", "--timeout", 0.1).code == 1


def test_there_is_always_one_enabled_schedule_without_overlap(kubeflow):
    held = kubeflow.held["recurringRuns"]
    created = kubeflow.sure("schedule", "--cron", "0 2 * * mon", "--param", "nodes=2")
    assert created.out.startswith("Created") and created.out.count("Mon") == created.out.count("02:00 UTC") == 3
    held[0]["status"] = "DISABLED"
    assert kubeflow.sure("schedule", "--cron", "0 2 * * 1", "--param", "nodes=2").out.startswith("Kept")
    assert held[0]["status"] == "ENABLED"
    assert kubeflow.sure("schedule", "--cron", "30 3 * * 7", "--param", "nodes=2").out.startswith("Updated")
    [only] = held
    assert only["trigger"]["cron_schedule"]["cron"] == "0 30 3 * * 0"
    assert (only["mode"], only["max_concurrency"], only["no_catchup"]) == ("ENABLE", "1", True)
    assert only["runtime_config"]["parameters"]["nodes"] == 2


@pytest.mark.parametrize(
    "words",
    [
        *(("--cron", text) for text in ("0 0 2 * * 1", "weekly", "61 * * * *", "0 0 30 2 *", "0 0 L * *", "")),
        *(("--cron", "0 2 * * 1", "--param", text) for text in ("gpus=many", "gpus=true", "gpu=1")),
        *(("--cron", "0 2 * * 1", "--step", text) for text in ("train.gpu=1", "tran.cpu=1", "train.memory=8")),
        *(("--cron", "0 2 * * 1", "--step", text) for text in ("train.hours=0", "train.hours=169", "train")),
        ("--cron", "0 2 * * 1", "--queue", "Not A Name"),
        ("pause",),
        *(("--cron", "0 2 * * 1", "--set", text) for text in ("train.epoch=1", "train.epochs=many")),
    ],
)
def test_bad_input_reaches_no_server(kubeflow, words):
    assert kubeflow.sure("schedule", *words).code == 2
    assert not any(kubeflow.held.values())


def test_a_server_that_refuses_or_is_not_there_is_named(kubeflow):
    kubeflow.refusal = 401
    assert "Check --token" in kubeflow.sure("submit").err
    with LoopbackServer(lambda *_: (200, {}, b"<html>Log in</html>")) as proxy:
        assert "did not answer as Kubeflow" in sure("submit", "--endpoint", proxy.url, "--image", IMAGE).err
    absent = sure("submit", "--endpoint", f"http://127.0.0.1:{free_port()}", "--image", IMAGE)
    assert absent.code == 1 and "Cannot reach Kubeflow Pipelines" in absent.err


def last_upload(kubeflow):
    spec, platform = yaml.load_all(kubeflow.held["pipeline_versions"][-1]["file"], yaml.CSafeLoader)
    return spec, platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]


def test_only_a_server_that_knows_the_retry_policy_is_sent_one(kubeflow):
    for kubeflow.version, policy in (("2.17.0", None), ("2.18.1", "POLICY_ALWAYS")):
        assert kubeflow.sure("submit").code == 0
        assert last_upload(kubeflow)[0]["root"]["dag"]["tasks"]["train"]["retryPolicy"].get("policy") == policy


@pytest.mark.slow
def test_the_oldest_supported_server_can_parse_what_it_is_sent(kubeflow):
    oldest_messages = tool_folder("kfp-oldest")
    every_option = ("--queue", "gpus", "--step=all.hours=2", "--step=curate.cpu=8", "--step=curate.disk=1Ti")
    for options in ((), every_option):
        assert kubeflow.sure("submit", *options).code == 0
        assert misfit_in(kubeflow.held["pipeline_versions"][-1]["file"], oldest_messages) is None
    for package in (PACKAGE, toy.ROOT / "pipelines/release_gate.yaml"):
        assert misfit_in(package.read_text(), oldest_messages) is None

    kubeflow.version = "2.18.1"
    assert kubeflow.sure("submit").code == 0
    assert '"policy"' in misfit_in(kubeflow.held["pipeline_versions"][-1]["file"], oldest_messages)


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


def test_a_steps_requests_deadline_and_queue_can_be_set(kubeflow):
    options = ("all.hours=2", "train.hours=12.5", "curate.cpu=8", "curate.memory=32Gi", "curate.disk=1Ti")
    assert kubeflow.sure("submit", "--queue", "gpus", *(f"--step={each}" for each in options)).code == 0
    spec, pods = last_upload(kubeflow)
    assert {pod["activeDeadlineSeconds"] for name, pod in pods.items() if name != "exec-train"} == {"7200"}
    assert pods["exec-train"]["activeDeadlineSeconds"] == "45000"
    resources = spec["deploymentSpec"]["executors"]["exec-curate"]["container"]["resources"]
    assert sorted(resources.values()) == ["32Gi", "32Gi", "8", "8"]
    assert {each["sizeLimit"] for each in pods["exec-curate"]["emptyDirMounts"]} == {"1Ti"}
    queued = {name[5:]: pod["podMetadata"]["labels"] for name, pod in pods.items() if "podMetadata" in pod}
    assert queued == dict.fromkeys(("annotate", "train", "generate", "judge"), {"kueue.x-k8s.io/queue-name": "gpus"})  # noqa: RUF024


def test_a_schedule_is_listed_paused_resumed_and_deleted(kubeflow):
    def after(*words):
        return json.loads(sure("schedule", *words, "--endpoint", kubeflow.url, "--json").out)

    assert kubeflow.sure("schedule", "--cron", "0 2 * * 1").code == 0
    kubeflow.held["recurringRuns"].append({"display_name": "theirs", "recurring_run_id": "x", "status": "ENABLED"})
    assert after("list") == [{"name": "sure-retrain", "state": "enabled", "cron": "0 2 * * 1", "image": IMAGE}]
    assert [after(action)[0]["state"] for action in ("pause", "resume")] == ["paused", "enabled"]
    assert sure("schedule", "delete", "--name", "theirs", "--endpoint", kubeflow.url).code == 2
    assert after("delete") == [] and len(kubeflow.held["recurringRuns"]) == 1


def test_a_wait_outlives_its_token(kubeflow, tmp_path, monkeypatch):
    (token := tmp_path / "token").write_text("first\n")
    monkeypatch.setattr(runs.time, "sleep", lambda _: token.write_text("second\n"))
    assert kubeflow.sure("submit", "--wait", "--token-file", token).code == 0
    assert kubeflow.authorization == "Bearer second"


def field(low, high):
    number = st.integers(low, high)
    span = st.lists(number, min_size=2, max_size=2, unique=True).map(lambda ends: f"{min(ends)}-{max(ends)}")
    return st.one_of(st.just("*"), number.map(str), span, st.integers(2, 5).map("*/{}".format))


@given(st.tuples(field(0, 59), field(0, 23), field(1, 28), field(1, 12), field(0, 7)).map(" ".join))
def test_the_six_field_form_fires_at_the_same_times(expression):
    start = datetime(2026, 1, 1, tzinfo=UTC)
    ours, theirs = croniter(cron.for_kubeflow(expression), start, second_at_beginning=True), croniter(expression, start)
    assert [ours.get_next() for _ in range(5)] == [theirs.get_next() for _ in range(5)]
