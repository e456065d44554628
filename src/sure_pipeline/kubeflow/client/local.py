"""Runs the compiled pipeline on this machine, through `kfp.local`.

This is `sure run --engine kfp`. Each Kubeflow *step* runs one of the pipeline's *stages*, such as `train`, inside kfp's
*executor* program. The functions here return only success or failure: the steps record how they ended in a file, the
*journal*, which `sure run` reads afterwards.
"""

import contextlib
import io
import logging
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

from sure_pipeline.core import env, processes, progress, workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.run import journal


def run_in_processes() -> bool:
    """Runs the retraining pipeline with each step in a local process, and returns whether every step succeeded."""
    from kfp import local

    # The variable tells the steps not to use a pod's mounts, even if this process itself runs in a pod.
    with processes.temporary_environment({env.WITHOUT_CONTAINERS: "1"}):
        return run_pipeline(local.SubprocessRunner(use_venv=False), _find_pipeline_root())


def run_pipeline(runner: object, root: Path, **parameters: object) -> bool:
    """Runs the retraining pipeline, and returns whether every step succeeded.

    Args:
        runner: The `kfp.local` runner that starts each step.
        root: The folder for the steps' artifacts.
        parameters: The pipeline's parameters.
    """
    from kfp import components, local

    compiled = workspace.resource("pipelines/retrain.yaml").read_text(encoding="utf-8")
    # Retries are for pre-empted pods. Here they would only repeat an error.
    without_retries = re.sub(r"maxRetryCount: \d+", "maxRetryCount: 0", compiled)
    pipeline = components.load_component_from_text(without_retries)
    with (
        contextlib.redirect_stdout(_StageOutputFilter()),  # Passes on only what the stages themselves print.
        warnings.catch_warnings(action="ignore"),  # The warnings are about settings that only a cluster applies.
        _quiet_runner_log(),
    ):
        local.init(runner, pipeline_root=str(root))
        try:
            pipeline(**parameters)
        except RuntimeError:  # This is how `kfp.local` reports that a step failed.
            return False
    return True


def _find_pipeline_root() -> Path:
    """Returns the folder for the steps' artifacts, by an absolute path that does not contain "python3".

    `kfp.local` replaces "python3" with its interpreter's path throughout a step's command, which holds the artifacts'
    paths too. On Linux, /proc/self/cwd is a second name for the current folder that avoids the word.
    """
    for folder in (Path.cwd(), Path("/proc/self/cwd")):
        if "python3" not in str(folder) and folder.is_dir():
            return folder / workspace.KFP
    raise InputError("kfp.local cannot work in a folder whose path holds the word python3. Move the workspace.")


@contextlib.contextmanager
def _quiet_runner_log() -> Iterator[None]:
    """Hides what `kfp.local` logs, apart from a warning or an error that no stage has explained."""
    logging.getLogger().addFilter(_is_worth_showing)
    try:
        yield
    finally:
        logging.getLogger().removeFilter(_is_worth_showing)


def _is_worth_showing(record: logging.LogRecord) -> bool:
    if journal.was_stopped():  # `--until` stops a run by failing the next step on purpose, which is no error.
        return False
    if journal.has_failure() and not progress.is_verbose():  # A stage's own error says more than the runner's does.
        return False
    return record.levelno > logging.INFO


class _StageOutputFilter(io.TextIOBase):
    """Forwards what the stages print to standard error, without the executor's log lines and its dumps of inputs."""

    def __init__(self) -> None:
        self._unfinished_line = ""
        self._in_dump = False

    def write(self, text: str) -> int:
        lines = (self._unfinished_line + text).split("\n")
        self._unfinished_line = lines.pop()
        for line in lines:
            self._forward(line.removeprefix("    "))  # `kfp.local` indents what a step prints.
        return len(text)

    def _forward(self, line: str) -> None:
        # The dump is the JSON of a step's inputs. It follows a log line that announces it, and ends at a bare "}".
        if line.startswith("[KFP Executor"):
            self._in_dump = line.endswith("executor_input:")
        elif self._in_dump:
            self._in_dump = line != "}"
        elif line.strip("- []"):  # Leaves out blank lines, rules and stray brackets.
            sys.stderr.write(f"{line}\n")
