"""SHA-256 digests of values, files and folders. Every list of files with their hashes is made and compared here.

"Digest" and "hash" mean the same: a string of 64 hexadecimal digits.
"""

import functools
import hashlib
import json
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from pydantic_core import to_jsonable_python

# The hash of a file of this size (64 MiB) or more is kept in memory for as long as the file is unchanged.
_MIN_BYTES_TO_REMEMBER = 2**26
# A file system may give two writes within this time the same change time. So the hash of a file that was written more
# recently is not remembered: a second write could go unnoticed.
SECONDS_TO_SETTLE = 2

FileHashes = dict[str, str]
"""The hash of each file in a folder, by its relative path."""


class _FileState(NamedTuple):
    """What changes whenever a file is written or replaced."""

    device: int
    inode: int
    size: int
    change_time_ns: int
    """Unlike the modification time, it cannot be set back."""


def of_value(value: object) -> str:
    """Returns the digest of a value's JSON form. The order of a dict's keys does not matter."""
    text = json.dumps(value, sort_keys=True, default=to_jsonable_python)
    return hashlib.sha256(text.encode()).hexdigest()


def of_file(path: Path) -> str:
    """Returns the digest of a file's bytes.

    Weights are checked at each load, so a large file is read again only if it has been written since.
    """
    stat = path.stat()
    if stat.st_size < _MIN_BYTES_TO_REMEMBER or time.time() - stat.st_ctime < SECONDS_TO_SETTLE:
        return _hash_file(path)
    state = _FileState(stat.st_dev, stat.st_ino, stat.st_size, stat.st_ctime_ns)
    return _hash_file_once(path.absolute(), state)


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@functools.cache
def _hash_file_once(path: Path, state: _FileState) -> str:
    """Hashes a file once for each `state`, which serves only as a part of the cache's key."""
    return _hash_file(path)


def of_files(folder: Path, keep: Callable[[str], bool] = lambda _: True) -> FileHashes:
    """Hashes the files in a folder and its subfolders. The shards of a large model are hashed in parallel.

    Args:
        folder: The folder. One that does not exist counts as empty.
        keep: Says of a file's relative path whether to include it.
    """
    all_names = [path.relative_to(folder).as_posix() for path in sorted(folder.rglob("*")) if path.is_file()]
    names = [name for name in all_names if keep(name)]
    with ThreadPoolExecutor() as pool:
        hashes = pool.map(of_file, [folder / name for name in names])
        return dict(zip(names, hashes, strict=True))


def of_folder(folder: Path) -> str:
    """Returns one digest of the names and bytes of all the files in a folder."""
    return of_value(of_files(folder))


def select_subfolder(hashes: Mapping[str, str], subfolder: str) -> FileHashes:
    """Returns those of the `hashes` that lie in `subfolder`, by their paths within it. "" is the whole folder."""
    prefix = f"{subfolder}/" if subfolder else ""
    return {name.removeprefix(prefix): value for name, value in hashes.items() if name.startswith(prefix)}


def first_difference(expected: Mapping[str, str], actual: Mapping[str, str]) -> str | None:
    """Returns the first path that was changed, added or removed between two lists of hashes, or None if they agree."""
    for name in sorted({*expected, *actual}):
        if expected.get(name) != actual.get(name):
            return name
    return None
