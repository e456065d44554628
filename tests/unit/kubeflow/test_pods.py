"""What a step does with its pod's mounts, and where it asks to run."""

import json
import os
from pathlib import Path
from unittest import mock

import pytest

from sure_pipeline.core import machine
from sure_pipeline.kubeflow.pod import mounts, placement
from sure_pipeline.models import loader
from tests.support.driving import read_json
from tests.unit.kubeflow.stepping import POOL, run_annotate, run_curate, run_resolve

NO_GPUS = {"annotate": 0, "train": 0, "generate": 0, "judge": 0}
ANYWHERE = placement.Placement("small", gpus="0", cpus="2", memory="16Gi", node_selector={}, tolerations=[])


@pytest.fixture
def served_teacher(pod, chat_server):
    """The override for a teacher behind a server, whose key is in the Secret."""
    Path("mounts/sure-secrets/TEACHER_KEY").write_text("secret\n")
    return f"annotate.teacher={{endpoint: '{chat_server.url}', model: m, api_key_env: TEACHER_KEY}}"


@pytest.fixture
def local_judge(tiny_model):
    """The override for a judge that runs in its step."""
    return f"judge={{kind: qwen3guard, model: '{tiny_model}'}}"


def count_gpus(*overrides, **parameters):
    return {stage: int(place.gpus) for stage, place in run_resolve(*overrides, **parameters).items()}


def test_by_default_each_step_that_runs_a_model_gets_one_gpu(pod):
    assert count_gpus() == {"annotate": 1, "train": 1, "generate": 1, "judge": 0}


def test_the_gpus_parameter_is_for_training_and_generating_and_a_teacher_or_judge_gets_one(served_teacher, local_judge):
    assert count_gpus(local_judge, served_teacher, gpus=8) == {"annotate": 1, "train": 8, "generate": 8, "judge": 1}


def test_no_step_gets_a_gpu_if_the_gpus_parameter_is_0(pod):
    assert count_gpus(gpus=0) == NO_GPUS


def test_no_step_gets_a_gpu_if_train_gpus_is_0(pod, local_judge):
    assert count_gpus("train.gpus=0", "generate.workers=2", local_judge) == NO_GPUS


def test_a_step_whose_model_runs_elsewhere_stays_off_the_gpu_pool(served_teacher):
    placements = run_resolve(served_teacher, gpus=8, nodes=2)

    assert placements["annotate"] == ANYWHERE
    assert placements["train"] == ANYWHERE
    assert read_json("run/plans/train.json")["train"]["gpus"] == 8, "The TrainJob's nodes get the GPUs."
    assert placements["generate"] == placement.Placement("large", gpus="8", cpus="24", **POOL)


def test_a_key_in_the_secret_reaches_its_server(served_teacher, chat_server):
    run_resolve(served_teacher)

    assert chat_server.authorization == "Bearer secret"


def test_a_release_on_a_cluster_needs_a_data_remote(pod, capsys):
    with pytest.raises(SystemExit, match="2"):
        run_resolve("gate.level=release")

    assert "registry.data_remote" in capsys.readouterr().err


def test_a_calibration_in_the_config_map_goes_to_its_judges_folder(pod):
    Path("mounts/sure-config/labels.json").write_text(json.dumps({"judge": "abc", "refusal": {}}))

    mounts.set_up_workspace()

    assert Path(".sure/calibrations/abc/labels.json").is_file()


def test_the_settings_of_a_small_cluster_ask_for_no_gpu_and_little_else(pod):
    for name, value in {"SURE_GPUS": "0", "SURE_MEMORY": "8Gi", "SURE_CPUS_PER_GPU": "2"}.items():
        Path("mounts/sure-settings", name).write_text(value)

    for place in run_resolve(memory="").values():
        assert (place.gpus, place.cpus, place.memory, place.node_selector) == ("0", "2", "8Gi", {})
    assert count_gpus("train.gpus=2")["train"] == 2


def test_without_a_small_image_every_step_has_the_large_one(pod):
    assert {place.image for place in run_resolve(cpu_image="").values()} == {"large"}


def test_a_tolerations_seconds_are_whole_again_after_kubeflow_has_made_them_a_float(pod):
    [toleration] = run_resolve(tolerations=[{"key": "a", "tolerationSeconds": 5.0}])["train"].tolerations

    assert json.dumps(toleration) == '{"key": "a", "tolerationSeconds": 5}'


def test_an_amount_of_memory_that_kubernetes_would_refuse_stops_the_first_step(pod, capsys):
    with pytest.raises(SystemExit, match="2"):
        run_resolve(memory="64GB")

    assert "Write it as in 64Gi" in capsys.readouterr().err
    assert run_resolve(memory="64G")["train"].memory == "64G"


@pytest.mark.parametrize("fault", [{"memory": "64GB"}, {"overrides": ["train.epoch=1"]}])
def test_a_fault_that_is_found_before_the_first_stage_starts_raises_its_alert(pod, fault):
    with pytest.raises(SystemExit, match="2"):
        run_resolve(*fault.get("overrides", ()), memory=fault.get("memory", ""))

    assert 'sure_stage_exit_code{pipeline="sure",stage="resolve"} 2' in Path(".sure/metrics/resolve.prom").read_text()


def test_the_model_and_the_data_are_parameters(pod, tiny_model):
    Path("train.jsonl").rename("other rows.jsonl")
    Path("other-model").symlink_to(tiny_model)

    run_resolve(model="other-model", data="other rows.jsonl")

    assert read_json("run/plans/register.json")["provenance"]["params"]["model"]["name"] == "other-model"
    assert [source["path"] for source in read_json("run/plans/curate.json")["data"]["sources"]] == ["other rows.jsonl"]


def test_a_signing_key_that_every_step_could_read_is_refused(pod, capsys):
    with pytest.raises(SystemExit, match="2"):
        run_resolve("registry.signing_key=/etc/sure/sure-secrets/signing.pem")

    assert "Every step could read the signing key" in capsys.readouterr().err
    assert run_resolve("registry.signing_key=/etc/sure/sure-signing-key/signing.pem")


@pytest.mark.skipif(machine.usable_gpus(), reason="this machine has a GPU")
def test_a_step_that_was_given_a_gpu_never_works_on_the_cpu(pod, capsys):
    def annotate_with(gpus):
        loader.device.cache_clear()
        run_resolve(gpus=gpus, cache_days=0)
        run_curate()
        with mock.patch.object(machine, "listed_gpus", lambda: 8), mock.patch.dict(os.environ):
            run_annotate()

    with pytest.raises(SystemExit, match="2"):
        annotate_with(gpus=1)

    assert "driver for CUDA" in capsys.readouterr().err
    annotate_with(gpus=0)
    assert Path("run/dataset/manifest.json").is_file()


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
    run_resolve()
    run_curate()
    plan = Path("run/plans/curate.json")
    plan.write_text(json.dumps(read_json(plan) | {"code": "another"}))

    with pytest.raises(SystemExit, match="2"):
        run_curate()

    assert "another release" in capsys.readouterr().err
