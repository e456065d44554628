"""SHA-256 digests of values, files and folders. Every list of files with their hashes is made and compared here."""

import hashlib
import json
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pydantic_core import to_jsonable_python

FileHashes = dict[str, str]
"""The hash of each file in a folder, by its relative path."""


def of_value(value: object) -> str:
    text = json.dumps(value, sort_keys=True, default=to_jsonable_python)
    return hashlib.sha256(text.encode()).hexdigest()


def of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
