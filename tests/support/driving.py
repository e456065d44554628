"""Ways to run the product: as a user's process, or quickly in this one."""

import contextlib
import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from sure_pipeline.cli.main import main
from sure_pipeline.run.graph import STAGES
from sure_pipeline.run.runner import run_stage

BIN = Path(sys.executable).parent


def command(folder, *words, env=None):
    """Runs a program of this Python environment, and returns the process with all that it printed as `text`.

    Args:
        folder: The folder to run it in.
        words: The program's name and its arguments.
        env: Its whole environment, if not this process's.
    """
    result = subprocess.run([BIN / words[0], *words[1:]], cwd=folder, env=env, capture_output=True, text=True)
    result.text = result.stdout + result.stderr
    return result


def sure(*arguments):
    """Runs the `sure` command in this process, and returns its exit `code`, `out` and `err`."""
    out = io.StringIO()
    err = io.StringIO()
    code = 0
    argv = mock.patch.object(sys, "argv", ["sure", *map(str, arguments)])
    with argv, contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main()
        except SystemExit as stop:
            code = stop.code
    return SimpleNamespace(code=code, out=out.getvalue(), err=err.getvalue())


def as_options(overrides):
    """Returns the arguments that give a command these overrides of its settings."""
    options = []
    for override in overrides:
        options += ["--set", override]
    return options


def run_stages(*overrides, until="register", skip=()):
    """Runs the stages in order, in this process and in the current folder, with no engine and so no stage cache.

    Args:
        overrides: Settings, as `--set` takes them.
        until: The last stage to run.
        skip: Stages whose outputs are already in `artifacts`.
    """
    folders = {stage: Path("artifacts", stage) for stage in STAGES}
    with mock.patch.dict(os.environ, SURE_LAST_STAGE=until):
        run_stage("resolve", json.dumps({"overrides": overrides}), folders, folders["resolve"])
    names = list(STAGES)
    for stage in names[1 : names.index(until) + 1]:
        if stage not in skip:
            plan = (folders["resolve"] / f"{stage}.json").read_text()
            run_stage(stage, plan, folders, folders[stage])


def stages_run(result):
    """Returns the stages that a `sure run`, given as the result of `command`, reports having run."""
    # A line that starts with a stage and its duration, such as "train  12.5 s".
    return re.findall(r"^ *([a-z]+) +[\d.]+ (?:s|min|h)(?:  |$)", result.text, re.MULTILINE)


def versions(folder="."):
    """Returns the versions in a workspace's registry, as `sure models list --json` gives them."""
    with contextlib.chdir(folder):
        return json.loads(sure("models", "list", "--json").out)


def read_json(path):
    """Returns the value in a JSON file."""
    return json.loads(Path(path).read_text())


def rerun(*overrides):
    """Runs all that follows training again, with these overrides."""
    run_stages("train.engine=torch", *overrides, skip=("curate", "annotate", "validate", "train"))
