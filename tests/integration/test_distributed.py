"""Real DeepSpeed and torchrun processes on the CPU, each against one plain process."""

import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import psutil
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from sure_pipeline.core import images
from sure_pipeline.core.errors import SureError
from tests.support import toy
from tests.support.driving import BIN
from tests.support.needs import free_port
from tests.support.services import eventually, have_ended
from tests.support.training_runs import launched, outcome_of, recipe, trained_here, weights

pytestmark = pytest.mark.slow
HANG_LIMIT_SECONDS = 300
TWO_RANKS = {"NPROC_PER_NODE": "2"}
STAGE = """
import pathlib, signal, sys
from sure_pipeline.training.launcher import fine_tune
from sure_pipeline.training.job import Recipe
signal.signal(signal.SIGTERM, signal.default_int_handler)
recipe = Recipe.model_validate_json(sys.argv[1])
print(fine_tune(recipe, pathlib.Path("dataset"), [], pathlib.Path("run/model")).model_dump_json())
"""


@pytest.fixture(autouse=True)
def _on_loopback(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")


def start(pin, env=None, **settings):
    """Starts training into `run` in a process of its own, so that a hang meets a time limit."""
    command = [sys.executable, "-c", STAGE, recipe(pin, gpus=0, **settings).model_dump_json()]
    return psutil.Popen(command, env=os.environ | (env or {}), stdout=subprocess.PIPE)


def finish(process):
    """Waits for training to succeed, and returns its outcome."""
    try:
        output = process.communicate(timeout=HANG_LIMIT_SECONDS)[0]
    finally:
        if process.poll() is None:
            process.kill()
    assert process.returncode == 0
    return json.loads(output.splitlines()[-1])


def assert_like_one_process(pin, outcome, **settings):
    """Trains in this process with these settings, and checks that `run` had the same losses and weights."""
    plain = outcome_of(trained_here(pin, "plain", **settings))
    assert outcome["losses"] == pytest.approx(plain.losses, rel=1e-4)
    # Adam turns the rounding of a gradient that is nearly zero into a step, so a few weights may stray.
    run_weights = weights("run")
    gaps = torch.cat([(run_weights[name] - weight).abs().flatten() for name, weight in weights("plain").items()])
    assert gaps.quantile(0.99) < 2e-6
    assert gaps.mean() < 1e-5


def complete_checkpoints():
    return [marker.parent for marker in Path(".sure").glob("cache/checkpoints/*/*/complete.json")]


def step_of(checkpoint):
    return int(checkpoint.name.removeprefix("checkpoint-"))


def wait_until(condition, process):
    """Waits for the condition to hold while the process runs, and returns the process's descendants."""
    deadline = time.monotonic() + HANG_LIMIT_SECONDS
    while not condition():
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return process.children(recursive=True)


def wait_for_checkpoint(process, after=0):
    """Waits for a checkpoint of a step later than `after`, and returns the process's descendants."""

    def has_checkpoint():
        return any(step_of(checkpoint) > after for checkpoint in complete_checkpoints())

    return wait_until(has_checkpoint, process)


def has_made_a_step():
    return any(file.stat().st_size for file in Path("scratch").glob("*/steps.jsonl"))


def last_rank(processes):
    """Returns the last rank. A rank leads its process group, which tells it from its data loaders and its watchdog."""
    return [process for process in processes if os.getpgid(process.pid) == process.pid][-1]


def assert_fails_and_leaves_none(stage, descendants):
    assert stage.wait(HANG_LIMIT_SECONDS) != 0
    assert eventually(lambda: have_ended(descendants))


@pytest.mark.parametrize(
    ("family", "tuning", "zero"),
    [
        ("qwen3_vl", {}, {"zero_stage": 3, "gradient_checkpointing": True}),
        ("llava_next", {"method": "full", "unfreeze": ["projector"]}, {"zero_stage": 3, "offload": "all"}),
        ("gemma3", {"method": "full"}, {"zero_stage": 2, "offload": "optimizer"}),
    ],
    ids=["zero3-lora", "zero3-full-projector-offload", "zero2-full-offload"],
)
def test_two_ranks_match_one_process(family_pin, family, tuning, zero):
    pin = family_pin(family)

    outcome = finish(start(pin, TWO_RANKS, engine="deepspeed", batch_size=1, accumulation=2, **tuning, **zero))

    assert outcome["engine"] == "deepspeed"
    assert outcome["zero_stage"] == zero["zero_stage"]
    assert outcome["ranks"] == 2
    assert_like_one_process(pin, outcome, batch_size=4, **tuning)


def test_two_nodes_with_a_deepspeed_file_match_one_process(tiny_pin):
    Path("zero.json").write_text('{"zero_optimization": {"stage": 2, "reduce_bucket_size": 100000}}')
    Path("params.yaml").write_text("{model: {name: any}, train: {nodes: 2, gpus: 0}}")
    cluster = {"PET_NNODES": "2", "PET_MASTER_ADDR": "127.0.0.1", "PET_MASTER_PORT": str(free_port())}
    first_node = cluster | {"PET_NODE_RANK": "0"}
    second_node = cluster | {"PET_NODE_RANK": "1"}

    stage = start(tiny_pin, first_node, nodes=2, batch_size=1, deepspeed_config="zero.json")
    joined = subprocess.run([BIN / "sure", "join"], env=os.environ | second_node, timeout=HANG_LIMIT_SECONDS)
    outcome = finish(stage)

    assert joined.returncode == 0
    assert outcome["zero_stage"] == 2
    assert outcome["ranks"] == 2
    assert_like_one_process(tiny_pin, outcome)


def test_a_run_that_is_stopped_then_killed_gives_the_weights_of_an_unbroken_one(tiny_pin):
    settings = {"engine": "deepspeed", "epochs": 40}

    # A run that is asked to stop saves a checkpoint first.
    Path("scratch").mkdir()
    stopped = start(tiny_pin, {"TMPDIR": str(Path("scratch").resolve())}, **settings)
    workers = wait_until(has_made_a_step, stopped)
    stopped.terminate()
    assert_fails_and_leaves_none(stopped, workers)
    [checkpoint] = complete_checkpoints()
    step = step_of(checkpoint)

    # The next run is killed a few steps later, with no chance to save.
    killed = start(tiny_pin, **settings, checkpoint_minutes=0)
    for worker in wait_for_checkpoint(killed, after=step + 3):
        worker.kill()
    killed.kill()
    killed.wait()

    # The third run finishes.
    resumed = finish(start(tiny_pin, **settings))
    assert len(resumed["losses"]) == 120
    assert step + 3 < resumed["resumed_from_step"] < 120
    assert not any(Path(".sure/cache/checkpoints").iterdir())
    assert launched(tiny_pin, "unbroken", **settings, gpus=0).losses == resumed["losses"]
    torch.testing.assert_close(weights("run"), weights("unbroken"), atol=0, rtol=0)


@pytest.mark.parametrize("engine", ["deepspeed", "torch"])
def test_a_stop_after_the_last_step_loses_no_training(tiny_pin, engine):
    with (
        mock.patch("sure_pipeline.training.verification.verify_saved", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        launched(tiny_pin, "stopped", engine=engine, gpus=0)

    resumed = launched(tiny_pin, "resumed", engine=engine, gpus=0)

    assert resumed.resumed_from_step > 0
    assert resumed.resumed_from_step == len(resumed.losses)
    torch.testing.assert_close(weights("resumed"), weights("stopped"), atol=0, rtol=0)


def test_the_production_recipe_resumes_on_two_ranks_and_saves_only_what_learns(family_pin):
    pin = family_pin("qwen2_5_vl")
    tuning = {"precision": "bf16", "gradient_checkpointing": True, "epochs": 12, "accumulation": 2}
    settings = tuning | {"engine": "deepspeed", "zero_stage": 2, "batch_size": 1, "loader_workers": 1}
    stopped = start(pin, TWO_RANKS, **settings, checkpoint_minutes=0)
    workers = wait_for_checkpoint(stopped, after=2)
    stopped.terminate()
    assert_fails_and_leaves_none(stopped, workers)

    # The checkpoint holds the adapter alone, in DeepSpeed's file and in PEFT's.
    [checkpoint] = complete_checkpoints()
    [deepspeed_file] = checkpoint.glob("*/*model_states.pt")
    names = list(torch.load(deepspeed_file, weights_only=False)["module"])
    names.extend(load_file(checkpoint / "adapter_model.safetensors"))
    assert names
    assert all("lora_" in name for name in names)

    # The resumed run learns as one plain process does.
    resumed = finish(start(pin, TWO_RANKS, **settings))
    assert resumed["resumed_from_step"] == step_of(checkpoint)
    assert resumed["dtype"] == "torch.bfloat16"
    plain = outcome_of(trained_here(pin, "plain", **tuning))
    assert resumed["losses"] == pytest.approx(plain.losses, rel=0.02)
    assert not any(Path(".sure/cache/tables").iterdir())


@pytest.mark.parametrize(("victim", "ranks"), [("rank", "2"), ("stage", "1")])
def test_a_death_fails_the_stage_and_leaves_no_worker(tiny_pin, victim, ranks):
    stage = start(tiny_pin, {"NPROC_PER_NODE": ranks}, engine="torch", epochs=100_000, checkpoint_minutes=0)
    processes = wait_for_checkpoint(stage)

    if victim == "rank":
        last_rank(processes).kill()
    else:
        stage.kill()

    assert_fails_and_leaves_none(stage, processes)
    assert not Path("run/model").exists()


@pytest.mark.parametrize("victim", ["rank", "stage"])
def test_a_death_leaves_no_data_loader(tiny_pin, victim):
    # Batches this large fill a loader's pipe, so that it cannot exit by itself.
    noise = Image.frombytes("RGB", (420, 420), random.Random(0).randbytes(420 * 420 * 3))
    rows = [toy.row(f"paint {number}", "help", images.from_pixels(noise), answer=toy.HELP) for number in range(400)]
    stage = start(tiny_pin, rows=rows, engine="torch", epochs=1000, loader_workers=2, checkpoint_minutes=0)
    processes = wait_for_checkpoint(stage)
    rank = last_rank(processes)
    data_loaders = [child for child in rank.children() if child.cmdline() == rank.cmdline()]
    assert len(data_loaders) == 2

    if victim == "rank":
        rank.kill()
    else:
        stage.kill()

    assert_fails_and_leaves_none(stage, processes)


def test_a_launcher_that_exits_0_without_a_model_fails(tiny_pin, monkeypatch):
    monkeypatch.setattr(sys, "executable", "true")
    with pytest.raises(SureError, match="without saving a model"):
        launched(tiny_pin, "run")
