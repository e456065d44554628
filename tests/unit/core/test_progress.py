"""What a stage shows while it works. The clock is a stand-in that each test moves."""

import contextlib
import os
import pty
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sure_pipeline.core import progress
from sure_pipeline.core.errors import BlockedError, InputError
from sure_pipeline.core.progress import Progress


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now, time=lambda: clock.now))
    return clock


def run_ten_steps(clock, seconds_a_step):
    with progress.stage("train"):
        progress.detail("on one rank")
        steps = Progress("steps", 10)
        for _ in range(10):
            clock.now += seconds_a_step
            steps.advance()
        progress.summarize("10 steps")


def read_until_closed(terminal):
    shown = b""
    # Once the other end is closed, Linux raises an error in place of returning nothing.
    with os.fdopen(terminal, "rb", buffering=0) as screen, contextlib.suppress(OSError):
        for chunk in iter(lambda: screen.read(4096), b""):
            shown += chunk
    return shown.decode()


def test_a_short_stage_prints_one_line(clock, capsys):
    run_ten_steps(clock, seconds_a_step=6)
    assert capsys.readouterr().err == "train       60 s  10 steps\n"


def test_a_long_stage_also_shows_signs_of_life(clock, capsys):
    run_ten_steps(clock, seconds_a_step=24)
    assert capsys.readouterr().err == "  steps: 5/10, about 2 min left\ntrain      4 min  10 steps\n"


def test_verbose_shows_the_details(clock, capsys, monkeypatch):
    monkeypatch.setenv("SURE_VERBOSE", "1")
    run_ten_steps(clock, seconds_a_step=1)
    lines = ["== train", "  on one rank", "  steps: 0/10", "  steps: 10/10 in 10 s", "train       10 s  10 steps"]
    assert capsys.readouterr().err.splitlines() == lines


def test_on_a_terminal_a_bar_becomes_the_stages_line(clock, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    reading, writing = pty.openpty()
    with os.fdopen(writing, "w") as terminal, contextlib.redirect_stderr(terminal):
        run_ten_steps(clock, seconds_a_step=60)

    frames = read_until_closed(reading).split("\r\x1b[K")
    assert "train    [########        ] steps: 5/10, about 5 min left" in frames
    assert [frame for frame in frames if "\n" in frame] == ["train     10 min  10 steps\r\n"]


@pytest.mark.parametrize(
    ("error", "word"),
    [(InputError("No."), "failed"), (BlockedError("No."), "stopped"), (KeyboardInterrupt(), "stopped")],
)
def test_a_stage_that_does_not_finish_says_so_and_hides_no_warning(clock, capsys, error, word):
    with pytest.raises(type(error)), progress.stage("gate"):
        progress.say("Warning: look.")
        raise error
    assert capsys.readouterr().err == f"Warning: look.\ngate         0 s  {word}\n"


@given(start_up=st.floats(0, 200), pace=st.floats(0.01, 2), total=st.integers(40, 300), resumed=st.integers(0, 1000))
def test_the_time_left_is_not_misled_by_a_slow_start_or_by_resuming(clock, start_up, pace, total, resumed):
    steps = Progress("steps", total=resumed + total, done=resumed)
    clock.now += start_up

    estimates = 0
    for done in range(1, total):
        clock.now += pace
        steps.advance()
        seconds_left = steps.seconds_left()
        if seconds_left is not None:
            estimates += 1
            assert seconds_left == pytest.approx(pace * (total - done))
    assert estimates > 0.8 * total


def test_the_time_left_leaves_out_each_start_of_a_server(clock):
    steps = Progress("answers", total=40)
    for _ in range(2):
        with steps.paused():
            clock.now += 360
        clock.now += 8
        steps.advance(4)

        assert steps.seconds_left() == pytest.approx(2 * (40 - steps._counts[-1]))
