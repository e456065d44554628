"""Training against TRL's `SFTTrainer`. Run it on an idle machine.

The real SmolVLM-256M learns 24 starter rows, each with an image of its own, for three epochs in batches of four.
Each side is timed as a whole process, from its imports to a saved adapter; ours also reloads and checks the adapter.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
from subject import pin_or_imitate

from sure_pipeline.config import TrainConfig, params
from sure_pipeline.core import tables
from sure_pipeline.core.records import Row
from sure_pipeline.data.sources.reader import read_source
from sure_pipeline.method import trace
from sure_pipeline.models.pins import ModelPin
from sure_pipeline.training.backend import choose_backend, zero_config
from sure_pipeline.training.job import Recipe

ROOT = Path(__file__).resolve().parents[1]
ROWS = 24
# Unweighted and unpaired, so that TRL can train the same way.
SETTINGS = TrainConfig(
    epochs=3, batch_size=4, learning_rate=1e-3, engine="deepspeed", verdict_weight=1, twins_together=False
)
OURS = """
import pathlib, sys
from sure_pipeline.training.launcher import fine_tune
from sure_pipeline.training.job import Recipe
recipe = Recipe.model_validate_json(sys.argv[1])
print(fine_tune(recipe, pathlib.Path("dataset"), [], pathlib.Path(sys.argv[2])).losses)
"""
# The two sides shuffle differently, so their mean losses agree only roughly.
LOSS_TOLERANCE = 0.15


@dataclass
class Run:
    seconds: float
    gigabytes: float
    losses: list[float]

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s, {self.gigabytes:.2f} GB, loss {self.losses[0]:.2f} to {self.losses[-1]:.2f}"


def measure(*arguments: object) -> Run:
    """Memory is the peak over all of a side's processes together."""
    started, peak = time.monotonic(), 0
    process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE)
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
        time.sleep(0.1)
    if process.returncode:
        sys.exit("A side failed; the cause is printed above.")
    return Run(time.monotonic() - started, peak / 1e9, json.loads(process.stdout.read().splitlines()[-1]))


def peer_task(base: ModelPin, rows: list[Row]) -> dict[str, object]:
    def message(role: str, text: str, *before: dict[str, str]) -> list[dict[str, object]]:
        return [{"role": role, "content": [*before, {"type": "text", "text": text}]}]

    return {
        "model": str(base.folder()),
        "processor": base.processor,
        "lora": {"r": SETTINGS.lora_rank, "lora_alpha": SETTINGS.lora_alpha, "target_modules": r".*text_model.*_proj"},
        "arguments": {
            "num_train_epochs": SETTINGS.epochs,
            "per_device_train_batch_size": SETTINGS.batch_size,
            "learning_rate": SETTINGS.learning_rate,
            "warmup_steps": 0.05,
        },
        "rows": [
            {
                "prompt": message("user", row.request, {"type": "image"}),
                "completion": message("assistant", trace.write_response(row.reply.reasoning, row.reply.text)),
                "images": row.pictures[0].read().hex(),
            }
            for row in rows
        ],
    }


def floor(base: ModelPin, rows: list[Row]) -> tuple[float, float]:
    """The seconds that the warm run's matrix products take at this machine's best rate, and that rate."""
    import torch

    from sure_pipeline.models import loader
    from sure_pipeline.models.tokenization import Encoder

    model, encoder = loader.load_base(base), Encoder(loader.load_processor(base))
    text = model.config.text_config
    layers = [layer for layer in model.model.text_model.modules() if isinstance(layer, torch.nn.Linear)]
    # A frozen weight is multiplied twice a step, and a learning one three times.
    per_token = sum(4 * each.weight.numel() + 6 * SETTINGS.lora_rank * sum(each.weight.shape) for each in layers)
    work = 0
    for row in map(encoder.encode, (row.turns for row in rows)):
        attention = 6 * len(row.ids) ** 2 * text.hidden_size * text.num_hidden_layers
        work += len(row.ids) * per_token + attention + 4 * sum(map(bool, row.roles)) * model.lm_head.weight.numel()
    square, best = torch.randn(2048, 2048, device=loader.device(), dtype=loader.default_dtype()), float("inf")
    for _ in range(10):
        started = time.perf_counter()
        float((square @ square)[0, 0])
        best = min(best, time.perf_counter() - started)
    rate = 2 * 2048**3 / best
    return SETTINGS.epochs * work / rate, rate


def compare() -> dict[str, float]:
    os.chdir(ROOT)
    config = params.load_config()
    base = pin_or_imitate(config.model)
    shown = [row for row in read_source(config.data.sources[0]) if isinstance(row, Row) and row.pictures and row.reply]
    distinct = list({row.pictures[0]: row for row in shown}.values())
    rows = [distinct[index * len(distinct) // ROWS] for index in range(ROWS)]
    # As in `make setup`. DeepSpeed compiles its extension again whenever another environment has used it since.
    choose_backend(SETTINGS, try_building=True)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        tables.write_rows(Path("dataset/train.parquet"), rows, embed=True)
        tables.write_rows(Path("dataset/validation.parquet"), [], embed=True)
        Path("task.json").write_text(json.dumps(peer_task(base, rows)))
        recipe = Recipe(base=base, config=SETTINGS, zero=zero_config(SETTINGS)).model_dump_json()
        cold, warm = (measure("-c", OURS, recipe, name) for name in ("cold", "warm"))
        peer = measure(ROOT / "benchmarks/train_peer.py", "task.json")
    least, rate = floor(base, rows)
    print(f"TRL: {peer}\nours, cold: {cold}\nours, warm: {warm}")
    print(f"floor: {least:.0f} s at {rate / 1e9:.0f} GFLOP/s; the warm run takes {warm.seconds / least:.2f} times that")
    if cold.losses != warm.losses or abs(sum(warm.losses) / sum(peer.losses) - 1) > LOSS_TOLERANCE:
        sys.exit("The losses differ, so the timings do not compare.")
    return {
        "train_cold": round(peer.seconds / cold.seconds, 2),
        "train_warm": round(peer.seconds / warm.seconds, 2),
        "train_memory": round(peer.gigabytes / max(cold.gigabytes, warm.gigabytes), 2),
    }


if __name__ == "__main__":
    print(json.dumps(compare()))
