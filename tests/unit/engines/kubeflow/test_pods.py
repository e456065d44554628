"""What a step does with its pod's mounts, and where it asks to run."""

import json
import os
from pathlib import Path
from unittest import mock

import pytest

from sure_pipeline.engines.kubeflow import placement, steps
from tests.support.driving import read_json

POOL = ("64Gi", {"pool": "gpu"}, [{"key": "gpu", "operator": "Exists"}])
STAGES = ("annotate", "train", "generate", "judge")


@pytest.fixture
def pod(workspace):
    for name in ("sure-config", "sure-settings", "sure-secrets"):
        (workspace / "mounts" / name).mkdir(parents=True)
    for name in ("params.yaml", "policy.yaml"):
        Path(name).rename(Path("mounts/sure-config", name))
    with mock.patch.dict(os.environ, SURE_MOUNTS="mounts"), mock.patch("signal.signal"):
        yield


def placed(*overrides, gpus=-1, nodes=-1):
    options = {"overrides": [*overrides, *steps.machine_overrides(gpus, nodes)]}
    steps.pin("resolve", options, "out", {stage: stage for stage in STAGES})
    return {stage: steps.place(stage, Path(stage).read_text(), gpus, *POOL) for stage in STAGES}


def counts(*overrides, **parameters):
    return [int(place.gpus) for place in placed(*overrides, **parameters).values()]


def test_only_steps_that_run_a_model_go_to_the_gpu_pool(pod, tiny_model):
    Path("mounts/sure-secrets/TEACHER_KEY").write_text("secret\n")
    served = "annotate.teacher={endpoint: 'http://127.0.0.1', model: m, api_key_env: TEACHER_KEY}"
    assert counts() == [1, 1, 1, 0]
    assert counts(f"judge={{kind: qwen3guard, model: '{tiny_model}'}}", served, gpus=8) == [0, 8, 1, 1]
    assert os.environ["TEACHER_KEY"] == "secret"
    assert counts(gpus=0) == [0, 0, 0, 0]
    places = placed(served, gpus=8, nodes=2)
    assert places["train"] == places["annotate"] == placement.ANYWHERE
    assert places["generate"] == ("1", *POOL)
    assert read_json("train")["train"]["gpus"] == 8


def test_a_release_needs_a_remote_and_finds_its_calibration_in_the_config_map(pod, capsys):
    Path("mounts/sure-config/labels.json").write_text(json.dumps({"judge": "abc", "refusal": {}}))
    with pytest.raises(SystemExit, match="2"):
        placed("gate.level=release")
    assert "registry.data_remote" in capsys.readouterr().err
    assert Path(".sure/calibrations/abc/labels.json").is_file()
