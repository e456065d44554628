"""`sure doctor`'s estimate for a GPU, against what `benchmarks/train_gpu.py` measured on an H100."""

import pytest

from sure_pipeline.config import Config
from sure_pipeline.doctor import estimates
from sure_pipeline.doctor.hardware import Device, Hardware
from sure_pipeline.doctor.workload import ImageSize, ModelSize, Totals, Workload

H100 = Device(flops_per_second=800e12, bytes_per_second=3e12, bytes_per_weight=2, is_gpu=True, memory_bytes=85e9)
QWEN_7B = ModelSize(
    parameters=8_290_000_000,
    layer_parameters=6_530_000_000,
    head_parameters=545_000_000,
    tower_parameters=630_000_000,
    layers=28,
    hidden_size=3584,
    intermediate_size=18944,
    values_per_patch=1176,
)
BENCHMARK_ROWS = Totals(count=128, tokens=93_900, target_tokens=25_000, images=64)


def estimate_training(rows):
    config = Config(model={"name": "base"}, train={"epochs": 2, "rows_per_step": 8, "lora_rank": 64})
    work = Workload(QWEN_7B, rows, Totals(), ImageSize(4000, 1000), judge_parameters=0, has_champion=False)
    by_stage = {each.stage: each for each in estimates.estimate_stages(config, work, on_cluster=False)}
    return by_stage["train"]


def test_the_estimate_for_training_a_7b_model_is_near_the_measurement(monkeypatch):
    monkeypatch.setattr(estimates, "measure_hardware", lambda *_, **__: Hardware(H100, H100, H100, 1, 1))

    job = estimate_training(BENCHMARK_ROWS)
    twice_the_rows = estimate_training(BENCHMARK_ROWS * 2)

    tokens_per_second = 2 * BENCHMARK_ROWS.tokens / (twice_the_rows.seconds - job.seconds)
    assert tokens_per_second == pytest.approx(10_200, rel=0.1)
    assert job.seconds == pytest.approx(49, rel=0.15)
    assert 56 * 2**30 <= job.memory_bytes <= H100.memory_bytes
