"""What passes between `sure run` and its stages, since neither engine passes on options or a stage's exit code.

The options go to the stages in environment variables. Each stage adds how it ended to a file, the journal.
"""

import json
import os
import uuid
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from sure_pipeline.core import artifacts, env

# These stand in place of a stage's name.
STOPPED = "stopped as asked"
"""A step that comes after `--until` failed on purpose, to end the run."""
PREPARING = "preparing a step"
"""A Kubeflow step that is not a stage."""


class Ending(BaseModel):
    """How one stage ended."""

    stage: str
    exit_code: int
    message: str = ""
    folders: dict[str, Path] = {}
    """The output folders of this stage and of those it read."""


def record(entry: Ending) -> None:
    """Adds an entry to the journal, if one is kept."""
    path = os.environ.get(env.JOURNAL)
    if path:
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(entry.model_dump_json() + "\n")


def is_kept() -> bool:
    """Returns whether this process runs under `sure run`, and so has a journal."""
    return env.JOURNAL in os.environ


def was_stopped() -> bool:
    """Returns whether the run under way has reached the stage after its `--until`."""
    return any(entry.stage == STOPPED for entry in _read_current())


def has_failure() -> bool:
    """Returns whether a stage of the run under way has recorded an error, which `sure run` will print."""
    return any(entry.exit_code for entry in _read_current())


def _read_current() -> list[Ending]:
    if not is_kept():
        return []
    return read(Path(os.environ[env.JOURNAL]))


def read(path: Path) -> list[Ending]:
    """Reads a journal. Its file does not exist until a stage has ended."""
    if not path.exists():
        return []
    return artifacts.read_jsonl(path, Ending)


def environment(path: Path, until: str, overrides: Sequence[str]) -> dict[str, str]:
    """Returns the variables through which `sure run` passes its options to the stages.

    Args:
        path: The journal's file.
        until: The last stage to run.
        overrides: The `--set` options.
    """
    run_id = os.environ.get(env.RUN_ID) or str(uuid.uuid4())
    return {
        env.JOURNAL: str(path),
        env.LAST_STAGE: until,
        env.RUN_ID: run_id,
        env.OVERRIDES: json.dumps(list(overrides)),
    }


def read_overrides() -> list[str]:
    """Returns the `--set` options that `sure run` passed on."""
    return list(json.loads(os.environ.get(env.OVERRIDES, "[]")))
