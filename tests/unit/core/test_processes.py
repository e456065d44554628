"""No child process outlives its parent, and a caller's own process is left as it was."""

import os
import subprocess
import sys

import psutil
import pytest

from sure_pipeline.core import processes
from tests.support.services import eventually, is_alive

CHILD = "from sure_pipeline.core import processes; import os, time; processes.exit_with_parent(); time.sleep(600)"
PARENTS = {
    "worker": f"child = processes.Worker([sys.executable, '-c', {CHILD!r}], os.environ)",
    "server": "group = processes.ProcessGroup(); child = group.start(['sleep', 600], os.environ)",
}


@pytest.mark.parametrize("kind", PARENTS)
def test_a_child_ends_when_its_parent_is_killed(kind):
    code = f"import os, sys; from sure_pipeline.core import processes; {PARENTS[kind]}; print(child.pid); child.wait()"
    with subprocess.Popen([sys.executable, "-uc", code], stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
        assert is_alive(child)
        parent.kill()
    assert eventually(lambda: not is_alive(child))


# Like a data loader, the forked child ignores SIGTERM and never exits by itself.
FORKING_WORKER = """
import os, signal, sys, time
from sure_pipeline.core import processes
processes.exit_with_parent()
if os.fork() == 0:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if "own session" in sys.argv:
        os.setsid()
    print(os.getpid(), flush=True)
    time.sleep(600)
sys.stdin.read()
os._exit(1)
"""


def start_forking_worker(*arguments):
    command = [sys.executable, "-c", FORKING_WORKER, *arguments]
    return processes.Worker(command, os.environ, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_a_workers_child_ends_with_it_without_help_from_the_parent(ending):
    with start_forking_worker() as worker:
        child = int(worker.stdout.readline())
        assert is_alive(child)
        if ending == "kill":
            worker.kill()
    assert eventually(lambda: not is_alive(child))


def test_stopping_a_dead_worker_kills_a_child_that_left_its_session_but_not_another_workers():
    with start_forking_worker("own session") as worker, start_forking_worker() as other:
        child = int(worker.stdout.readline())
        others_child = int(other.stdout.readline())
        worker.kill()
        worker.wait()
        assert is_alive(child)
        worker.stop(0)
        assert not is_alive(child)
        assert is_alive(others_child)


def test_stop_kills_what_ignores_the_signal_and_its_descendants():
    with subprocess.Popen(["sh", "-c", 'trap "" TERM; sleep 600 & echo $!; wait'], stdout=subprocess.PIPE) as child:
        grandchild = int(child.stdout.readline())
        processes.stop([child], 0.1)
    assert eventually(lambda: not is_alive(grandchild) and not is_alive(child.pid))


def test_only_the_variables_that_were_set_are_restored(monkeypatch):
    monkeypatch.setenv("REPLACED", "before")
    with processes.temporary_environment({"REPLACED": "within", "ADDED": "within"}):
        assert os.environ["REPLACED"] == "within"
        assert os.environ["ADDED"] == "within"
        monkeypatch.setenv("ANOTHER_THREADS", "kept")

    assert os.environ["REPLACED"] == "before"
    assert "ADDED" not in os.environ
    assert os.environ["ANOTHER_THREADS"] == "kept"


def test_importing_the_package_leaves_the_garbage_collector_alone():
    code = "import gc; before = gc.get_threshold(); import sure_pipeline.api; assert gc.get_threshold() == before"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_low_limit_on_open_files_is_raised():
    code = """
import resource
from sure_pipeline.core import machine
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 2048))
print(machine.allow_open_files(), len([open("/dev/null") for _ in range(1100)]))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "2048 1100\n"


def test_stop_does_not_wait_for_a_process_that_nobody_reaps():
    with subprocess.Popen(["sh", "-c", "sleep 600 & echo $!; exec sleep 600"], stdout=subprocess.PIPE) as parent:
        unreaped = psutil.Process(int(parent.stdout.readline()))
        assert eventually(lambda: psutil.Process(parent.pid).name() == "sleep")
        processes.stop([unreaped], 3600)
        assert unreaped.status() == psutil.STATUS_ZOMBIE
        parent.kill()
