"""Submitting a run: what is checked, and what is sent."""

import hashlib
import os
import re

import pytest
import yaml

from sure_pipeline.kubeflow.pod import texts
from tests.integration.cluster_commands.commands import IMAGE, parse_last_upload, set_schedule, submit
from tests.support import toy
from tests.support.driving import command, sure
from tests.support.local_cluster import expand

PACKAGE = toy.ROOT / "pipelines/retrain.yaml"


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
    parameters = ["--param=gpus=8", '--param=node_selector={"pool": "a"}', "--param=memory=9G"]

    assert submit(kubeflow, *parameters, "--set", "data.sources.0.revision=a1").code == 0

    [run] = kubeflow.objects["runs"]
    assert run["runtime_config"]["parameters"] == {
        "gpus": 8,
        "node_selector": {"pool": "a"},
        "memory": "9G",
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
    ("refused", "accepted", "message"),
    [
        ("memory=64GB", "memory=64Gi", "Write it as in 64Gi"),
        ("gpus=-2", "gpus=0", "gpus"),
        ("nodes=0", "nodes=1", "nodes takes 1 or more"),
        ("cache_days=-1", "cache_days=0", "cache_days takes 0 or more"),
        ("accelerator=gpu", "accelerator=amd.com/gpu", "accelerator"),
        ("cpu_image=a b", "cpu_image=a:b", "cpu_image"),
        ('node_selector={"pool": true}', 'node_selector={"pool": "true"}', "node_selector"),
        ('tolerations=[{"effect": "noschedule"}]', 'tolerations=[{"effect": "NoSchedule"}]', "effect"),
        ('tolerations=[{"name": "gpu"}]', 'tolerations=[{"key": "gpu", "tolerationSeconds": 5}]', "name"),
    ],
)
def test_a_parameter_that_would_fail_the_run_is_refused_before_it_starts(kubeflow, refused, accepted, message):
    result = submit(kubeflow, "--param", refused)

    assert result.code == 2
    assert message in result.err
    assert kubeflow.objects["runs"] == []
    assert submit(kubeflow, "--param", accepted).code == 0


def test_no_text_is_sent_in_a_form_that_kubernetes_would_change(kubeflow):
    override = "generate.system_prompt=Price $$5 at $(KFP_POD_NAME)"

    assert submit(kubeflow, "--set", override, "--param", "data=/workspace/$$.csv").code == 0

    sent = kubeflow.objects["runs"][0]["runtime_config"]["parameters"]
    assert expand(sent["overrides"]) == sent["overrides"]
    assert texts.decode("overrides", sent["overrides"][0]) == override
    assert texts.decode("data", expand(sent["data"])) == "/workspace/$$.csv"


def test_a_text_that_no_command_could_hold_is_refused(kubeflow):
    result = submit(kubeflow, "--set", f"generate.system_prompt={'a' * 100_000}")

    assert result.code == 2
    assert "Put the long text in params.yaml" in result.err
    assert submit(kubeflow, "--set", f"generate.system_prompt={'a' * 99_000}").code == 0


def test_the_first_step_gets_the_small_image_too(kubeflow):
    assert submit(kubeflow, "--param", "cpu_image=small").code == 0

    spec, _ = parse_last_upload(kubeflow)
    assert spec["deploymentSpec"]["executors"]["exec-resolve"]["container"]["image"] == "small"


def test_a_workspace_submits_and_schedules_the_pipeline_that_it_was_set_up_for(kubeflow):
    assert set_schedule(kubeflow, "--cron", "0 2 * * 1").code == 0
    assert sure("init", "--kubeflow", "--pipeline", "vision").code == 0

    assert submit(kubeflow).code == 0
    assert set_schedule(kubeflow, "--cron", "0 2 * * 1").code == 0

    assert [each["display_name"] for each in kubeflow.objects["recurringRuns"]] == ["sure-retrain", "vision-retrain"]
    assert [each["name"] for each in kubeflow.objects["pipelines"]] == ["sure-retrain", "vision-retrain"]
    _, pods = parse_last_upload(kubeflow)
    assert {pod["podMetadata"]["labels"]["sure-pipeline/name"] for pod in pods.values()} == {"vision"}
    names = set(re.findall(r"'((?:sure|vision)-[\w-]+)'", str(pods)))
    assert names == {"vision-workspace", "vision-config", "vision-settings", "vision-secrets", "vision-signing-key"}
