"""`sure init --kubeflow` sizes and names a pipeline's objects, and `sure doctor` accepts what is on its volume."""

import json
from pathlib import Path

import pytest
import yaml

from tests.support.driving import sure
from tests.support.kfp_api import KubeflowServer


def read_kustomization():
    """Returns the steps' variables, and the value that each patch sets, by its path."""
    tree = yaml.safe_load(Path("kustomization.yaml").read_text())
    variables = dict(literal.split("=") for literal in tree["configMapGenerator"][1]["literals"])
    volume_patch = {change["path"]: change["value"] for change in yaml.safe_load(tree["patches"][0]["patch"])}
    return variables, volume_patch


def test_a_quickstart_workspace_is_sized_for_a_small_cluster():
    assert sure("init").code == 0

    assert "a small cluster with no GPU" in sure("init", "--kubeflow").out

    variables, volume = read_kustomization()
    assert (variables["SURE_GPUS"], variables["SURE_MEMORY"]) == ("0", "6Gi")
    assert (volume["/spec/resources/requests/storage"], volume["/spec/accessModes"]) == ("20Gi", ["ReadWriteOnce"])


def test_a_production_workspace_keeps_its_gpus_and_takes_a_name_and_a_size():
    assert (
        sure("init", "--profile", "production", "--kubeflow", "--pipeline", "vision", "--volume-size", "2Ti").code == 0
    )

    assert read_kustomization() == (
        {"SURE_PIPELINE": "vision"},
        {"/metadata/name": "vision-workspace", "/spec/resources/requests/storage": "2Ti"},
    )


@pytest.mark.parametrize("option", ["--pipeline=Vision", "--pipeline=a: b", "--namespace=a b", "--volume-size=50GB"])
def test_a_bad_option_is_refused_before_anything_is_written(option):
    assert sure("init", "--kubeflow", option).code == 2
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    "override",
    [
        "model.name=/workspace/there",
        "annotate.teacher.model=/workspace/there",
        "judge={kind: qwen3guard, model: /workspace/there}",
        "train.dev_suites=[{name: dev, kind: benign, path: /workspace/there}]",
    ],
)
def test_the_doctor_leaves_what_is_on_the_volume_to_the_run(workspace, monkeypatch, override):
    monkeypatch.setenv("KUBECONFIG", "no-kubeconfig")

    def list_findings(*options):
        checks = json.loads(sure("doctor", "--json", "--set", override, *options).out)["checks"]
        return {finding["check"]: finding["status"] for finding in checks}

    with KubeflowServer() as server:
        findings = list_findings("--endpoint", server.url)

    assert findings["/workspace/there"] == "not tried"
    own_checks = {"model", "teacher", "judge", "dev suites"}
    assert "failed" not in {findings.get(check) for check in own_checks}
    assert "failed" in {list_findings().get(check) for check in own_checks}
