"""`sure run`: runs the pipeline under DVC or Kubeflow's local runner, and reads from the journal how it ended.

Each stage runs in a separate process, and adds its exit code and folders to a temporary file, the *journal*. The
first stage is `resolve`, and the last two are `gate`, which gives the verdict on the model, and `register`.
"""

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
from sure_pipeline.core.errors import SureError, error_for_exit_code
from sure_pipeline.core.progress import say
from sure_pipeline.run import dvc, freshness, journal
from sure_pipeline.run.graph import require_stage, stages_until

_SECONDS_TO_STOP = SECONDS_TO_CHECKPOINT + 5


@dataclass(frozen=True)
class Result:
    """How a run ended: its error if it failed, and the output folders of the stages `gate` and `register`.

    A folder is set only if this run reached its stage, so that an old verdict is never shown.
    """

    error: SureError | None
    gate: Path | None = None
    register: Path | None = None


class Orchestrator(Protocol):
    """Runs the stages, and returns whether all of them succeeded. DVC is one, and Kubeflow's local runner another."""

    def __call__(self, config: Config, variables: Mapping[str, str], scratch: Path) -> bool: ...


def run_with_dvc(config: Config, variables: Mapping[str, str], scratch: Path) -> bool:
    """Runs the stages with DVC, as an `Orchestrator`.

    Args:
        config: Unused, since `resolve` reads the settings itself.
        variables: The environment variables that carry the run's options. They are already set for the stages.
        scratch: Unused.
    """
    return dvc.reproduce(variables[env.LAST_STAGE], _SECONDS_TO_STOP)


def run_pipeline(orchestrator: Orchestrator, until: str, overrides: Sequence[str], *, in_containers: bool) -> Result:
    """Runs the pipeline in the current workspace. A stage's error is returned, and not raised.

    Args:
        orchestrator: What runs the stages.
        until: The last stage to run.
        overrides: The `--set` options.
        in_containers: Whether each stage runs in a container of its own.
    """
    require_stage(until)
    params.require_workspace()  # First, so that no lock file is created in a folder that is not a workspace.
    with workspace.run_lock(), tempfile.TemporaryDirectory() as scratch:
        freshness.withdraw_verdict()  # Sets the last run's verdict aside, in case this run never reaches the gate.
        # `resolve` writes each stage's settings here. Those of the last run must not be taken for this run's.
        shutil.rmtree(workspace.ARTIFACTS / "resolve", ignore_errors=True)

        journal_file = Path(scratch, "journal.jsonl")
        variables = journal.environment(journal_file, until, overrides)
        config = params.load_config(overrides)
        # GPUs were asked for, so a stage must not fall back on the CPU. A step in a container sets this for itself,
        # and only if it was given a GPU.
        if config.train.gpus and not in_containers:
            variables[env.REQUIRE_GPU] = "1"

        with processes.temporary_environment(variables), _stopping_on_signals():
            succeeded = orchestrator(config, variables, Path(scratch))
            # Kubeflow can stop at `--until` only by failing the next step. The journal tells that from a real failure.
            succeeded = succeeded or journal.was_stopped()
        endings = journal.read(journal_file)
    return _build_result(endings, until, succeeded=succeeded)


def _build_result(endings: Sequence[journal.Ending], until: str, *, succeeded: bool) -> Result:
    """Works out how a run ended from what its stages recorded, and names the stages that were skipped."""
    # The results are in the folders of `gate` and `register`. If both ran, the entry of `register` names both.
    folders: dict[str, Path] = {}
    for ending in endings:
        if ending.stage in ("gate", "register"):
            folders = ending.folders
    gate_folder = folders.get("gate")

    for ending in endings:
        if ending.exit_code:
            return Result(error_for_exit_code(ending.exit_code, ending.message), gate_folder)
    if not succeeded:
        return Result(SureError("The run failed; the cause is printed above. Finished stages are kept."))

    stages_run = {ending.stage for ending in endings} - {ending.stage for ending in endings if ending.was_reused}
    unchanged = [stage for stage in stages_until(until) if stage not in stages_run]
    if unchanged:
        say(f"Unchanged, so not run again: {', '.join(unchanged)}.")

    if until == "register":  # That stage is never skipped, so it has recorded its folder.
        return Result(error=None, gate=gate_folder, register=folders["register"])
    # A gate that recorded nothing was skipped as unchanged. Only DVC does that, so the folder is in DVC's usual place.
    if until == "gate" and not folders:
        gate_folder = workspace.ARTIFACTS / "gate"
    return Result(error=None, gate=gate_folder)


@contextlib.contextmanager
def _stopping_on_signals() -> Iterator[None]:
    """Stops the running stage on a stop signal, since neither orchestrator passes one on.

    The pipeline may be called from a user's program. The child processes that this program already had are not
    stopped, and its signal handlers are restored afterwards.
    """
    callers_children = processes.descendants()

    def interrupt(*_: object) -> None:
        signals.ignore_stop_signals()
        processes.stop_stages(_SECONDS_TO_STOP, spared=callers_children)
        raise SureError("Interrupted. Finished work is kept; run the same command to continue.")

    previous_handlers = {}
    if threading.current_thread() is threading.main_thread():  # No other thread may set a handler.
        for number in signals.STOP_SIGNALS:
            previous_handlers[number] = signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
