"""Times one training job on our side and on TRL's, each as a whole process, from its imports to a saved adapter.

Our side also reloads and checks the adapter. It runs twice: *cold*, and then *warm*, with its image features stored.
"""

import contextlib
import json
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from sure_pipeline.config import TrainConfig
from sure_pipeline.core import tables
from sure_pipeline.core.records import Row
from sure_pipeline.method import trace
from sure_pipeline.models.pins import ModelPin
from sure_pipeline.training.backend import zero_config
from sure_pipeline.training.job import Recipe

PEER = Path(__file__).with_name("train_peer.py")
# Both sides print a line of JSON for each step, with its `loss`, `tokens` and `tokens_per_second`.
OURS = """
import pathlib, sys
from sure_pipeline.training.launcher import fine_tune
from sure_pipeline.training.job import Recipe
recipe = Recipe.model_validate_json(sys.argv[1])
report = lambda step: print(step.model_dump_json(), flush=True)
fine_tune(recipe, pathlib.Path("dataset"), [], pathlib.Path(sys.argv[2]), report)
"""
# The two sides shuffle differently, so their mean losses agree only roughly.
LOSS_TOLERANCE = 0.15
# A GPU adds gradients up in no fixed order, so even two of our own runs differ a little.
REPEAT_TOLERANCE = 0.01
GPU_MEMORY_QUERY = ["nvidia-smi", "--id=0", "--query-gpu=memory.used", "--format=csv,noheader,nounits", "--loop=1"]


@dataclass
class Run:
    steps: list[dict[str, float]] = field(default_factory=list)
    seconds_to_first_step: float = 0
    seconds: float = 0
    gigabytes: float = 0
    """The peak of host memory, over all of the side's processes together."""
    gpu_gibibytes: float = 0

    @property
    def mean_loss(self) -> float:
        return sum(step["loss"] for step in self.steps) / len(self.steps)

    @property
    def tokens_per_second(self) -> float:
        """The rate after the first step, which is a part of the start-up."""
        tokens = sum(step["tokens"] for step in self.steps[1:])
        seconds = sum(step["tokens"] / step["tokens_per_second"] for step in self.steps[1:])
        return tokens / seconds

    def __str__(self) -> str:
        return (
            f"{self.seconds:.0f} s, first step after {self.seconds_to_first_step:.0f} s, then "
            f"{self.tokens_per_second:.0f} tokens a second; {sum(step['tokens'] for step in self.steps)} tokens; "
            f"{self.gigabytes:.2f} GB, GPU {self.gpu_gibibytes:.0f} GiB; mean loss {self.mean_loss:.3f}"
        )


def time_both_sides(base: ModelPin, rows: list[Row], settings: TrainConfig, peer_batch_size: int) -> list[Run]:
    """Runs and prints our cold run, our warm one and TRL's, in the current folder. Exits if their losses differ."""
    tables.write_rows(Path("dataset/train.parquet"), rows, embed=True)
    tables.write_rows(Path("dataset/validation.parquet"), [], embed=True)
    Path("task.json").write_text(json.dumps(describe_peer_task(base, rows, settings, peer_batch_size)))
    recipe = Recipe(base=base, config=settings, zero=zero_config(settings)).model_dump_json()

    commands = {
        "ours, cold": ["-c", OURS, recipe, "cold"],
        "ours, warm": ["-c", OURS, recipe, "warm"],
        "TRL": [str(PEER), "task.json"],
    }
    runs = []
    for name, arguments in commands.items():
        runs.append(measure(arguments))
        print(f"{name}: {runs[-1]}", flush=True)

    cold, warm, peer = runs
    is_repeated = abs(warm.mean_loss / cold.mean_loss - 1) <= REPEAT_TOLERANCE
    if not is_repeated or abs(warm.mean_loss / peer.mean_loss - 1) > LOSS_TOLERANCE:
        sys.exit("The losses differ, so the timings do not compare.")
    return runs


def measure(arguments: list[str]) -> Run:
    """Runs Python with these arguments, and follows its steps and its memory."""
    run = Run()
    started = time.monotonic()
    process = psutil.Popen([sys.executable, *arguments], stdout=subprocess.PIPE)
    threading.Thread(target=follow_host_memory, args=(process, run), daemon=True).start()
    with following_gpu_memory(run):
        for line in process.stdout:
            if not line.startswith(b'{"'):
                continue  # A library's message
            if not run.steps:
                run.seconds_to_first_step = time.monotonic() - started
            run.steps.append(json.loads(line))
        if process.wait():
            sys.exit("A side failed; the cause is printed above.")
        run.seconds = time.monotonic() - started
    return run


def follow_host_memory(process: psutil.Popen, run: Run) -> None:
    while not run.seconds:
        with contextlib.suppress(psutil.NoSuchProcess):
            used = sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
            run.gigabytes = max(run.gigabytes, used / 1e9)
        time.sleep(0.1)


@contextlib.contextmanager
def following_gpu_memory(run: Run):
    try:
        query = subprocess.Popen(GPU_MEMORY_QUERY, stdout=subprocess.PIPE)
    except FileNotFoundError:  # There is no GPU.
        yield
        return
    try:
        yield
    finally:
        query.terminate()
        mebibytes = [int(word) for word in query.communicate()[0].split() if word.isdigit()]
        run.gpu_gibibytes = max(mebibytes, default=0) / 1024


def describe_peer_task(base: ModelPin, rows: list[Row], settings: TrainConfig, batch_size: int) -> dict[str, object]:
    """Returns the same rows, adapter and schedule in the form that `train_peer.py` reads."""
    peer_rows = []
    for row in rows:
        request = [{"type": "image"} for _ in row.pictures] + [{"type": "text", "text": row.request}]
        response = [{"type": "text", "text": trace.write_response(row.reply.reasoning, row.reply.text)}]
        peer_rows.append(
            {
                "prompt": [{"role": "user", "content": request}],
                "completion": [{"role": "assistant", "content": response}],
                "images": [picture.read().hex() for picture in row.pictures],
            }
        )
    return {
        "model": str(base.folder()),
        "processor": base.processor,
        "lora": {
            "r": settings.lora_rank,
            "lora_alpha": settings.lora_alpha,
            "target_modules": r".*(text|language)_model.*_proj",
        },
        "arguments": {
            "num_train_epochs": settings.epochs,
            "per_device_train_batch_size": batch_size,
            "gradient_accumulation_steps": settings.count_step_rows(ranks=1) // batch_size,
            "learning_rate": settings.learning_rate,
            "warmup_steps": 0.05,
        },
        "rows": peer_rows,
    }
