"""What a step does with its pod's mounts, and where it asks to run."""

import concurrent.futures
import json
import os
from pathlib import Path
from unittest import mock

import filelock
import pytest

from sure_pipeline.core import machine
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.workspace import RUN_LOCK
from sure_pipeline.kubeflow.pod import mounts, placement, steps
from sure_pipeline.models import loader
from tests.support import services
from tests.support.driving import read_json

POOL = placement.Pool(memory="64Gi", node_selector={"pool": "gpu"}, tolerations=[{"key": "gpu", "operator": "Exists"}])
MODEL_STAGES = ("annotate", "train", "generate", "judge")
NO_GPUS = {"annotate": 0, "train": 0, "generate": 0, "judge": 0}


@pytest.fixture
def pod(workspace):
    """The workspace as a pod first sees it, with the settings in the ConfigMap and not yet on the volume."""
    for name in ("sure-config", "sure-settings", "sure-secrets"):
        (workspace / "mounts" / name).mkdir(parents=True)
    for name in ("params.yaml", "policy.yaml"):
        Path(name).rename(Path("mounts/sure-config", name))
    with mock.patch.dict(os.environ, SURE_MOUNTS="mounts"), mock.patch("signal.signal"):
        yield


@pytest.fixture
def served_teacher(pod, chat_server):
    """The override for a teacher behind a server, whose key is in the Secret."""
    Path("mounts/sure-secrets/TEACHER_KEY").write_text("secret\n")
    return f"annotate.teacher={{endpoint: '{chat_server.url}', model: m, api_key_env: TEACHER_KEY}}"


@pytest.fixture
def local_judge(tiny_model):
    """The override for a judge that runs in its step."""
    return f"judge={{kind: qwen3guard, model: '{tiny_model}'}}"


def place_steps(*overrides, gpus=-1, nodes=-1):
    """Runs `resolve`, and returns each model stage's placement. Each plan is left in a file named for its stage."""
    options = {"overrides": [*overrides, *steps.hardware_overrides(gpus, nodes)]}
    steps.write_plans("resolve", options, "out", {stage: stage for stage in MODEL_STAGES})
    placements = {}
    for stage in MODEL_STAGES:
        placed = steps.place_step(
            stage, Path(stage).read_text(), gpus=gpus, image="large", cpu_image="small", pool=POOL
        )
        fields = placed._asdict()
        image = fields.pop("image")
        placements[stage] = placement.Placement(**fields)
        if placements[stage] == placement.ANYWHERE:
            assert image == "small"
        else:
            assert image == "large"
    return placements


def count_gpus(*overrides, **parameters):
    return {stage: int(place.gpus) for stage, place in place_steps(*overrides, **parameters).items()}


def test_by_default_each_step_that_runs_a_model_gets_one_gpu(pod):
    assert count_gpus() == {"annotate": 1, "train": 1, "generate": 1, "judge": 0}


def test_the_gpus_parameter_is_for_training_and_generating_and_a_teacher_or_judge_gets_one(served_teacher, local_judge):
    assert count_gpus(local_judge, served_teacher, gpus=8) == {"annotate": 1, "train": 8, "generate": 8, "judge": 1}


def test_no_step_gets_a_gpu_if_the_gpus_parameter_is_0(pod):
    assert count_gpus(gpus=0) == NO_GPUS


def test_no_step_gets_a_gpu_if_train_gpus_is_0(pod, local_judge):
    assert count_gpus("train.gpus=0", "generate.workers=2", local_judge) == NO_GPUS


def test_a_step_whose_model_runs_elsewhere_stays_off_the_gpu_pool(served_teacher):
    placements = place_steps(served_teacher, gpus=8, nodes=2)

    assert placements["annotate"] == placement.ANYWHERE
    assert placements["train"] == placement.ANYWHERE
    assert read_json("train")["train"]["gpus"] == 8, "The TrainJob's nodes get the GPUs."
    assert placements["generate"] == placement.Placement(gpus="8", cpu="24", **POOL._asdict())


