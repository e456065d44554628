"""What the settings name on this machine either reaches a pod, or is refused before anything is submitted."""

from pathlib import Path

import pytest

from sure_pipeline.config import params
from sure_pipeline.core.errors import InputError
from sure_pipeline.kubeflow.client import local_inputs
from tests.support.driving import sure
from tests.support.needs import free_port

REFUSED = "would not reach the cluster"
ACCEPTED = "Cannot reach Kubeflow Pipelines"


@pytest.fixture(autouse=True)
def _quickstart():
    assert sure("init").code == 0


def submit_error(*overrides):
    options = [f"--set={override}" for override in overrides]
    return sure("submit", "--endpoint", f"http://127.0.0.1:{free_port()}", "--image", "a@sha256:1", *options).err


@pytest.mark.parametrize(
    ("refused", "accepted"),
    [
        ("suites.0.path=ours.jsonl", "suites.0.path=/workspace/ours.jsonl"),
        ("data.sources.0={name: a, path: rows}", "data.sources.0={name: a, path: rows, dvc: 'git@example.com:a.git'}"),
        ("registry.public_key=public.pem", "registry.public_key=/etc/sure/sure-secrets/public.pem"),
        ("model.name=data", "model.name=some/model"),
    ],
)
def test_a_file_that_would_not_reach_the_cluster_is_refused(refused, accepted):
    assert REFUSED in submit_error(refused)
    assert ACCEPTED in submit_error(accepted)


@pytest.mark.parametrize("path", ["signing.pem", "/workspace/signing.pem", "/etc/sure/sure-secrets/signing.pem"])
def test_a_signing_key_is_refused_unless_it_is_in_the_secret_that_only_register_gets(path):
    assert "Every step could read the signing key" in submit_error(f"registry.signing_key={path}")
    assert ACCEPTED in submit_error("registry.signing_key=/etc/sure/sure-signing-key/signing.pem")


def test_a_file_in_the_config_map_is_accepted():
    kustomization = "configMapGenerator: [{name: sure-config, files: [policy.yaml, a/ours.jsonl]}]"
    Path("kustomization.yaml").write_text(kustomization)

    error = submit_error("suites.0.path=ours.jsonl")

    assert REFUSED not in error
    assert ACCEPTED in error


def test_built_in_data_is_refused_once_it_has_been_edited():
    assert ACCEPTED in submit_error()

    Path("data/starter/train.jsonl").write_text("{}")

    assert "data.sources.0.path: data/starter/train.jsonl" in submit_error()


def test_a_container_gets_the_folder_of_a_file_that_is_named_in_full(tmp_path):
    config = params.load_config([f"suites.0.path={tmp_path}/data/starter/harmful.jsonl"])

    assert local_inputs.list_paths_outside_workspace(config) == [tmp_path / "data/starter"]


def test_a_relative_path_out_of_the_workspace_is_refused_for_a_container():
    config = params.load_config(["suites.0.path=../ours.jsonl"])

    with pytest.raises(InputError, match=r"suites\.0\.path leads out of the workspace"):
        local_inputs.list_paths_outside_workspace(config)
