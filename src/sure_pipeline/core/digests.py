"""SHA-256 digests of values, files and folders. Every list of files with their hashes is made and compared here."""

import functools
import hashlib
import json
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pydantic_core import to_jsonable_python

_LARGE_BYTES = 2**26
# A file system may give two writes within this time the same change time.
_SECONDS_TO_SETTLE = 2
FileHashes = dict[str, str]
"""The hash of each file in a folder, by its relative path."""


def of_value(value: object) -> str:
    text = json.dumps(value, sort_keys=True, default=to_jsonable_python)
    return hashlib.sha256(text.encode()).hexdigest()


def of_file(path: Path) -> str:
    """Weights are checked at each load, so a large file is read again only if it has been written since."""
    found = path.stat()
    if found.st_size < _LARGE_BYTES or time.time() - found.st_ctime < _SECONDS_TO_SETTLE:
        return _hashed(path)
    return _remembered(path.absolute(), (found.st_dev, found.st_ino, found.st_size, found.st_ctime_ns))


def _hashed(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@functools.cache
def _remembered(path: Path, state: tuple[int, ...]) -> str:
    """`state` has the change time, which unlike the modification time cannot be set back."""
    return _hashed(path)


def of_files(folder: Path, keep: Callable[[str], bool] = lambda _: True) -> FileHashes:
    """Hashes the files whose relative path `keep` accepts. The shards of a large model are hashed in parallel."""
    names = [path.relative_to(folder).as_posix() for path in sorted(folder.rglob("*")) if path.is_file()]
    names = list(filter(keep, names))
    with ThreadPoolExecutor() as pool:
        return dict(zip(names, pool.map(of_file, (folder / name for name in names)), strict=True))


def of_folder(folder: Path) -> str:
    return of_value(of_files(folder))


def under(hashes: Mapping[str, str], subfolder: str) -> FileHashes:
    prefix = f"{subfolder}/" if subfolder else ""
    return {name.removeprefix(prefix): value for name, value in hashes.items() if name.startswith(prefix)}


def first_difference(expected: Mapping[str, str], found: Mapping[str, str]) -> str | None:
    """The path of a file that was changed, added or removed, or None if the lists agree."""
    return min((name for name in {*expected, *found} if expected.get(name) != found.get(name)), default=None)
