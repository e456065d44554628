"""The tests of `make test-vllm`, which need a real `vllm` on PATH. They fail without it."""

import contextlib
import shutil
from unittest import mock

import pytest

from sure_pipeline.inference.servers import programs
from tests.support import guides, tiny_model, toy
from tests.support.driving import run_stages

# Compiling would take minutes at each start.
ON_VLLM = ("train.engine=torch", "generate.engine=vllm", "generate.vllm_args=[--enforce-eager]")


@pytest.fixture(scope="session", autouse=True)
def _require_vllm():
    programs.require_installed("vllm")


@pytest.fixture(scope="session")
def _run_on_vllm(tmp_path_factory):
    model = tmp_path_factory.mktemp("model")
    with mock.patch.dict(tiny_model.SIZES, head_dim=32):  # vLLM has no kernel for smaller heads.
        tiny_model.build(model)
    folder = tmp_path_factory.mktemp("workspace")
    toy.write_workspace(folder, model)
    with contextlib.chdir(folder):
        guides.edit_settings({"train": {"epochs": 6}})  # After three, this model's answers still depend on rounding.
        run_stages(*ON_VLLM)
    return folder


@pytest.fixture
def gated_on_vllm(_run_on_vllm, tmp_path):
    """The current folder, as a workspace whose whole run was on vLLM, and has registered version 1."""
    shutil.copytree(_run_on_vllm, tmp_path, dirs_exist_ok=True)
