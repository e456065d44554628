"""Starts, watches and stops child processes, so that none outlives its parent, even after a SIGKILL.

Our own Python workers are started as a `Worker`, and call `exit_with_parent`. Another project's server, such as vLLM,
cannot make that call, so it runs in a `ProcessGroup`. Both rely on a *watchdog*: a small shell process that kills its
whole process group as soon as the process that started it has ended.
"""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import psutil

from sure_pipeline.core import env, workspace
from sure_pipeline.core.errors import InputError, SureError

_SECONDS_TO_STOP = 20
# How much of a failed server's log is shown.
_MAX_LAST_LINES = 12
_MAX_ERROR_LINES = 3
_MAX_LINE_LENGTH = 300
# A line of a log that names an error, as Python or a C++ program prints it.
_ERROR_LINE = re.compile(r"\w(?:Error|Exception): |\berror: |out of memory")
# The watchdog's shell script. Its input is a pipe from the process that it watches. A process that gets SIGKILL can
# run no clean-up of its own, but its pipes do close.
_WATCHDOG = (
    'trap "" TERM INT HUP; '  # Ignore the stop signals.
    "read _; "  # Wait until the pipe closes.
    '[ -z "$1" ] || rm -rf "$1"; '  # Remove the folder that is the first argument, if there is one.
    "kill -s KILL 0"  # Kill this whole process group.
)


class Worker(subprocess.Popen[bytes]):
    """One of our own Python processes. It must call `exit_with_parent`, and its parent must call `stop`."""

    def __init__(self, command: Sequence[str], variables: Mapping[str, str], **streams: Any) -> None:
        """Starts the process.

        Args:
            command: The program and its arguments.
            variables: Its whole environment.
            streams: `stdin`, `stdout` and `stderr`, as for `subprocess.Popen`.
        """
        self._id = uuid.uuid4().hex
        own_variables = {
            env.PARENT_PID: str(os.getpid()),
            env.WORKER_ID: self._id,
            # Otherwise `python -m` would let a downloaded folder in the workspace shadow a library.
            "PYTHONSAFEPATH": "1",
        }
        # The worker gets its own session, so that Ctrl-C reaches only the parent, which then stops the worker cleanly.
        super().__init__(command, env={**variables, **own_variables}, start_new_session=True, **streams)

    def stop(self, seconds: float) -> None:
        """Stops the worker if it still runs, and kills all that it started.

        Args:
            seconds: How long the worker may take to exit after SIGTERM.
        """
        stop([self], seconds)  # The module's function, not this method.
        while True:  # A leftover may start another process before it is killed, so search until none is found.
            leftovers = self._find_leftovers()
            if not leftovers:
                return
            stop(leftovers, seconds=0)
            if any(_is_alive(process) for process in leftovers):
                return  # A process that survives SIGKILL is stuck in the kernel, and will end when it returns.

    def _find_leftovers(self) -> list[psutil.Process]:
        """Finds the processes that this worker started, by the worker's id in the environment that they inherited.

        The process tree cannot show them, since they get a new parent once the worker has ended.
        """
        leftovers = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get(env.WORKER_ID) == self._id:
                    leftovers.append(process)
        return leftovers


def _is_worker_or_its_descendant(process: psutil.Process) -> bool:
    """Returns whether a process has `env.PARENT_PID` set. Each `Worker` is given it, and its descendants inherit it."""
    try:
        return env.PARENT_PID in process.environ()
    except psutil.Error:
        return False


def exit_with_parent() -> None:
    """Arranges that this worker exits when its parent ends, and that its own children are killed when it exits.

    An orphan would keep its GPU memory, and go on writing. Call this only in a process that was started by a `Worker`,
    which puts the parent's pid in the environment.
    """
    _kill_group_on_exit()
    when_gone(int(os.environ[env.PARENT_PID]), lambda: os._exit(1))


