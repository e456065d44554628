"""Remembers the digests of a model's folder, so that each process of a run need not read all its weights again.

A digest is filed under the *state* of the folder's files: their names, inodes, sizes and change times. Writing or
replacing a file changes its state, and a change time cannot be set back. A run hashes the folder anew as it pins it.
"""

import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path

from sure_pipeline.core import artifacts, digests, workspace

DigestFunction = Callable[[Path], str]
"""A function of `model_digests.py` that reads no subfolder."""


def hash_and_remember(folder: Path, digest_function: DigestFunction) -> str:
    """Reads a folder, and returns its digest. In a workspace, it also files the digest for `look_up`."""
    started = time.time()
    entry = _find_entry(folder, digest_function)
    digest = digest_function(folder)

    change_times = [status.st_ctime for status in _stat_files(folder).values()]
    has_settled = bool(change_times) and max(change_times) < started - digests.SECONDS_TO_SETTLE
    if has_settled and workspace.STATE.is_dir():
        with contextlib.suppress(OSError):  # A server's workspace may be read-only.
            artifacts.write_atomically(entry, digest.encode())
    return digest


def look_up(folder: Path, digest_function: DigestFunction) -> str:
    """Returns a folder's digest. It reads the files only if they have changed since they were last hashed."""
    try:
        return _find_entry(folder, digest_function).read_text()
    except OSError:
        return hash_and_remember(folder, digest_function)


def _find_entry(folder: Path, digest_function: DigestFunction) -> Path:
    """Returns the file for a folder's digest. Its name leaves the device out, which differs between nodes."""
    states = {}
    for name, status in _stat_files(folder).items():
        states[name] = [status.st_ino, status.st_size, status.st_ctime_ns]
    return workspace.KNOWN_FOLDERS / digests.of_value([digest_function.__name__, states])


def _stat_files(folder: Path) -> dict[str, os.stat_result]:
    return {file.name: file.stat() for file in folder.glob("*") if file.is_file()}
