"""Tells `sure run` how each stage ended, since neither engine passes on a stage's exit code."""

import os
from pathlib import Path

from pydantic import BaseModel

from sure_pipeline.core import artifacts

VARIABLE = "SURE_JOURNAL"
STOPPED = "stopped as asked"
PREPARING = "preparing a step"


class Entry(BaseModel):
    stage: str
    exit_code: int
    message: str = ""
    folders: dict[str, Path] = {}
    """The output folders of this stage and of those it read."""


def record(entry: Entry) -> None:
    if path := os.environ.get(VARIABLE):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(entry.model_dump_json() + "\n")


def is_kept() -> bool:
    return VARIABLE in os.environ


def was_stopped() -> bool:
    """Whether the run under way has reached the stage after its `--until`."""
    return is_kept() and any(entry.stage == STOPPED for entry in read(Path(os.environ[VARIABLE])))


def read(path: Path) -> list[Entry]:
    return artifacts.read_lines(path, Entry) if path.exists() else []
