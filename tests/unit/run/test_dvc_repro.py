"""How the real DVC is stopped and started again, with shell commands for stages."""

import functools
import json
import os
import random
import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from dvc.exceptions import DvcException
from dvc.repo import Repo

from sure_pipeline.config.params import read_yaml
from sure_pipeline.core import workspace
from sure_pipeline.run import dvc, dvc_repro
from tests.support.driving import BIN
from tests.support.services import eventually, have_ended, is_alive

RWLOCK = Path(".dvc/tmp/rwlock")
LOCK = Path("dvc.lock")
# Like training, it prints as it stops, and takes a while to save: until the test lets it.
STAGE = """
import pathlib, time
from sure_pipeline.core import progress, signals
signals.interrupt_once()
try:
    pathlib.Path("started").touch()
    time.sleep(600)
except KeyboardInterrupt:
    progress.say("Stopping.")
    pathlib.Path("saving").touch()
    while not pathlib.Path("may-finish").exists():
        time.sleep(0.01)
    pathlib.Path("saved").touch()
"""
RUN = """
from sure_pipeline.run import dvc, pipeline
with pipeline._stopping_on_signals():
    dvc.reproduce("long", 60)
"""


@pytest.fixture(autouse=True)
def project(monkeypatch):
    monkeypatch.delenv("SHELL", raising=False)  # As under cron, or in a container.
    as_shipped = read_yaml(workspace.resource("dvc.yaml"))["vars"][0]["sure"]
    Path("input").write_text("data")
    Path("stage.py").write_text(STAGE)
    stages = {
        "copy": {"cmd": "cp input output && echo ran >> runs", "deps": ["input"], "outs": ["output"]},
        "long": {"cmd": as_shipped.replace("sure stage", "python stage.py"), "deps": ["output"]},
    }
    Path("dvc.yaml").write_text(json.dumps({"stages": stages}))
    dvc.prepare(Path())
    workspace.LOGS.mkdir(parents=True)


def reproduce():
    with Repo() as repo:
        repo.reproduce("copy")


def test_a_sound_dvc_lock_is_left_alone():
    reproduce()
    whole = LOCK.read_bytes()

    assert dvc_repro.repair_locks() is None
    assert LOCK.read_bytes() == whole


def test_dvc_lock_cut_short_anywhere_is_written_again():
    reproduce()
    whole = LOCK.read_bytes()
    for length in [0, *random.Random(0).sample(range(len(whole)), 12)]:
        LOCK.write_bytes(whole[:length])
        runs_before = Path("runs").read_text()

        moved_to = dvc_repro.repair_locks()
        reproduce()

        assert Path("output").read_text() == "data"
        assert "md5" in read_yaml(LOCK)["stages"]["copy"]["outs"][0]
        if moved_to:  # What is left may also be valid, and DVC may then run the stage that was cut.
            assert moved_to.read_bytes() == whole[:length]
            assert Path("runs").read_text() == runs_before


@pytest.mark.parametrize("left", ["", '{"write": {"out'])
def test_claims_that_were_cut_short_are_dropped(left):
    reproduce()
    RWLOCK.write_text(left)
    Path("input").write_text("new")
    with pytest.raises(DvcException, match="failed to reproduce"):
        reproduce()
    dvc_repro.repair_locks()
    reproduce()
    assert Path("output").read_text() == "new"


def start_run(*launcher, **streams):
    """Starts a run, and waits until its stage works. Returns the run's process and its descendants."""
    reset_sighup = functools.partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)  # The tests may run under nohup.
    run = subprocess.Popen([*launcher, sys.executable, "-c", RUN], process_group=0, preexec_fn=reset_sighup, **streams)
    assert eventually(Path("started").exists)
    return run, psutil.Process(run.pid).children(recursive=True)


def let_the_stage_save():
    Path("may-finish").touch()


def ignores_signal(pid, number):
    """Asks the kernel, which discards an ignored signal as it is sent."""
    status = Path(f"/proc/{pid}/status").read_text()
    mask = int(re.search(r"SigIgn:\s*(\w+)", status)[1], 16)
    return bool(mask & (1 << (number - 1)))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name)
def test_a_signal_to_the_whole_group_waits_for_the_save_even_with_the_terminal_closed(number):
    terminal, its_end = os.openpty()
    run, children = start_run(stderr=its_end)
    os.close(its_end)
    os.close(terminal)

    os.killpg(run.pid, number)

    assert eventually(Path("saving").exists)
    assert run.poll() is None
    let_the_stage_save()
    assert run.wait() > 0
    assert Path("saved").exists()
    assert have_ended(children)


def test_a_killed_run_stops_its_stage():
    run, children = start_run()

    run.kill()
    run.wait()

    assert eventually(Path("saving").exists)
    let_the_stage_save()
    assert eventually(lambda: have_ended(children))
    assert Path("saved").exists()


def test_under_nohup_nothing_reacts_to_a_closed_terminal():
    run, children = start_run("nohup", stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)

    os.killpg(run.pid, signal.SIGHUP)

    for process in [run, *children]:
        assert is_alive(process.pid)
        assert ignores_signal(process.pid, signal.SIGHUP)
    assert not Path("saving").exists()

    # Another stop signal still works.
    run.terminate()
    assert eventually(Path("saving").exists)
    let_the_stage_save()
    run.wait()
    assert Path("saved").exists()
    assert have_ended(children)


def test_the_claims_of_another_dvc_hold_until_it_is_killed_even_if_nobody_reaps_it(capfd):
    environment = os.environ | {"PATH": workspace.search_path()}
    with subprocess.Popen([BIN / "dvc", "repro", "long"], process_group=0, env=environment) as other:
        try:
            assert eventually(Path("started").exists)
            assert not dvc.reproduce("copy", 1)
            assert "is busy" in capfd.readouterr().err
        finally:
            os.killpg(other.pid, signal.SIGKILL)
        assert eventually(lambda: not is_alive(other.pid))
        assert psutil.pid_exists(other.pid)
        assert dvc.reproduce("copy", 1)


@pytest.mark.parametrize("heir", ["another program", "the new run"])
def test_a_claim_whose_pid_has_been_reused_is_dropped(heir):
    claim = {"pid": os.getppid(), "cmd": "dvc repro copy"}
    if heir == "the new run":
        claim = {"pid": os.getpid(), "cmd": " ".join(["dvc", *psutil.Process().cmdline()])}
    reproduce()
    RWLOCK.write_text(json.dumps({"write": {str(Path("output").absolute()): claim}}))
    with pytest.raises(DvcException, match="failed to reproduce"):
        reproduce()
    dvc_repro.repair_locks()
    reproduce()
