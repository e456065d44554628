"""Named locks in the workspace, for processes that work in it at the same time, such as the steps of two runs.

The system releases the locks of a process that is killed. On a cluster, the volume must support file locks.
"""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from sure_pipeline.core import workspace
from sure_pipeline.core.progress import say


@contextlib.contextmanager
def exclusive(name: str, activity: str) -> Iterator[None]:
    """Holds a lock alone. If another process has it, this says so and waits.

    Args:
        name: The lock's name.
        activity: What its holder does, to complete the sentence "Another run is ...".
    """
    with open_lock(workspace.LOCKS / name, os.O_RDWR) as descriptor:
        if not try_exclusive(descriptor):
            say(f"  Another run is {activity}. Waiting for it.")
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextlib.contextmanager
def shared(file: Path) -> Iterator[bool]:
    """Holds a lock together with any others that share it, and yields whether there was none when it was taken."""
    with open_lock(file, os.O_RDWR) as descriptor:
        is_first = try_exclusive(descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield is_first


def try_exclusive(descriptor: int) -> bool:
    """Takes an open lock if no other process holds it, and returns whether it did."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextlib.contextmanager
def open_lock(file: Path, mode: int) -> Iterator[int]:
    """Opens a lock's file with one of the `os.O_*` modes, and creates it if need be. Closing it releases the lock."""
    file.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(file, mode | os.O_CREAT, 0o666)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
