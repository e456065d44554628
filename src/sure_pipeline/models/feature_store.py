"""Caches image features on disk across runs. An entry may be evicted at any time, and is then recomputed."""

import contextlib
import hashlib
import os
import shutil
import time
from pathlib import Path

from sure_pipeline.core import artifacts, env, workspace
from sure_pipeline.core.errors import InputError

_MOST_BYTES, _SHARE_OF_DISK = 600e9, 0.6
_CHECKSUM_BYTES = 32
# Other processes write to the store too, so measure it again after writing this share of the cap.
_SHARE_BETWEEN_SURVEYS = 0.02


def cap_in_bytes() -> int:
    """Returns the store's size limit. The default fits 70,000 images for a 7B model, if the disk has room."""
    if (given := os.environ.get(env.FEATURE_STORE_GB)) is None:
        room = shutil.disk_usage(".").free + sum(size for _, size, _ in _entries())
        return int(min(_MOST_BYTES, room * _SHARE_OF_DISK))
    try:
        return max(int(float(given) * 1e9), 0)
    except (ValueError, OverflowError):
        raise InputError(f"{env.FEATURE_STORE_GB} is {given!r}. Set it to a number of gigabytes.") from None


def _entries() -> list[tuple[float, int, Path]]:
    """Returns each entry's time of last use, size and path."""
    entries = []
    for path in workspace.FEATURES.glob("*/[!.]*"):
        with contextlib.suppress(FileNotFoundError):
            status = path.stat()
            entries.append((status.st_mtime, status.st_size, path))
    return entries


class FeatureStore:
    def __init__(self, key: str) -> None:
        self.folder = workspace.FEATURES / key
        self._cap, self._opened = cap_in_bytes(), time.time()
        self._room, self._full = 0, not self._cap  # With a cap of 0, nothing is written or evicted.

    def read(self, name: str) -> bytes | None:
        try:
            entry = (self.folder / name).read_bytes()
        except OSError:
            return None
        checksum, data = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
        if hashlib.sha256(data).digest() != checksum:
            return None
        self._mark_used(name)
        return data

    def write(self, name: str, data: bytes) -> None:
        """Stores an entry, unless this run's entries fill the store: evicting those would thrash on every epoch."""
        entry = hashlib.sha256(data).digest() + data
        if len(entry) > self._room and not self._full:
            self._room = self._make_room(max(len(entry), int(self._cap * _SHARE_BETWEEN_SURVEYS)))
            self._full = len(entry) > self._room
        if not self._full:
            artifacts.write_atomically(self.folder / name, entry)
            self._mark_used(name)
            self._room -= len(entry)

    def _mark_used(self, name: str) -> None:
        with contextlib.suppress(OSError):
            os.utime(self.folder / name, (time.time(),) * 2)

    def _make_room(self, wanted: int) -> int:
        """Evicts the least recently used entries of any tower, and returns the bytes free, up to `wanted`."""
        entries = _entries()
        free = self._cap - sum(size for _, size, _ in entries)
        for used, size, path in sorted(entries):
            if free >= wanted or used >= self._opened:
                break
            path.unlink(missing_ok=True)
            free += size
        return min(free, wanted)
