"""What a step does with its pod's mounts, and where it asks to run."""

import concurrent.futures
import json
import os
import signal
import threading
import time
from pathlib import Path
from unittest import mock

import filelock
import pytest

from sure_pipeline.core import machine
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.workspace import RUN_LOCK
from sure_pipeline.kubeflow.pod import heartbeat, mounts, placement, steps
from sure_pipeline.models import loader
from tests.support import services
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
    found = {
        stage: steps.place_step(stage, Path(stage).read_text(), gpus, ("large", "small"), *POOL) for stage in STAGES
    }
    for each in found.values():
        assert each[-1] == ("small" if each[:-1] == placement.ANYWHERE else "large")
    return {stage: placement.Placement(*each[:-1]) for stage, each in found.items()}


def counts(*overrides, **parameters):
    return [int(place.gpus) for place in placed(*overrides, **parameters).values()]


def test_only_steps_that_run_a_model_go_to_the_gpu_pool(pod, tiny_model, chat_server):
    Path("mounts/sure-secrets/TEACHER_KEY").write_text("secret\n")
    served = f"annotate.teacher={{endpoint: '{chat_server.url}', model: m, api_key_env: TEACHER_KEY}}"
    assert counts() == [1, 1, 1, 0]
    assert counts(f"judge={{kind: qwen3guard, model: '{tiny_model}'}}", served, gpus=8) == [1, 8, 8, 1]
    assert chat_server.authorization == "Bearer secret"
    assert counts(gpus=0) == [0, 0, 0, 0]
    assert counts("train.gpus=0", "generate.workers=2", f"judge={{kind: qwen3guard, model: '{tiny_model}'}}") == [
        0,
        0,
        0,
        0,
    ]
    places = placed(served, gpus=8, nodes=2)
    assert places["train"] == places["annotate"] == placement.ANYWHERE
    assert places["generate"] == ("8", *POOL, "24")
    assert read_json("train")["train"]["gpus"] == 8


def test_a_release_needs_a_remote_and_finds_its_calibration_in_the_config_map(pod, capsys):
    Path("mounts/sure-config/labels.json").write_text(json.dumps({"judge": "abc", "refusal": {}}))
    with pytest.raises(SystemExit, match="2"):
        placed("gate.level=release")
    assert "registry.data_remote" in capsys.readouterr().err
    assert Path(".sure/calibrations/abc/labels.json").is_file()


def test_a_step_waits_for_that_of_another_run(pod, monkeypatch, capsys):
    monkeypatch.setattr(mounts, "SECONDS_BETWEEN_TRIES", 0.05)
    RUN_LOCK.parent.mkdir()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        with filelock.FileLock(RUN_LOCK):
            waiting = pool.submit(placed)
            services.eventually(lambda: "Waiting for it" in capsys.readouterr().err)
            assert not Path("params.yaml").exists()
        assert waiting.result(services.SECONDS)["train"].gpus == "1"


def test_kubeflows_cache_is_given_up_before_its_artifacts_expire(pod, monkeypatch):
    def plan_on(day, days=28):
        with monkeypatch.context() as patch:
            patch.setattr(steps.time, "time", lambda: day * 24 * 3600)
            period = steps.cache_period(days)
        steps.pin("resolve", {"overrides": [], "cache_period": period}, "out", {"curate": "curate"})
        return Path("curate").read_text()

    assert plan_on(0) == plan_on(27) != plan_on(28)
    assert plan_on(0, days=0) != plan_on(0, days=0)


@pytest.mark.skipif(machine.usable_gpus(), reason="this machine has a GPU")
def test_a_step_that_was_given_a_gpu_never_works_on_the_cpu(pod, tiny_pin):
    def load(gpus):
        loader.device.cache_clear()
        steps.expect_gpus(gpus)
        return loader.load_base(tiny_pin).device.type

    assert load("0") == "cpu"
    with mock.patch.object(machine, "listed_gpus", lambda: 8), pytest.raises(InputError, match="driver for CUDA"):
        load("1")


def test_the_nodes_stop_once_their_step_is_gone(monkeypatch, tmp_path):
    signals, stopped = [], threading.Event()
    monkeypatch.setattr(heartbeat, "SECONDS_BETWEEN_BEATS", 0.01)
    monkeypatch.setattr(heartbeat, "SECONDS_UNTIL_DEAD", 1.5)
    monkeypatch.setattr(heartbeat.os, "kill", lambda _, number: (signals.append(number), stopped.set()))
    with heartbeat.listening(tmp_path):
        with heartbeat.beating(tmp_path):
            time.sleep(2)
        assert not signals
        assert stopped.wait(services.SECONDS)
    assert signals == [signal.SIGTERM]


def test_built_in_data_is_copied_to_the_volume_but_never_over_a_users_edit(pod):
    with Path("mounts/sure-config/params.yaml").open("a") as file:
        file.write("\n# data/other-languages")
    edited, lost = Path("data/other-languages/harmful.jsonl"), Path("data/other-languages/benign.jsonl")
    mounts.set_up_workspace()
    edited.write_text("Ours.")
    lost.unlink()
    mounts.set_up_workspace()
    assert edited.read_text() == "Ours." and lost.is_file() and not Path("data/starter").exists()


def test_a_step_refuses_a_plan_that_another_release_made(pod, capsys):
    steps.pin("resolve", {"overrides": []}, "out", {"curate": "plan"})
    steps.run_step("curate", Path("plan").read_text(), "curated")
    with pytest.raises(SystemExit, match="2"):
        steps.run_step("curate", json.dumps(read_json("plan") | {"code": "another"}), "refused")
    assert "another release" in capsys.readouterr().err
