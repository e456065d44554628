"""How a training's MLflow run ends."""

import json
import os
import signal
import time

import pytest
from mlflow import MlflowClient

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core import digests, signals, workspace
from sure_pipeline.core.errors import SureError
from sure_pipeline.registry.store import open_registry
from sure_pipeline.run import tracking
from tests.support.killing import die, is_killed

CONFIG = RegistryConfig()


@pytest.fixture(autouse=True)
def _destination():
    tracking.set_destination(CONFIG, CONFIG)
    with open_registry(CONFIG):  # This process has a quicker way to make the database than its copies.
        pass


def train(after_first_step=lambda: None):
    tracker = tracking.Tracker(digests.of_value(CONFIG))
    with tracker.training():
        tracker.log({"loss": 1.0}, 1)
        after_first_step()
        tracker.finish("model")


def list_runs():
    with open_registry(CONFIG) as registry:
        experiment = registry.client.get_experiment_by_name(CONFIG.name)
        return registry.client.search_runs([experiment.experiment_id])


def list_statuses():
    return sorted(run.info.status for run in list_runs())


@pytest.mark.parametrize(
    ("error", "status"),
    [(SureError, "FAILED"), (MemoryError, "FAILED"), (KeyboardInterrupt, "KILLED"), (SystemExit, "KILLED")],
)
def test_any_exception_ends_the_run_and_a_later_training_leaves_it_so(error, status):
    def fail():
        raise error("Stopped.")

    with pytest.raises(error):
        train(fail)
    assert list_statuses() == [status]

    train()
    assert list_statuses() == sorted([status, "FINISHED"])


def test_sigterm_ends_the_run_as_killed_even_if_a_library_wraps_it():
    def be_stopped():
        try:
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(60)
        except KeyboardInterrupt as interrupt:
            raise RuntimeError("A library failed.") from interrupt

    def train_as_a_stage():
        signals.interrupt_once()
        with pytest.raises(KeyboardInterrupt):
            train(be_stopped)

    assert not is_killed(train_as_a_stage)
    assert list_statuses() == ["KILLED"]


def test_the_next_training_ends_a_run_that_a_kill_left_open():
    assert is_killed(train, die)
    assert list_statuses() == ["RUNNING"]

    train()

    assert list_statuses() == ["FINISHED", "KILLED"]
    assert not list(workspace.HISTORY.glob("*.running"))


def test_an_open_run_is_remembered_while_its_server_is_down(monkeypatch):
    def fail(*_):
        raise RuntimeError("The server is down.")

    assert is_killed(train, die)
    with monkeypatch.context() as outage:
        outage.setattr(MlflowClient, "get_run", fail)
        train()
    assert "RUNNING" in list_statuses()

    train()

    assert "RUNNING" not in list_statuses()


@pytest.mark.parametrize("path", [[], ["registry"]])
def test_a_stored_address_with_a_removed_key_still_gets_the_figures(path):
    train()
    file = workspace.HISTORY / "model.tracked"
    stored = json.loads(file.read_text())
    section = stored
    for key in path:
        section = section[key]
    section["removed"] = 1
    file.write_text(json.dumps(stored))

    tracking.Tracker("model").log({"gate/passed": 1.0})

    [run] = list_runs()
    assert run.data.metrics["gate/passed"] == 1
