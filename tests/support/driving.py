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
    result = subprocess.run([BIN / words[0], *words[1:]], cwd=folder, env=env, capture_output=True, text=True)
    result.text = result.stdout + result.stderr
    return result


def sure(*arguments):
    out, err = io.StringIO(), io.StringIO()
    code = 0
    argv = mock.patch.object(sys, "argv", ["sure", *map(str, arguments)])
    with argv, contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main()
        except SystemExit as stop:
            code = stop.code
    return SimpleNamespace(code=code, out=out.getvalue(), err=err.getvalue())


def run_stages(*overrides, until="register", skip=()):
    folders = {stage: Path("artifacts", stage) for stage in STAGES}
    with mock.patch.dict(os.environ, SURE_LAST_STAGE=until):
        run_stage("resolve", json.dumps({"overrides": overrides}), folders, folders["resolve"])
    for stage in list(STAGES)[1 : list(STAGES).index(until) + 1]:
        if stage not in skip:
            run_stage(stage, (folders["resolve"] / f"{stage}.json").read_text(), folders, folders[stage])


def stages_run(result):
    return re.findall(r"^ *([a-z]+) +[\d.]+ (?:s|min|h)(?:  |$)", result.text, re.MULTILINE)


def versions(folder, env=None):
    return json.loads(command(folder, "sure", "models", "list", "--json", env=env).stdout)


def read_json(path):
    return json.loads(Path(path).read_text())


def rerun(*overrides):
    """All that follows training."""
    run_stages("train.engine=torch", *overrides, skip=("curate", "annotate", "validate", "train"))
