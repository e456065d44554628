"""Caches image features on disk across runs, for `features.py`.

Each vision tower (a model's image encoder) has a folder in the store, with one *entry* for each image. All folders
share one size limit. An entry may be evicted at any time, and is then recomputed.
"""

import contextlib
import hashlib
import os
import shutil
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from sure_pipeline.core import artifacts, env, workspace
from sure_pipeline.core.errors import InputError

_MAX_DEFAULT_BYTES = 600e9
_MAX_DISK_FRACTION = 0.6
_CHECKSUM_BYTES = 32
_READS_AT_ONCE = 16
# Other processes write to the store too, so measure it again after writing this fraction of its size limit.
_FRACTION_BETWEEN_MEASUREMENTS = 0.02


class _Entry(NamedTuple):
    """A file in the store. Entries sort from the least recently used."""

    last_used: float
    size: int
    path: Path


def get_size_limit() -> int:
    """Returns the store's size limit in bytes, which an environment variable may set in gigabytes.

    The default fits 70,000 images for a 7B model, if the disk has room.
    """
    gigabytes = os.environ.get(env.FEATURE_STORE_GB)
    if gigabytes is None:
        # The space that the store already takes counts as available to it.
        available_bytes = shutil.disk_usage(".").free + _total_size(_list_entries())
        return int(min(_MAX_DEFAULT_BYTES, available_bytes * _MAX_DISK_FRACTION))
    try:
        return max(int(float(gigabytes) * 1e9), 0)
    except (ValueError, OverflowError):
        raise InputError(f"{env.FEATURE_STORE_GB} is {gigabytes!r}. Set it to a number of gigabytes.") from None


class FeatureStore:
    """The cached features of one vision tower. Each entry is a file with a checksum and then the data."""

    def __init__(self, key: str) -> None:
        """Opens the folder of the tower with this cache key."""
        self.folder = workspace.FEATURES / key
        self._size_limit = get_size_limit()
        self._opened_at = time.time()
        self._bytes_until_next_measurement = 0  # So the first write measures the store's size on disk.
        # With a limit of 0, nothing is written or evicted.
        self._is_full = self._size_limit == 0

    def read(self, name: str) -> bytes | None:
        """Returns the data of the entry with this name, or None if it is missing or damaged."""
        try:
            entry = (self.folder / name).read_bytes()
        except OSError:
            return None
        checksum = entry[:_CHECKSUM_BYTES]
        data = entry[_CHECKSUM_BYTES:]
        if hashlib.sha256(data).digest() != checksum:
            return None
        self._mark_used(name)
        return data

    def read_many(self, names: Collection[str]) -> list[bytes | None]:
        """Reads several entries at once, since on a network volume each spends most of its time waiting."""
        if not self._size_limit:  # As in `sure serve`, where the entries are all but sure to be missing.
            return [self.read(name) for name in names]
        with ThreadPoolExecutor(_READS_AT_ONCE) as pool:
            return list(pool.map(self.read, names))

    def write(self, name: str, data: bytes) -> None:
        """Stores `data` under `name`, unless the store is full of entries that were used since it was opened.

        Those entries are never evicted. Each epoch reads the same images, so evicting one to make room for another
        would only force the first to be computed again. Once the store is found full, all later writes are skipped.
        """
        if self._is_full:
            return
        entry = hashlib.sha256(data).digest() + data
        must_measure = len(entry) > self._bytes_until_next_measurement
        if must_measure:
            bytes_between_measurements = int(self._size_limit * _FRACTION_BETWEEN_MEASUREMENTS)
            wanted_bytes = max(len(entry), bytes_between_measurements)
            free_bytes = self._measure_and_evict(wanted_bytes)
            if free_bytes < len(entry):
                self._is_full = True
                return
            self._bytes_until_next_measurement = min(free_bytes, wanted_bytes)
        artifacts.write_atomically(self.folder / name, entry)
        self._mark_used(name)
        self._bytes_until_next_measurement -= len(entry)

    def _mark_used(self, name: str) -> None:
        """Sets an entry's modification time, which eviction reads as the time of its last use."""
        now = time.time()
        with contextlib.suppress(OSError):
            os.utime(self.folder / name, (now, now))

    def _measure_and_evict(self, wanted_bytes: int) -> int:
        """Evicts the least recently used entries of any tower, until `wanted_bytes` are free under the size limit.

        Returns the bytes that are then free. They are fewer than wanted if every entry left has been used since this
        store was opened.
        """
        entries = _list_entries()
        free_bytes = self._size_limit - _total_size(entries)
        for entry in sorted(entries):
            was_used_since_opening = entry.last_used >= self._opened_at
            if free_bytes >= wanted_bytes or was_used_since_opening:
                break
            entry.path.unlink(missing_ok=True)
            free_bytes += entry.size
        return free_bytes


def _list_entries() -> list[_Entry]:
    """Lists the entries of all towers."""
    entries = []
    # A name that starts with a dot is a file that is still being written.
    for path in workspace.FEATURES.glob("*/[!.]*"):
        with contextlib.suppress(FileNotFoundError):  # Another process has evicted it.
            status = path.stat()
            entries.append(_Entry(status.st_mtime, status.st_size, path))
    return entries


def _total_size(entries: list[_Entry]) -> int:
    return sum(entry.size for entry in entries)
