"""What passes between `sure run` and its stages, since neither engine passes on options or a stage's exit code."""

import json
import os
import uuid
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from sure_pipeline.core import artifacts, env

STOPPED = "stopped as asked"
PREPARING = "preparing a step"


class Ending(BaseModel):
    stage: str
    exit_code: int
    message: str = ""
    folders: dict[str, Path] = {}
    """The output folders of this stage and of those it read."""


def record(entry: Ending) -> None:
    if path := os.environ.get(env.JOURNAL):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(entry.model_dump_json() + "\n")


def is_kept() -> bool:
    return env.JOURNAL in os.environ


def was_stopped() -> bool:
    """Whether the run under way has reached the stage after its `--until`."""
    return any(entry.stage == STOPPED for entry in _so_far())


def has_failure() -> bool:
    """Whether a stage of the run under way has recorded an error, which `sure run` will print."""
    return any(entry.exit_code for entry in _so_far())


def _so_far() -> list[Ending]:
    return read(Path(os.environ[env.JOURNAL])) if is_kept() else []


def read(path: Path) -> list[Ending]:
    return artifacts.read_jsonl(path, Ending) if path.exists() else []


def environment(path: Path, until: str, overrides: Sequence[str]) -> dict[str, str]:
    """The variables through which `sure run` passes its options to the stages."""
    run_id = os.environ.get(env.RUN_ID) or str(uuid.uuid4())
    return {
        env.JOURNAL: str(path),
        env.LAST_STAGE: until,
        env.RUN_ID: run_id,
        env.OVERRIDES: json.dumps(list(overrides)),
    }


def from_environment() -> list[str]:
    return list(json.loads(os.environ.get(env.OVERRIDES, "[]")))
