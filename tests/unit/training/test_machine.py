"""Training settings that this machine cannot meet."""

from unittest import mock

import pytest
import torch

from sure_pipeline.config import TrainConfig
from sure_pipeline.core import machine
from sure_pipeline.core.errors import InputError
from sure_pipeline.training import backend, torchrun, trainer
from tests.support.driving import run_stages
from tests.support.training_runs import job_for


def test_without_a_compiler_auto_falls_back_to_plain_pytorch(monkeypatch, capsys):
    monkeypatch.setenv("CXX", "no-such-compiler")

    assert backend.choose_backend(TrainConfig(), try_building=True) == "torch"
    assert "Falling back to plain PyTorch" in capsys.readouterr().err


@pytest.mark.parametrize("settings", [{"engine": "deepspeed"}, {"zero_stage": 3}, {"offload": "optimizer"}], ids=str)
def test_without_a_compiler_a_setting_that_needs_deepspeed_fails(monkeypatch, settings):
    monkeypatch.setenv("CXX", "no-such-compiler")

    with pytest.raises(InputError, match="no-such-compiler"):
        backend.choose_backend(TrainConfig(**settings), try_building=False)


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU may well suit FlashAttention")
def test_flash_attention_that_cannot_run_fails(tiny_pin):
    job = job_for(tiny_pin, "run", attention="flash")

    with pytest.raises(InputError, match="attention is flash, but there is no GPU"):
        trainer.train(job, "torch")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.gpus=64", "PyTorch sees"),
        ("train.nodes=2", "Set MASTER_ADDR"),
        ("train.deepspeed_config=params.yaml", "zero_optimization.stage"),
        ("train.offload=all", "only ZeRO-3"),
    ],
)
def test_a_machine_that_does_not_fit_is_refused_before_any_work(workspace, override, message):
    with pytest.raises(InputError, match=message):
        run_stages(override, until="resolve")


@pytest.mark.parametrize(("gpus", "devices", "queries"), [(None, "5,6,7", 1), (2, "5,6", 1), (0, "", 0)])
def test_a_launch_counts_the_gpus_once_or_not_at_all_for_the_cpu(monkeypatch, gpus, devices, queries):
    usable_gpus = mock.Mock(return_value=3)
    monkeypatch.setattr(machine, "usable_gpus", usable_gpus)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,6,7")

    launch = torchrun.build_launch(TrainConfig(gpus=gpus), job_file=None)

    assert launch.environment["CUDA_VISIBLE_DEVICES"] == devices
    assert usable_gpus.call_count == queries


def test_a_launch_on_more_gpus_than_the_node_has_is_refused(monkeypatch):
    monkeypatch.setattr(machine, "usable_gpus", lambda: 2)
    assert "--nproc-per-node=2" in torchrun.build_launch(TrainConfig(gpus=2), job_file=None).command

    with pytest.raises(InputError, match="gpus is 3, but PyTorch sees 2"):
        torchrun.build_launch(TrainConfig(gpus=3), job_file=None)