def test_a_key_in_the_secret_reaches_its_server(served_teacher, chat_server):
    place_steps(served_teacher)

    assert chat_server.authorization == "Bearer secret"


def test_a_release_on_a_cluster_needs_a_data_remote(pod, capsys):
    with pytest.raises(SystemExit, match="2"):
        place_steps("gate.level=release")

    assert "registry.data_remote" in capsys.readouterr().err


def test_a_calibration_in_the_config_map_goes_to_its_judges_folder(pod):
    Path("mounts/sure-config/labels.json").write_text(json.dumps({"judge": "abc", "refusal": {}}))

    mounts.set_up_workspace()

    assert Path(".sure/calibrations/abc/labels.json").is_file()


def test_a_step_waits_for_that_of_another_run(pod, monkeypatch, capsys):
    monkeypatch.setattr(mounts, "SECONDS_BETWEEN_LOCK_TRIES", 0.05)
    RUN_LOCK.parent.mkdir()

    with concurrent.futures.ThreadPoolExecutor() as executor:
        with filelock.FileLock(RUN_LOCK):
            waiting = executor.submit(place_steps)
            services.eventually(lambda: "Waiting for it" in capsys.readouterr().err)
            assert not Path("params.yaml").exists()
        assert waiting.result(services.SECONDS)["train"].gpus == "1"


def curate_plan_on(day, cache_days):
    with mock.patch.object(steps.time, "time", return_value=day * 24 * 3600):
        period = steps.cache_period(cache_days)
    steps.write_plans("resolve", {"overrides": [], "cache_period": period}, "out", {"curate": "curate"})
    return Path("curate").read_text()


def test_kubeflows_cache_is_given_up_before_its_artifacts_expire(pod):
    first_plan = curate_plan_on(day=0, cache_days=28)

    assert curate_plan_on(day=27, cache_days=28) == first_plan
    assert curate_plan_on(day=28, cache_days=28) != first_plan


def test_with_0_cache_days_no_two_runs_share_a_plan(pod):
    assert curate_plan_on(day=0, cache_days=0) != curate_plan_on(day=0, cache_days=0)


@pytest.mark.skipif(machine.usable_gpus(), reason="this machine has a GPU")
def test_a_step_that_was_given_a_gpu_never_works_on_the_cpu(pod, tiny_pin):
    def load_model(gpus):
        loader.device.cache_clear()
        steps.expect_gpus(gpus)
        return loader.load_base(tiny_pin)

    assert load_model(gpus="0").device.type == "cpu"
    with mock.patch.object(machine, "listed_gpus", lambda: 8), pytest.raises(InputError, match="driver for CUDA"):
        load_model(gpus="1")


def mention_in_params(text):
    with Path("mounts/sure-config/params.yaml").open("a") as file:
        file.write(f"\n# {text}")


def test_only_the_built_in_data_that_the_settings_mention_is_copied_to_the_volume(pod):
    mention_in_params("data/other-languages")

    mounts.set_up_workspace()

    assert Path("data/other-languages/harmful.jsonl").is_file()
    assert not Path("data/starter").exists()


def test_built_in_data_is_restored_if_lost_but_never_copied_over_a_users_edit(pod):
    mention_in_params("data/other-languages")
    mounts.set_up_workspace()
    edited = Path("data/other-languages/harmful.jsonl")
    edited.write_text("Ours.")
    lost = Path("data/other-languages/benign.jsonl")
    lost.unlink()

    mounts.set_up_workspace()

    assert edited.read_text() == "Ours."
    assert lost.is_file()


def test_a_step_refuses_a_plan_that_another_release_made(pod, capsys):
    steps.write_plans("resolve", {"overrides": []}, "out", {"curate": "plan"})
    steps.run_step("curate", Path("plan").read_text(), "curated")
    foreign_plan = read_json("plan") | {"code": "another"}

    with pytest.raises(SystemExit, match="2"):
        steps.run_step("curate", json.dumps(foreign_plan), "refused")

    assert "another release" in capsys.readouterr().err
