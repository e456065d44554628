"""Carries options from `sure run` to its stages, and each stage's result back.

DVC or Kubeflow's local runner starts each stage in a separate process, and passes on neither the options of `sure run`
nor the stage's exit code. So the options go to the stages in environment variables, and each stage adds how it ended to
a file, the *journal*. There is a journal only under `sure run`, and not on a cluster.
"""

import json
import os
import uuid
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from sure_pipeline.core import artifacts, env
from sure_pipeline.core.actor import describe_actor

STOPPED = "stopped as asked"
"""In place of a stage's name: the Kubeflow step after `--until` failed on purpose, to end the run. That is no error."""


class Ending(BaseModel):
    """How one stage ended."""

    stage: str
    exit_code: int
    message: str = ""
    was_reused: bool = False
    """Whether a Kubeflow step only copied an earlier output. DVC starts no process for such a stage."""
    folders: dict[str, Path] = {}
    """Output folders by stage name: this stage's own, and those that it read. Under DVC, those of all the stages."""


def record(entry: Ending) -> None:
    """Adds an entry to the journal. Outside `sure run` there is none, and this does nothing."""
    path = os.environ.get(env.JOURNAL)
    if path:
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(entry.model_dump_json() + "\n")


def is_under_sure_run() -> bool:
    """Returns whether this process runs under `sure run`, and so has a journal."""
    return env.JOURNAL in os.environ


def was_stopped() -> bool:
    """Returns whether a Kubeflow step has ended the run under way at `--until`. DVC stops there by itself."""
    return any(entry.stage == STOPPED for entry in _read_current())


def has_failure() -> bool:
    """Returns whether a stage of the run under way has recorded an error, which `sure run` will print."""
    return any(entry.exit_code for entry in _read_current())


def _read_current() -> list[Ending]:
    if not is_under_sure_run():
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
    # A model that this run registers records the id. The caller may have chosen one.
    run_id = os.environ.get(env.RUN_ID) or str(uuid.uuid4())
    return {
        env.JOURNAL: str(path),
        env.LAST_STAGE: until,
        env.RUN_ID: run_id,
        env.STARTED_BY: describe_actor(),  # A step in a container would otherwise name the container's user.
        env.OVERRIDES: json.dumps(list(overrides)),
    }


def read_overrides() -> list[str]:
    """Returns the `--set` options that `sure run` passed on."""
    return list(json.loads(os.environ.get(env.OVERRIDES, "[]")))
