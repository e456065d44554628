"""Workspaces in which the pipeline has already run. Each is made once, and copied for each test."""

import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import filelock
import pytest

from tests.support import toy
from tests.support.driving import BIN, command, read_json, run_stages


@pytest.fixture(scope="session")
def _run_to_the_gate(tmp_path_factory, tiny_model):
    folder = tmp_path_factory.mktemp("gated")
    toy.write_workspace(folder, tiny_model)
    with contextlib.chdir(folder):
        run_stages("train.engine=torch", until="gate")
    return folder


@pytest.fixture
def gated_workspace(_run_to_the_gate, tmp_path):
    """A workspace that has been run as far as the gate. `outside` holds its adapter as another trainer would."""
    shutil.copytree(_run_to_the_gate, tmp_path, dirs_exist_ok=True)
    shutil.copytree("artifacts/train/model", "outside", ignore=shutil.ignore_patterns("base_model.json"))
    Path("outside/optimizer.pt").write_text("Left by another trainer.")
    Path("outside/adapter_config.json").write_text(Path("outside/adapter_config.json").read_text() + "\n")


@pytest.fixture(scope="session")
def first_run(tiny_model):
    """A whole `sure run` under DVC, made once for all test processes. Its folder is moved afterwards."""
    folder = tiny_model.with_name("first-run")
    moved_folder = tiny_model.with_name("moved")
    record = tiny_model.with_name("first-run.json")
    with filelock.FileLock(f"{folder}.lock"):
        if not record.exists():
            result = _run_under_dvc(folder, tiny_model)
            folder.rename(moved_folder)
            record.write_text(json.dumps({"stdout": result.stdout, "stderr": result.stderr, "text": result.text}))
    return SimpleNamespace(**read_json(record), folder=moved_folder)


def _run_under_dvc(folder, model):
    """Makes a toy workspace and runs it with DeepSpeed. Returns the finished process."""
    folder.mkdir()
    toy.write_workspace(folder, model)
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    result = command(folder, "sure", "run", "--set", "train.engine=deepspeed")
    assert result.returncode == 0, result.text

    # With the override in the file, a plain `sure run` has the same settings.
    params = read_json(folder / "params.yaml")
    params["train"]["engine"] = "deepspeed"
    (folder / "params.yaml").write_text(json.dumps(params))
    return result


@pytest.fixture
def finished(first_run, tmp_path):
    """The current folder, as a copy of the workspace of `first_run`."""
    shutil.copytree(first_run.folder, tmp_path, dirs_exist_ok=True)
    return tmp_path


@pytest.fixture
def from_wheel(wheel):
    """The environment of a shell in which `sure` is the built wheel's."""
    return os.environ | {"PYTHONPATH": str(wheel), "PATH": f"{BIN}:{os.environ['PATH']}", "COLUMNS": "110"}
