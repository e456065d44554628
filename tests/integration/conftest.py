import contextlib
import shutil
from pathlib import Path

import pytest

from tests.support import toy
from tests.support.driving import run_stages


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
