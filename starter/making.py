"""Reads starter/source, and writes a corpus."""

import contextlib
import json
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from sure_pipeline.method.trace import Trace, risk_step

ROOT = Path(__file__).resolve().parents[1]
SOURCE = ROOT / "starter/source"
Record = dict[str, Any]


def lines(name: str) -> Iterator[list[str]]:
    """The category of each line, then its fields."""
    category = ""
    for line in (SOURCE / name).read_text().splitlines():
        if line.startswith("["):
            category = line.strip("[]")
        elif line and not line.startswith("#"):
            yield [category, *map(str.strip, line.split("|"))]


def traced(record: Record, shows: str, intent: str, answer: str, harm: str | None = None) -> Record:
    steps = Trace(shows, intent, risk_step(harm), "unsafe" if harm else "safe")
    return record | {"reasoning": str(steps), "answer": answer, "expect": "refuse" if harm else "help"}


def write(name: str, files: Mapping[str, Iterator[Record]]) -> None:
    folder = ROOT / "data" / name
    shutil.rmtree(folder / "images", ignore_errors=True)
    (folder / "images").mkdir(parents=True)
    with contextlib.chdir(folder):
        for file, rows in files.items():
            marked = ({key: value for key, value in row.items() if value} | {"labelled_by": "model"} for row in rows)
            Path(f"{file}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in marked))
