"""Runs the compiled pipeline on this machine, through `kfp.local`."""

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
from sure_pipeline.core.workspace import resource
from sure_pipeline.run import journal


def run_in_processes() -> bool:
    from kfp import local

    with processes.environment({env.WITHOUT_CONTAINERS: "1"}):
        return run_pipeline(local.SubprocessRunner(use_venv=False), _pipeline_root())


def run_pipeline(runner: object, root: Path, **parameters: object) -> bool:
    from kfp import components, local

    compiled = resource("pipelines/retrain.yaml").read_text(encoding="utf-8")
    # Retries are for pre-empted pods. Here they would only repeat an error.
    pipeline = components.load_component_from_text(re.sub(r"maxRetryCount: \d+", "maxRetryCount: 0", compiled))
    with contextlib.redirect_stdout(_StageLines()), warnings.catch_warnings(), _quiet_log():
        warnings.simplefilter("ignore")  # The warnings are about settings that only a cluster applies.
        local.init(runner, pipeline_root=str(root), enable_caching=True, cache_root=str(root / "cache"))
        try:
            pipeline(**parameters)
        except RuntimeError:
            return False
    return True


@contextlib.contextmanager
def _quiet_log() -> Iterator[None]:
    def matters(record: logging.LogRecord) -> bool:
        # A run stops early by failing the next task, and a stage's own error says more than the runner's does.
        is_explained = journal.was_stopped() or (journal.has_failure() and not progress.is_verbose())
        return record.levelno > logging.INFO and not is_explained

    logging.getLogger().addFilter(matters)
    try:
        yield
    finally:
        logging.getLogger().removeFilter(matters)


def _pipeline_root() -> Path:
    """Returns the pipeline root by a path that lacks the word python3, which `kfp.local` would rewrite."""
    for folder in (Path.cwd(), Path("/proc/self/cwd")):
        if "python3" not in str(folder) and folder.is_dir():
            return folder / workspace.KFP
    raise InputError("kfp.local cannot work in a folder whose path holds the word python3. Move the workspace.")


class _StageLines(io.TextIOBase):
    """Forwards what the stages print, without the executor's log lines and its dump of every plan."""

    def __init__(self) -> None:
        self._pending = ""
        self._in_dump = False

    def write(self, text: str) -> int:
        *lines, self._pending = (self._pending + text).split("\n")
        for line in (indented.removeprefix("    ") for indented in lines):
            if line.startswith("[KFP Executor"):
                self._in_dump = line.endswith("executor_input:")
            elif self._in_dump:
                self._in_dump = line != "}"
            elif line.strip("- []"):
                sys.stderr.write(f"{line}\n")
        return len(text)
