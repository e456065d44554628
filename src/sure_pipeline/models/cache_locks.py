"""Keeps `sure prune` from removing a cache that a running command reads, such as a server's copy of its model.

Each such folder has a lock. Any number of commands share it, and `sure prune` needs it alone. The system releases the
locks of a process that is killed.
"""

import contextlib
import errno
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from sure_pipeline.core import locks, workspace

FOLDERS = (workspace.MODELS, workspace.FEATURES, workspace.DOWNLOADS, workspace.GATES)
"""The folders that have a lock. `sure gate` uses them all."""


@contextlib.contextmanager
def in_use(*folders: Path) -> Iterator[None]:
    """Keeps all that is in these folders for the block, and all that is added to them. It waits for a prune to end."""
    with contextlib.ExitStack() as held:
        if workspace.PARAMS.exists():  # Nothing is pruned outside a workspace.
            for folder in folders:
                try:
                    descriptor = held.enter_context(locks.open_lock(workspace.LOCKS / folder.name, os.O_RDONLY))
                except OSError as error:
                    if error.errno in (errno.EROFS, errno.EACCES):  # An export may be served from a read-only folder.
                        continue
                    raise
                fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield


@contextlib.contextmanager
def hold_unused() -> Iterator[list[Path]]:
    """Keeps every command out of the folders that none is using, and yields the others: those that are in use."""
    with contextlib.ExitStack() as held:
        used_folders = []
        for folder in FOLDERS:
            descriptor = held.enter_context(locks.open_lock(workspace.LOCKS / folder.name, os.O_RDWR))
            if not locks.try_exclusive(descriptor):
                used_folders.append(folder)
        yield used_folders
