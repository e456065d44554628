"""Submitting a run: what is sent, and the exit code after waiting for it."""

import hashlib
import os

import pytest
import yaml

from sure_pipeline.kubeflow.client import runs
from tests.integration.cluster_commands.commands import IMAGE, submit
from tests.support import toy
from tests.support.driving import command

PACKAGE = toy.ROOT / "pipelines/retrain.yaml"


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