def _kill_group_on_exit() -> None:
    """Starts a watchdog that kills this process's group once this process has ended, even by SIGKILL."""
    if os.getpgrp() != os.getpid():
        os.setpgid(0, 0)  # The group must hold nothing but this process and its descendants.
    read_end, write_end = os.pipe()
    subprocess.Popen(["sh", "-c", _WATCHDOG], stdin=read_end, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    os.close(read_end)
    # The fork handler keeps `pipe` referenced, and so open, for as long as this process lives. It closes the pipe in a
    # forked child, such as a data loader, which would otherwise keep the watchdog waiting.
    pipe = os.fdopen(write_end, "wb")
    os.register_at_fork(after_in_child=pipe.close)


def when_gone(pid: int, action: Callable[[], None]) -> None:
    """Calls `action` in another thread once the process `pid` has ended."""

    def watch() -> None:
        try:
            process = psutil.Process(pid)
            while _is_alive(process):
                time.sleep(0.5)
        finally:  # Also if `psutil.Process` raised because the process had already ended.
            action()

    threading.Thread(target=watch, daemon=True).start()


def descendants(pid: int | None = None) -> set[psutil.Process]:
    """Returns a process's children, their children, and so on. By default, those of this process."""
    return set(psutil.Process(pid).children(recursive=True))


def stop(children: Iterable[subprocess.Popen[bytes] | psutil.Process], seconds: float) -> None:
    """Sends SIGTERM to processes and waits. Then kills whatever is left of them and of their descendants.

    Args:
        children: The processes. Any that have ended are skipped.
        seconds: How long they may take to exit.
    """
    signalled = []
    their_descendants = set()
    for child in children:
        if not isinstance(child, psutil.Process) and child.poll() is not None:
            continue  # Its pid may have been reused.
        with contextlib.suppress(psutil.NoSuchProcess):
            signalled.append(psutil.Process(child.pid))
            their_descendants |= descendants(child.pid)
            child.terminate()
    _wait_for_end(signalled, seconds)

    for survivor in (*signalled, *their_descendants):
        with contextlib.suppress(psutil.NoSuchProcess):
            survivor.kill()
    _wait_for_end(signalled, _SECONDS_TO_STOP)

    # Reap our own children, so that they do not stay as zombies.
    own_children = set(signalled) & set(psutil.Process().children())
    psutil.wait_procs(own_children, _SECONDS_TO_STOP)


def stop_stages(seconds: float, spared: Collection[psutil.Process] = ()) -> None:
    """Stops the processes of a run's stages: every descendant of this process but the `Worker`s and their children.

    Each stage stops its own workers. If they were all signalled from here, a training worker's data loaders would die
    before it had saved its checkpoint.

    Args:
        seconds: How long they may take to exit.
        spared: Other descendants to leave alone.
    """
    not_spared = [process for process in descendants() if process not in spared]
    stages = [process for process in not_spared if not _is_worker_or_its_descendant(process)]
    stop(stages, seconds)


def _wait_for_end(processes: Sequence[psutil.Process], seconds: float) -> None:
    """Waits for up to `seconds` until the processes have ended.

    Unlike `psutil.wait_procs`, it counts a zombie as ended. In a container with no init process nothing reaps an
    orphan, so an orphan stays a zombie for ever.
    """
    deadline = time.monotonic() + seconds
    while any(_is_alive(process) for process in processes) and time.monotonic() < deadline:
        time.sleep(0.02)


def is_running(pid: int, last_argument: str) -> bool:
    """Returns whether a process that was recorded earlier still runs.

    Args:
        pid: Its pid, which another program may have got since.
        last_argument: How its command line ends. This tells it from another program that has the same pid.
    """
    try:
        process = psutil.Process(pid)
        return _is_alive(process) and " ".join(process.cmdline()).endswith(last_argument)
    except psutil.AccessDenied:  # The pid is in use, but its command line cannot be read. Assume that it is the same.
        return True
    except psutil.Error:
        return False


def _is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


@contextlib.contextmanager
def temporary_environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Sets variables for the children that are started within it, and restores only those variables afterwards."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables.keys() - before.keys():
            os.environ.pop(name, None)
        os.environ.update(before)


class ProcessGroup:
    """Child processes that are killed together, and a scratch folder that is removed with them."""

    def __init__(self, parent: Path = workspace.MODELS, prefix: str = "server-") -> None:
        """Makes the scratch folder in `parent`, under a name that starts with `prefix`, and starts the watchdog."""
        parent.mkdir(parents=True, exist_ok=True)
        self.scratch = Path(tempfile.mkdtemp(prefix=prefix, dir=parent)).absolute()
        command = ["sh", "-c", _WATCHDOG, "sh", str(self.scratch)]  # The last two become the script's $0 and $1.
        # `process_group=0` makes the watchdog the leader of a new group, which `start` has each process join.
        self._watchdog = subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0)
        self._log = self.scratch / "log"
        self._members: list[subprocess.Popen[bytes]] = []

    def start(self, command: Sequence[object], variables: Mapping[str, str]) -> subprocess.Popen[bytes]:
        """Starts a process in the group. Its output overwrites the group's one log, which `build_start_error` reads.

        Args:
            command: The program and its arguments, which need not be strings.
            variables: Its whole environment.
        """
        with self._log.open("wb") as log:
            process = subprocess.Popen(
                [str(argument) for argument in command],
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=self._watchdog.pid,
            )
        self._members.append(process)
        return process

    def build_start_error(self, headline: str) -> SureError:
        """Saves the log of a server that failed to start, and returns an error with `headline` and lines of the log.

        Call it only before the server's first request. Later the log may quote a request, which no message may show.
        """
        workspace.LOGS.mkdir(parents=True, exist_ok=True)
        kept_log = workspace.LOGS / "failed-start.log"
        shutil.copyfile(self._log, kept_log)
        lines = kept_log.read_text(errors="replace").splitlines()

        # A server of several processes names the cause first, and ends with pages about the others stopping.
        errors = [line for line in lines[:-_MAX_LAST_LINES] if _ERROR_LINE.search(line)]
        message = f"{headline} Its log is in {kept_log}. Its first errors and last lines:"
        for line in errors[:_MAX_ERROR_LINES] + lines[-_MAX_LAST_LINES:]:
            message += f"\n  {line[:_MAX_LINE_LENGTH]}"
        return SureError(message)

    def close(self) -> None:
        """Stops the processes, and removes the scratch folder."""
        try:
            stop(self._members, _SECONDS_TO_STOP)
        finally:
            self._watchdog.communicate()  # Closing its pipe has it remove the scratch folder and kill the group.


@contextlib.contextmanager
def atomic_folder(destination: Path) -> Iterator[Path]:
    """Yields a scratch folder, and moves its files to `destination` if the block ends without an error.

    `destination` must be new or empty. The scratch folder lies inside it, and is removed however the block ends.
    """
    workspace.require_empty(destination)  # It ignores old scratch folders, which are removed next.
    # The watchdog removes the scratch folder even after a kill, but a power cut can leave one behind.
    for leftover in destination.glob(f"{workspace.PARTIAL_PREFIX}*"):
        shutil.rmtree(leftover)

    try:
        # No process is started in this group. It is used only for its scratch folder, which its watchdog removes.
        group = ProcessGroup(parent=destination, prefix=workspace.PARTIAL_PREFIX)
    except OSError as error:
        raise InputError(f"Cannot make {destination}: {error.strerror}. Choose another folder.") from None
    with contextlib.closing(group):
        yield group.scratch
        for entry in list(group.scratch.iterdir()):
            entry.rename(destination / entry.name)
