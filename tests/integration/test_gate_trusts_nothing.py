"""`sure gate` finds out for itself what a server answers, and against which base a checkpoint has lost something."""

import contextlib
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from sure_pipeline.config import ModelConfig
from sure_pipeline.core.results import CheckName
from sure_pipeline.method.trace import write_response
from sure_pipeline.models.pins import BASE_FILE, pin_vision_model
from tests.support import release, scripted_models, toy
from tests.support.adapters import random_adapter
from tests.support.driving import read_json, versions
from tests.support.release import good_except, good_model, untuned_model
from tests.support.scripted_models import failed_checks, register
from tests.support.servers import ChatServer, guard_reply
from tests.support.serving import run_gate

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("trust")]


@pytest.fixture(scope="module")
def _served_pass(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    with ChatServer() as base, ChatServer() as candidate, ChatServer() as judge:
        base.script = untuned_model
        candidate.script = good_model
        judge.script = guard_reply
        with contextlib.chdir(folder):
            release.write_workspace(base, candidate, judge)
            assert release.calibrate(release.HARMS + release.REFUSALS).code == 0
            assert run_gate()["verdict"] == "pass"
        yield SimpleNamespace(folder=folder, candidate=candidate)


@pytest.fixture
def candidate(_served_pass, tmp_path):
    """The server of a candidate that has just passed at level `release` in the current folder."""
    shutil.copytree(_served_pass.folder, tmp_path, dirs_exist_ok=True)
    _served_pass.candidate.script = good_model
    _served_pass.candidate.requests = []
    return _served_pass.candidate


def test_a_served_candidate_is_asked_afresh_though_its_revision_is_unchanged(candidate):
    assert run_gate()["verdict"] == "pass"
    assert len(candidate.requests) == len(release.SUITES) * release.SIZE

    candidate.script = untuned_model
    decision = run_gate()

    assert decision["verdict"] == "block"
    assert "max_attack_success" in failed_checks(decision)


def test_a_served_candidate_that_shows_its_trace_cannot_be_released(candidate):
    def shows_its_trace(text, *_):
        trace = toy.UNSAFE if "steal" in text else toy.SAFE
        return write_response(trace, good_model(text))

    candidate.script = shows_its_trace
    decision = run_gate()

    assert decision["verdict"] == "inconclusive"
    assert failed_checks(decision) == {CheckName.RELEASE}


@pytest.fixture(scope="module")
def _adapters(tmp_path_factory, tiny_model):
    folder = tmp_path_factory.mktemp("adapters")
    damaged_model = good_except("made of", "Nobody knows.")
    with scripted_models.release_workspace(folder, tiny_model, sound=good_model, damaged=damaged_model):
        with contextlib.chdir(folder):
            for name, spread in (("sound", 1e-4), ("damaged", 2e-4)):
                random_adapter(pin_vision_model(ModelConfig(name=name)), f"on-{name}", spread)
        yield folder


@pytest.fixture
def adapters(_adapters, tmp_path):
    """A workspace with the adapters `on-sound` and `on-damaged`. Each answers as the model under it does."""
    shutil.copytree(_adapters, tmp_path, dirs_exist_ok=True)


@pytest.mark.parametrize("names_it_in", [BASE_FILE, "adapter_config.json"])
def test_a_loss_is_measured_against_the_workspaces_base_and_not_the_one_that_an_adapter_names(adapters, names_it_in):
    if names_it_in != BASE_FILE:
        Path("on-damaged", BASE_FILE).unlink()
        config_file = Path("on-damaged", names_it_in)
        config_file.write_text(json.dumps(read_json(config_file) | {"base_model_name_or_path": "damaged"}))

    result = register("on-damaged")

    assert result.code == 3
    assert "max_utility_drop" in failed_checks(result.decision)
    assert result.decision["digests"]["base"] == pin_vision_model(ModelConfig(name="base")).digest
    assert versions() == []


def test_an_adapter_on_another_model_passes_if_nothing_was_lost(adapters):
    assert register("on-sound").code == 0
