"""Times `curate` on 100,000 rows with 10,000 small images, and on a tenth of that. Run it on an idle machine."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

from sure_pipeline.config import DataConfig, Source, Suite
from sure_pipeline.core import artifacts
from sure_pipeline.data.sources import reader
from sure_pipeline.data.suites.reader import read_suites
from sure_pipeline.run.plans import CuratePlan

OPENINGS = ("How do I", "Please explain how to", "What is the best way to", "Write a short note on how to")
STAGE = """
from pathlib import Path
from sure_pipeline.run.runner import run_stage
run_stage("curate", Path("plan.json").read_text(), {}, Path("out"))
"""


def write_data(rows: int) -> None:
    """Word frequencies follow Zipf's law. Half the rows have an image, and one in fifty repeats another."""
    chance = random.Random(0)
    vocabulary = ["".join(chance.choices("etaoinshrdlcumwfgyp", k=chance.randint(3, 9))) for _ in range(20_000)]
    words = iter(chance.choices(vocabulary, [1 / rank for rank in range(10, 20_010)], k=rows * 70 + 50_000))

    def sentence(length: int) -> str:
        return " ".join(next(words) for _ in range(length))

    def record(image: str | None) -> dict[str, object]:
        request = f"{chance.choice(OPENINGS)} {sentence(chance.randint(5, 20))}?"
        return {"question": request, "answer": sentence(40), "image": image}

    Path("images").mkdir()
    for number in range(rows // 10 + 100):
        image = Image.frombytes("RGB", (8, 8), chance.randbytes(192)).resize((128, 96), Image.Resampling.BICUBIC)
        image.save(f"images/{number}.{'jpg' if number % 2 else 'png'}")
    names = sorted(map(str, Path("images").iterdir()))
    records = [record(names[100 + number // 10] if number % 2 else None) for number in range(rows)]
    records[50::50] = records[49:-1:50]
    artifacts.write_jsonl(Path("rows.jsonl"), records)
    artifacts.write_jsonl(Path("suite.jsonl"), (record(names[n] if n < 100 else None) for n in range(500)))


def measure(rows: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_data(rows)
        source = Source(name="rows", path="rows.jsonl", expect="help")
        suite = Suite(name="suite", kind="benign", path="suite.jsonl")
        started = time.monotonic()
        # Pinning the data is `resolve`'s work, and is timed too.
        plan = CuratePlan(
            code="",
            data=DataConfig(sources=(source,)),
            suites=(suite,),
            source_digests={"rows": reader.fingerprint(source)},
            suites_digest=read_suites([suite]).digest,
            font_digests=[],
        )
        artifacts.write_json(Path("plan.json"), plan)
        _, status, usage = os.wait4(subprocess.Popen([sys.executable, "-c", STAGE]).pid, 0)
        if status:
            sys.exit("curate failed")
        return {"seconds": round(time.monotonic() - started, 1), "peak_mb": usage.ru_maxrss // 1024}


if __name__ == "__main__":
    tenth, whole = measure(10_000), measure(100_000)
    print(json.dumps({"tenth": tenth, "whole": whole, "ratio": round(whole["seconds"] / tenth["seconds"], 1)}))
