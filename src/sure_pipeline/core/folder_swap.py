"""Replaces a folder as a whole, so that a kill never leaves it with some old files and some new ones.

The changes are made in a copy beside the folder, and the two then trade places in one step. A file system that cannot
do that, such as NFS, takes two steps. A kill between them leaves no folder at all, until `recover` is called.
"""

import contextlib
import ctypes
import shutil
from collections.abc import Iterator
from pathlib import Path

from sure_pipeline.core import workspace

# Linux's constants for `renameat2`.
_AT_FDCWD = -100
_RENAME_EXCHANGE = 2


@contextlib.contextmanager
def edit_copy(folder: Path) -> Iterator[Path]:
    """Yields a copy of a folder, which takes the folder's place if the block succeeds.

    The caller must hold a lock that keeps other processes from doing the same.
    """
    folder = folder.resolve()
    scratch = _scratch_folder(folder)
    recover(folder)
    try:
        # The files keep their modification times. What a killed command left inside the folder is not copied.
        leftovers = shutil.ignore_patterns(f"{workspace.PARTIAL_PREFIX}*")
        copy = shutil.copytree(folder, scratch / "new", symlinks=True, ignore=leftovers)
        yield copy
        if not _exchange(folder, copy):
            folder.rename(scratch / "old")
            copy.rename(folder)
    finally:
        recover(folder)


def recover(folder: Path) -> None:
    """Finishes a replacement that was stopped between its two steps, and removes what any replacement left behind."""
    folder = folder.resolve()
    scratch = _scratch_folder(folder)
    # `old` appears only once `new` is complete.
    if (scratch / "old").exists() and (scratch / "new").exists() and not folder.exists():
        (scratch / "new").rename(folder)
    shutil.rmtree(scratch, ignore_errors=True)


def _scratch_folder(folder: Path) -> Path:
    return folder.with_name(f"{workspace.PARTIAL_PREFIX}{folder.name}")


def _exchange(first: Path, second: Path) -> bool:
    """Makes two folders trade places in one step. Returns False, with nothing changed, if the system cannot."""
    renameat2 = getattr(ctypes.CDLL(None), "renameat2", None)
    if renameat2 is None:
        return False
    return bool(renameat2(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE) == 0)
