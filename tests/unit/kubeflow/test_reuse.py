"""A step runs again only if what it reads has changed, or its output is gone. Two runs can work side by side."""

import concurrent.futures
import contextlib
import os
import re
import time
from pathlib import Path

import pytest

from sure_pipeline.core import locks, workspace
from sure_pipeline.kubeflow.pod import steps
from sure_pipeline.stages import annotate
from sure_pipeline.training import launcher
from tests.support import services
from tests.support.driving import read_json, sure
from tests.unit.kubeflow.stepping import run_annotate, run_curate, run_resolve, run_train, run_validate

QUICK = ("train={engine: torch, epochs: 0.1}",)


def list_reused(capsys):
    return re.findall(r"^(\w+) .*unchanged, so not run again", capsys.readouterr().err, re.MULTILINE)


def run_to_annotate(run, *overrides, **parameters):
    placements = run_resolve(*QUICK, *overrides, run=run, **{"gpus": 0} | parameters)
    run_curate(run)
    run_annotate(run)
    return placements


def find_kept(stage):
    [folder] = workspace.STEP_OUTPUTS.glob(f"{stage}-*")
    return folder


@pytest.mark.slow
def test_training_is_not_repeated_when_validation_runs_again_to_the_same_end(pod, capsys):
    run_to_annotate("first")
    assert run_validate("first") == {"rows_kept": 121, "rows_rejected": 0, "checks_passed": 15, "checks_failed": 0}
    trained = run_train("first")
    assert trained["steps"] > 0
    assert list_reused(capsys) == []

    run_to_annotate("second", "validate.min_rows=11")
    run_validate("second")

    assert run_train("second") == trained
    assert list_reused(capsys) == ["curate", "annotate", "train"]
    assert read_json("second/model/manifest.json") == read_json("first/model/manifest.json")


def test_a_stage_that_will_be_reused_is_given_no_room_for_a_model(pod, capsys):
    assert run_to_annotate("first")["annotate"].image == "large"

    placements = run_to_annotate("second")

    assert list_reused(capsys) == ["curate", "annotate"]
    assert (placements["annotate"].image, placements["train"].image) == ("small", "large")


def test_changed_rows_are_curated_and_annotated_again(pod, capsys):
    run_to_annotate("first")
    rows = Path("train.jsonl").read_text().splitlines()
    Path("train.jsonl").write_text("\n".join(rows[2:]))

    run_to_annotate("second")

    assert list_reused(capsys) == []


@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_text("")], ids=["lost", "changed"])
def test_an_output_that_is_damaged_is_made_again(pod, capsys, damage):
    run_to_annotate("first")
    damage(next(find_kept("curate").rglob("*.parquet")))

    run_to_annotate("second")

    assert list_reused(capsys) == ["annotate"]
    assert read_json("second/rows/manifest.json") == read_json("first/rows/manifest.json")


def test_a_pod_without_room_for_a_model_does_not_try_to_run_one(pod, capsys):
    run_to_annotate("first")
    run_resolve(*QUICK, run="second", gpus=0)
    run_curate("second")
    (find_kept("annotate") / "manifest.json").unlink()

    with pytest.raises(SystemExit, match="1"):
        run_annotate("second")

    assert "was removed after this run had chosen to reuse it" in capsys.readouterr().err


def test_with_0_cache_days_every_stage_runs(pod, capsys):
    run_to_annotate("first")

    run_to_annotate("second", cache_days=0)

    assert list_reused(capsys) == []


@pytest.mark.parametrize(("days_unused", "reused"), [(27, ["curate"]), (29, [])])
def test_an_output_is_kept_for_cache_days_after_its_last_use(pod, capsys, days_unused, reused):
    run_resolve(run="first")
    run_curate("first")
    last_use = time.time() - days_unused * 24 * 3600
    os.utime(find_kept("curate"), (last_use, last_use))

    run_resolve(run="second", cache_days=28)
    run_curate("second")

    assert list_reused(capsys) == reused


def test_a_step_does_not_wait_for_other_work_of_another_run(pod, monkeypatch):
    run_resolve(run="first", gpus=0)
    run_curate("first")

    def work_while_another_run_starts(*_, **__):
        with concurrent.futures.ThreadPoolExecutor() as executor:
            executor.submit(run_resolve, "data.holdout=0.2", run="second").result(services.SECONDS)
            executor.submit(run_curate, "second").result(services.SECONDS)

    monkeypatch.setattr(steps.runner.signals, "interrupt_once", lambda: None)  # Only the main thread may.
    monkeypatch.setattr(annotate, "run", work_while_another_run_starts)
    monkeypatch.setattr(
        steps.progress, "stage", lambda _: contextlib.nullcontext()
    )  # One process has one stage's line.
    run_annotate("first")

    assert Path("second/rows/manifest.json").is_file()


def test_a_step_waits_for_the_very_same_work_and_then_reuses_it(pod, monkeypatch, capsys):
    run_resolve()
    run_curate()
    monkeypatch.setattr(steps.runner.signals, "interrupt_once", lambda: None)

    with concurrent.futures.ThreadPoolExecutor() as executor:
        with locks.exclusive(find_kept("curate").name, "testing"):
            waiting = executor.submit(run_curate)
            services.eventually(lambda: "the very same work in curate" in capsys.readouterr().err)
            assert not waiting.done()
        waiting.result(services.SECONDS)

    assert list_reused(capsys) == ["curate"]


def test_nothing_is_pruned_while_a_step_works(pod):
    run_resolve()
    run_curate()

    with steps.running("train", folders={}):
        assert sure("prune").code == 2
        assert find_kept("curate").is_dir()

    assert sure("prune").code == 0
    assert not workspace.STEP_OUTPUTS.exists()


def test_two_trainings_each_keep_their_own_rows_and_a_killed_ones_are_removed(pod):
    run_to_annotate("run")
    dataset = Path("run/dataset/dataset")
    leftover = workspace.TABLES / "killed"
    leftover.mkdir(parents=True)

    with launcher._unpack_dataset(dataset) as first:
        with launcher._unpack_dataset(dataset) as second:
            assert (second / "train.arrow").is_file()
        assert (first / "train.arrow").is_file()

    assert list(workspace.TABLES.iterdir()) == []
