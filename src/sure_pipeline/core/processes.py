"""Starts, watches and stops child processes, so that none outlives its parent, even after a SIGKILL.

Our own Python workers are started as a `Worker`, and call `exit_with_parent`. Another project's server cannot do that,
so it runs in a `ProcessGroup`, which a watchdog kills.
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
_LINES_SHOWN, _CAUSES_SHOWN = 12, 3
_CAUSE = re.compile(r"\w(?:Error|Exception): |\berror: |out of memory")
# A watchdog kills its process group when its pipe closes. A killed process runs no handler, but its pipes do close.
_WATCHDOG = 'trap "" TERM INT HUP; read _; [ -z "$1" ] || rm -rf "$1"; kill -s KILL 0'


class Worker(subprocess.Popen[bytes]):
    """One of our own Python processes. It must call `exit_with_parent`, and its parent must call `stop`."""

    def __init__(self, command: Sequence[str], variables: Mapping[str, str], **streams: Any) -> None:
        self._id = uuid.uuid4().hex
        own_variables = {
            env.PARENT_PID: str(os.getpid()),
            env.WORKER_ID: self._id,
            # Otherwise `python -m` would let a downloaded folder in the workspace shadow a library.
            "PYTHONSAFEPATH": "1",
        }
        # In a session of its own, so that Ctrl-C reaches only the parent, which stops it in order.
        super().__init__(command, env={**variables, **own_variables}, start_new_session=True, **streams)

    def stop(self, seconds: float) -> None:
        """Stops the worker if it still runs, and kills all that it started.

        Args:
            seconds: How long the worker may take to exit after SIGTERM.
        """
        stop([self], seconds)
        while leftovers := self._find_leftovers():
            stop(leftovers, 0)
            if any(_is_alive(process) for process in leftovers):
                return  # It is stuck in the kernel, and will end when it returns from there.

    def _find_leftovers(self) -> list[psutil.Process]:
        """Finds processes by the variable that they inherited, since an orphan is no longer anyone's descendant."""
        leftovers = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get(env.WORKER_ID) == self._id:
                    leftovers.append(process)
        return leftovers


def _is_worker(process: psutil.Process) -> bool:
    """Whether this process, or one of its ancestors, is a `Worker`."""
    try:
        return env.PARENT_PID in process.environ()
    except psutil.Error:
        return False


def exit_with_parent() -> None:
    """Ends this worker when its parent ends, and all that it starts when it ends itself.

    An orphan would keep its GPU memory, and go on writing.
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
    # A forked child, such as a data loader, would otherwise hold the pipe open.
    pipe = os.fdopen(write_end, "wb")
    os.register_at_fork(after_in_child=pipe.close)


def when_gone(pid: int, action: Callable[[], None]) -> None:
    """Calls `action` in another thread once that process has ended."""

    def watch() -> None:
        try:
            process = psutil.Process(pid)
            while _is_alive(process):
                time.sleep(0.5)
        finally:
            action()

    threading.Thread(target=watch, daemon=True).start()


def descendants(pid: int | None = None) -> set[psutil.Process]:
    return set(psutil.Process(pid).children(recursive=True))


def stop(children: Iterable[subprocess.Popen[bytes] | psutil.Process], seconds: float) -> None:
    """Sends SIGTERM and waits for up to `seconds`. Then kills whatever is left of them and of their descendants."""
    asked, family = [], set()
    for child in children:
        with contextlib.suppress(psutil.NoSuchProcess):
            if isinstance(child, psutil.Process) or child.poll() is None:  # Else its pid may have been reused.
                asked.append(psutil.Process(child.pid))
                family |= descendants(child.pid)
                child.terminate()
    _wait(asked, seconds)
    for survivor in (*asked, *family):
        with contextlib.suppress(psutil.NoSuchProcess):
            survivor.kill()
    _wait(asked, _SECONDS_TO_STOP)
    psutil.wait_procs(set(asked) & set(psutil.Process().children()), _SECONDS_TO_STOP)  # Reaps our own children.


def stop_stages(seconds: float, spared: Collection[psutil.Process] = ()) -> None:
    """Stops every descendant but the workers, which their stage stops in order.

    Signalled from here, a data loader would die before the checkpoint is saved.
    """
    stop([each for each in descendants() if each not in spared and not _is_worker(each)], seconds)


def _wait(processes: Sequence[psutil.Process], seconds: float) -> None:
    """Takes a zombie for ended, unlike psutil. In a container with no init process, nothing reaps an orphan."""
    deadline = time.monotonic() + seconds
    while any(map(_is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.02)


def is_running(pid: int, last_argument: str) -> bool:
    """Whether a process that was recorded earlier still runs. Its pid may since have been reused."""
    try:
        process = psutil.Process(pid)
        return _is_alive(process) and " ".join(process.cmdline()).endswith(last_argument)
    except psutil.Error as error:
        return isinstance(error, psutil.AccessDenied)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


@contextlib.contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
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
        parent.mkdir(parents=True, exist_ok=True)
        self.scratch = Path(tempfile.mkdtemp(prefix=prefix, dir=parent)).absolute()
        watching = ["sh", "-c", _WATCHDOG, "sh", str(self.scratch)]
        self._watchdog = subprocess.Popen(watching, stdin=subprocess.PIPE, process_group=0)
        self._log = self.scratch / "log"
        self._members: list[subprocess.Popen[bytes]] = []

    def start(self, command: Sequence[object], variables: Mapping[str, str]) -> subprocess.Popen[bytes]:
        with self._log.open("wb") as log:
            process = subprocess.Popen(
                list(map(str, command)),
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=self._watchdog.pid,
            )
        self._members.append(process)
        return process

    def failure(self, what: str) -> SureError:
        """Builds an error from the log.

        Call it only before the first request, since later the log may quote a request.
        """
        workspace.LOGS.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(self._log, kept := workspace.LOGS / "failed-start.log")
        lines = kept.read_text(errors="replace").splitlines()
        # A server of several processes names the cause first, and ends with pages about the others stopping.
        causes = [line for line in lines[:-_LINES_SHOWN] if _CAUSE.search(line)][:_CAUSES_SHOWN]
        shown = (line[:300] for line in (*causes, *lines[-_LINES_SHOWN:]))
        return SureError("\n  ".join([f"{what} Its log is in {kept}. Its first errors and last lines:", *shown]))

    def close(self) -> None:
        try:
            stop(self._members, _SECONDS_TO_STOP)
        finally:
            self._watchdog.communicate()  # Closing its pipe has it remove the scratch folder and kill the group.


@contextlib.contextmanager
def atomic_folder(folder: Path) -> Iterator[Path]:
    """Gives a folder to write in, whose files reach `folder` only if all went well. A kill leaves nothing behind."""
    workspace.require_empty(folder)
    for leftover in folder.glob(".partial-*"):  # From a power cut, which the watchdog does not survive.
        shutil.rmtree(leftover)
    try:
        group = ProcessGroup(folder, ".partial-")
    except OSError as error:
        raise InputError(f"Cannot make {folder}: {error.strerror}. Choose another folder.") from None
    with contextlib.closing(group):
        yield group.scratch
        for entry in list(group.scratch.iterdir()):
            entry.rename(folder / entry.name)
