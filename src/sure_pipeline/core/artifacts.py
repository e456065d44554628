"""Reads and writes a stage's output folder, and the JSON files in it.

A stage is one step of the pipeline, such as `train`. It *seals* its folder by writing a manifest last, with the hash of
every file. Later stages verify that manifest, so that none works from a folder that is unfinished or was edited.
"""

import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import to_json

from sure_pipeline import __version__
from sure_pipeline.core import digests, workspace
from sure_pipeline.core.errors import InputError, SureError

MANIFEST = "manifest.json"
SCHEMA_VERSION = 1
Loaded = TypeVar("Loaded")


class Manifest(BaseModel):
    """Describes a stage's output. It has no timestamp, so equal work gives equal bytes and DVC skips later stages."""

    schema_version: int = SCHEMA_VERSION
    stage: str
    code_version: str = __version__
    config: dict[str, Any]
    """The stage's plan: its settings, and the exact versions of its inputs, code and libraries."""
    inputs: dict[str, str]
    """The digest of each folder that the stage read, by the input's name. A digest is one hash over all its files."""
    files: dict[str, str]
    """The hash of each file that it wrote, by its path in the folder. The manifest itself is not listed."""


def seal(folder: Path, stage: str, plan: BaseModel, inputs: dict[str, str]) -> None:
    """Writes the manifest of a finished stage.

    Args:
        folder: The stage's output.
        stage: The stage's name.
        plan: The stage's settings and versions, which the manifest stores as `config`.
        inputs: The digest of each folder that it read, by the input's name.
    """
    # There is no manifest to leave out yet, because `run/runner.py` empties the folder before the stage runs.
    files = digests.of_files(folder)
    manifest = Manifest(stage=stage, config=plan.model_dump(mode="json"), inputs=inputs, files=files)
    write_json(folder / MANIFEST, manifest)


def reseal(folder: Path) -> None:
    """Updates a manifest's hashes, and nothing else in it, after files were replaced on purpose.

    `sure review apply` does that when a person's labels change the gate's decision.
    """
    files = _hash_all_but_manifest(folder)
    manifest = read_manifest(folder).model_copy(update={"files": files})
    write_json(folder / MANIFEST, manifest)


def read_manifest(folder: Path) -> Manifest:
    """Reads a sealed folder's manifest, and refuses a folder that is unfinished or has a newer format."""
    if not (folder / MANIFEST).is_file():
        raise SureError(f"{folder} has no {MANIFEST}, so its stage never finished. Run `sure run`.")
    manifest = read_json(folder / MANIFEST, Manifest)
    if manifest.schema_version > SCHEMA_VERSION:
        raise InputError(f"{folder} was written by sure-pipeline {manifest.code_version}. Upgrade to read it.")
    return manifest


def verify(folder: Path, subfolder: str = "") -> str:
    """Checks files against their manifest, byte for byte, and returns one digest of them all.

    Args:
        folder: A sealed folder.
        subfolder: If given, only its files are checked, and the digest is theirs alone.
    """
    expected = digests.select_subfolder(read_manifest(folder).files, subfolder)
    if subfolder:
        actual = digests.of_files(folder / subfolder)
    else:
        actual = _hash_all_but_manifest(folder)

    changed = digests.first_difference(expected, actual)
    if changed:
        raise SureError(
            f"{folder / subfolder / changed} was changed, added or removed after its stage wrote it. "
            f"Delete {folder} and run again."
        )
    return digests.of_value(actual)


def _hash_all_but_manifest(folder: Path) -> digests.FileHashes:
    return digests.of_files(folder, keep=lambda name: name != MANIFEST)


def write_atomically(path: Path, data: bytes) -> None:
    """Writes `data` to `path`, so that no reader ever finds a part of it. Makes the folder if need be."""
    _write_parts_atomically(path, [data])


def _write_parts_atomically(path: Path, parts: Iterable[bytes]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=workspace.PARTIAL_PREFIX) as scratch:
        partial = Path(scratch, path.name)
        with partial.open("wb") as file:
            file.writelines(parts)
        partial.replace(path)


def copy_atomically(source: Path, destination: Path, *, symlinks: bool = False) -> None:
    """Copies a folder, so that no reader ever finds a part of it. It replaces any folder at `destination`.

    With `symlinks`, a link is copied as a link, and not as what it points to.
    """
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.parent, prefix=workspace.PARTIAL_PREFIX) as scratch:
        partial = Path(scratch, destination.name)
        shutil.copytree(source, partial, symlinks=symlinks)
        shutil.rmtree(destination, ignore_errors=True)
        partial.rename(destination)


def write_json(path: Path, value: object) -> None:
    """Writes `value`, which may hold pydantic models and dataclasses, to `path` as indented JSON."""
    write_atomically(path, to_json(value, indent=2) + b"\n")


def read_json(path: Path, schema: type[Loaded]) -> Loaded:
    """Reads the JSON file at `path` as the type `schema`."""
    return _parse(TypeAdapter(schema), read_text(path), str(path))


def write_jsonl(path: Path, records: Iterable[object]) -> None:
    """Writes `records` to `path`, as one line of JSON each."""
    _write_parts_atomically(path, (to_json(record) + b"\n" for record in records))


def read_jsonl(path: Path, schema: type[Loaded]) -> list[Loaded]:
    """Reads each line of the file at `path` as the type `schema`. Blank lines are skipped."""
    return list(iterate_jsonl(path, schema))


def iterate_jsonl(path: Path, schema: type[Loaded]) -> Iterator[Loaded]:
    """Yields what `read_jsonl` returns, for a caller that need not hold all the records."""
    adapter = TypeAdapter(schema)
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if line.strip():
            yield _parse(adapter, line, f"{path}:{number}")


def read_text(path: Path) -> str:
    """Reads a file in UTF-8, UTF-16 or UTF-32. The encoding is detected from its first bytes."""
    try:
        data = path.read_bytes()
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeError:
        raise InputError(f"{path} is not Unicode text. Save it as UTF-8.") from None


def _parse(adapter: TypeAdapter[Loaded], text: str, location: str) -> Loaded:
    """Parses JSON. An error names `location`, the file or line that the text is from, and the first wrong field."""
    try:
        return adapter.validate_json(text)
    except ValidationError as error:
        problem = error.errors()[0]
        field = ".".join(map(str, problem["loc"])) or "the record"
        raise InputError(f"{location}: {field}: {problem['msg']}. Correct it, or produce the file again.") from None
