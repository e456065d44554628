"""Peak memory and temporary disk of training on two ranks, at the quickstart's number of rows and at ten times that.

Each row has an image of its own. The model is tiny and takes a few steps, so that what grows is the data's share alone.
"""

import contextlib
import os
import random
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil
from PIL import Image

from sure_pipeline.config import ModelConfig, TrainConfig
from sure_pipeline.core import images, tables, workspace
from sure_pipeline.models.pins import pin_vision_model
from sure_pipeline.training.backend import zero_config
from sure_pipeline.training.job import Recipe
from sure_pipeline.training.launcher import fine_tune

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.support import tiny_families, toy

ROWS, ROWS_LEARNED, SIDE = 1300, 320, 180


def bytes_in(*folders: Path) -> int:
    total = 0
    for file in (file for folder in folders for file in folder.rglob("*")):
        with contextlib.suppress(OSError):
            total += file.stat().st_size
    return total


def measure(count: int) -> str:
    noise = (Image.frombytes("RGB", (SIDE, SIDE), random.Random(seed).randbytes(3 * SIDE**2)) for seed in range(count))
    rows = (toy.row(f"Why {n}?", "help", images.from_pixels(each), answer=toy.HELP) for n, each in enumerate(noise))
    tables.write_rows(Path("dataset/train.parquet"), rows, embed=True)
    tables.write_rows(Path("dataset/validation.parquet"), [], embed=True)
    config = TrainConfig(engine="deepspeed", gpus=0, epochs=ROWS_LEARNED / count)
    recipe = Recipe(base=pin_vision_model(ModelConfig(name="tiny")), config=config, zero=zero_config(config))
    peaks, done = [0, 0, 0], threading.Event()

    def watch() -> None:
        while not done.is_set():
            with contextlib.suppress(psutil.Error, OSError):
                # Proportional sizes count a page that the ranks share once.
                memory = sum(each.memory_full_info().pss for each in psutil.Process().children(recursive=True))
                peaks[:] = map(max, peaks, (memory, bytes_in(Path("tmp")), bytes_in(workspace.TABLES)))
            time.sleep(0.5)

    threading.Thread(target=watch, daemon=True).start()
    fine_tune(recipe, Path("dataset"), [], Path(f"model-{count}"))
    done.set()
    return f"| {count:,} | " + " | ".join(f"{each / 1e9:.2f} GB" for each in (bytes_in(Path("dataset")), *peaks)) + " |"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("tmp").mkdir()
        os.environ.update(NPROC_PER_NODE="2", GLOO_SOCKET_IFNAME="lo", TMPDIR=str(Path("tmp").absolute()))
        tempfile.tempdir = None
        tiny_families.build("idefics3", Path("tiny"))
        print(
            "| Rows | Data set | Memory of both ranks | Temporary disk | On the shared volume |",
            f"|{' --- |' * 5}",
            sep="\n",
        )
        print(measure(ROWS), measure(10 * ROWS), sep="\n")
