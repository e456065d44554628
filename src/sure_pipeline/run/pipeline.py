"""Runs the pipeline under either engine, and finds out how it really ended."""

import contextlib
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from sure_pipeline.config import SECONDS_TO_CHECKPOINT, Config, params
from sure_pipeline.core import env, processes, signals, workspace
from sure_pipeline.core.errors import BlockedError, InconclusiveError, InputError, SureError
from sure_pipeline.core.progress import say
from sure_pipeline.run import dvc, freshness, journal
from sure_pipeline.run.graph import require_stage, stages_until

_ERRORS = {error.exit_code: error for error in (InputError, BlockedError, InconclusiveError)}
_SECONDS_TO_STOP = SECONDS_TO_CHECKPOINT + 5


@dataclass(frozen=True)
class Result:
    """How a run ended. A folder is set only if this run reached its stage, so that an old verdict is never shown."""

    error: SureError | None
    gate: Path | None = None
    register: Path | None = None


class Orchestrator(Protocol):
    """Runs the stages, and returns whether all of them succeeded. DVC is one, and Kubeflow's local runner another."""

    def __call__(self, config: Config, variables: Mapping[str, str], scratch: Path) -> bool: ...


def run_with_dvc(config: Config, variables: Mapping[str, str], scratch: Path) -> bool:
    return dvc.reproduce(variables[env.LAST_STAGE], _SECONDS_TO_STOP)


def run_pipeline(orchestrator: Orchestrator, until: str, overrides: Sequence[str], *, in_containers: bool) -> Result:
    require_stage(until)
    if not workspace.PARAMS.is_file():
        params.load_config()  # It names the remedy, and no folder that is not a workspace gets a lock.
    with workspace.run_lock(), tempfile.TemporaryDirectory() as scratch:
        freshness.withdraw_verdict()
        shutil.rmtree(workspace.ARTIFACTS / "resolve", ignore_errors=True)
        path = Path(scratch, "journal.jsonl")
        variables = journal.environment(path, until, overrides)
        if (config := params.load_config(overrides)).train.gpus and not in_containers:
            variables[env.REQUIRE_GPU] = "1"
        with processes.environment(variables), _stopping_on_signals():
            succeeded = orchestrator(config, variables, Path(scratch))
            succeeded = succeeded or journal.was_stopped()
        entries = journal.read(path)
    folders = next((entry.folders for entry in reversed(entries) if entry.stage in ("gate", "register")), {})
    if failed := next((entry for entry in entries if entry.exit_code), None):
        return Result(_ERRORS.get(failed.exit_code, SureError)(failed.message), folders.get("gate"))
    if not succeeded:
        return Result(SureError("The run failed; the cause is printed above. Finished stages are kept."))
    if unchanged := [stage for stage in stages_until(until) if stage not in (entry.stage for entry in entries)]:
        say(f"Unchanged, so not run again: {', '.join(unchanged)}.")
    if until == "gate" and not folders:  # Only DVC skips an unchanged gate.
        folders = {"gate": workspace.ARTIFACTS / "gate"}
    return Result(None, folders.get("gate"), folders["register"] if until == "register" else None)


@contextlib.contextmanager
def _stopping_on_signals() -> Iterator[None]:
    """Neither orchestrator passes a signal on to its stage. A calling program keeps its own children and handlers."""
    others = processes.descendants()

    def interrupt(*_: object) -> None:
        signals.ignore_stop_signals()
        processes.stop_stages(_SECONDS_TO_STOP, others)
        raise SureError("Interrupted. Finished work is kept; run the same command to continue.")

    numbers = signals.STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
