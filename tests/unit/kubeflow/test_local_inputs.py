"""What the settings name on this machine either reaches a pod, or is refused before anything is submitted."""

from pathlib import Path

import pytest

from sure_pipeline.config import params
from sure_pipeline.core.errors import InputError
from sure_pipeline.kubeflow.client import local_inputs
from tests.support.driving import sure


@pytest.fixture(autouse=True)
def _quickstart():
    assert sure("init").code == 0


def submit(*overrides):
    """The order is checked before any server is asked, and this one names no valid step."""
    words = (word for each in overrides for word in ("--set", each))
    return sure("submit", "--endpoint", "http://127.0.0.1:1", "--image", "a@sha256:1", "--step", "x", *words).err


@pytest.mark.parametrize(
    ("refused", "accepted"),
    [
        ("suites.0.path=ours.jsonl", "suites.0.path=/workspace/ours.jsonl"),
        ("data.sources.0={name: a, path: rows}", "data.sources.0={name: a, path: rows, dvc: 'git@example.com:a.git'}"),
        ("registry.signing_key=signing.pem", "registry.signing_key=/etc/sure/sure-secrets/signing.pem"),
        ("model.name=data", "model.name=some/model"),
    ],
)
def test_a_file_that_would_not_reach_the_cluster_is_refused(refused, accepted):
    assert "would not reach the cluster" in submit(refused)
    assert "write STEP.KEY=VALUE" in submit(accepted)


def test_the_config_map_carries_its_files_and_the_image_only_unedited_data():
    Path("kustomization.yaml").write_text(
        "configMapGenerator: [{name: sure-config, files: [policy.yaml, a/ours.jsonl]}]"
    )
    assert "would not reach" not in submit("suites.0.path=ours.jsonl")
    Path("data/starter/train.jsonl").write_text("{}")
    assert "data.sources.0.path: data/starter/train.jsonl" in submit()


def test_a_container_gets_what_is_named_in_full_and_nothing_by_a_way_out(tmp_path):
    config = params.load_config([f"suites.0.path={tmp_path}/data/starter/harmful.jsonl"])
    assert list(local_inputs.outside_workspace(config)) == [tmp_path / "data/starter"]
    with pytest.raises(InputError, match="leads out of the workspace"):
        list(local_inputs.outside_workspace(params.load_config(["suites.0.path=../ours.jsonl"])))
