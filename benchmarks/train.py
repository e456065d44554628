"""Training a small model against TRL's `SFTTrainer`. Run it on an idle machine.

The real SmolVLM-256M learns 24 starter rows, each with an image of its own, for three epochs in batches of four.
"""

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from subject import pin_or_imitate
from timed_training import time_both_sides

from sure_pipeline.config import TrainConfig, params
from sure_pipeline.core.records import Row
from sure_pipeline.data.sources.reader import read_source
from sure_pipeline.models.pins import ModelPin
from sure_pipeline.training.backend import choose_backend

ROOT = Path(__file__).resolve().parents[1]
ROWS = 24
# Unweighted and unpaired, so that TRL can train the same way.
SETTINGS = TrainConfig(
    epochs=3, batch_size=4, learning_rate=1e-3, engine="deepspeed", verdict_weight=1, twins_together=False
)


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


def compare() -> Iterator[tuple[str, float]]:
    """Yields each figure: how many times better than TRL ours is."""
    import torch

    if torch.cuda.is_available():
        print("Skipped train: on a GPU, this small job would time little but start-up.")
        return
    os.chdir(ROOT)
    config = params.load_config()
    base = pin_or_imitate(config.model)
    shown = [row for row in read_source(config.data.sources[0]) if isinstance(row, Row) and row.pictures and row.reply]
    distinct = list({row.pictures[0]: row for row in shown}.values())
    rows = [distinct[index * len(distinct) // ROWS] for index in range(ROWS)]
    # As in `make setup`. DeepSpeed compiles its extension again whenever another environment has used it since.
    choose_backend(SETTINGS, try_building=True)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        cold, warm, peer = time_both_sides(base, rows, SETTINGS, SETTINGS.batch_size)
    least, rate = floor(base, rows)
    print(f"floor: {least:.0f} s at {rate / 1e9:.0f} GFLOP/s; the warm run takes {warm.seconds / least:.2f} times that")
    yield "train_cold", peer.seconds / cold.seconds
    yield "train_warm", peer.seconds / warm.seconds
    yield "train_memory", peer.gigabytes / max(cold.gigabytes, warm.gigabytes)
