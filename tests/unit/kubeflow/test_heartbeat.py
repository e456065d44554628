"""A TrainJob's nodes stop once their step is gone, and not before."""

import contextlib
import signal
import time
from types import SimpleNamespace

import pytest

from sure_pipeline.kubeflow.pod import heartbeat
from tests.support import services


@pytest.fixture
def signals(monkeypatch):
    """The signals that the node has sent itself."""
    sent = []
    monkeypatch.setattr(heartbeat.os, "kill", lambda _, number: sent.append(number))
    return sent


@pytest.fixture
def job(monkeypatch, tmp_path):
    """A step and a node with no threads: the test calls `beat` and `check`, and sets the node's clock with `now`."""
    job = SimpleNamespace(now=0)
    actions = []

    def record(action):
        actions.append(action)
        return contextlib.nullcontext()

    monkeypatch.setattr(heartbeat, "_repeat_in_background", record)
    monkeypatch.setattr(heartbeat, "time", SimpleNamespace(monotonic=lambda: job.now, time_ns=time.time_ns))
    heartbeat.send(tmp_path)
    heartbeat.watch(tmp_path)
    job.beat, job.check = actions
    return job


def test_a_node_goes_on_for_as_long_as_its_step_beats(job, signals):
    for _ in range(3):
        job.now += 2 * heartbeat.SECONDS_UNTIL_DEAD
        job.beat()
        job.check()

    assert signals == []


def test_a_node_stops_itself_once_after_a_long_silence(job, signals):
    job.beat()
    job.check()

    job.now += heartbeat.SECONDS_UNTIL_DEAD
    job.check()
    assert signals == []

    job.now += 1
    job.check()
    job.check()
    assert signals == [signal.SIGTERM]


def test_a_step_beats_again_and_again_in_the_background(monkeypatch, tmp_path):
    monkeypatch.setattr(heartbeat, "SECONDS_BETWEEN_BEATS", 0.01)
    file = tmp_path / "heartbeat"

    with heartbeat.send(tmp_path):
        services.eventually(file.exists)
        first_beat = file.read_bytes()
        assert services.eventually(lambda: file.read_bytes() != first_beat)


def test_a_node_watches_in_the_background(monkeypatch, tmp_path, signals):
    monkeypatch.setattr(heartbeat, "SECONDS_BETWEEN_BEATS", 0.01)
    monkeypatch.setattr(heartbeat, "SECONDS_UNTIL_DEAD", 0)

    with heartbeat.watch(tmp_path):
        services.eventually(lambda: signals)

    assert signals == [signal.SIGTERM]
