"""A stage's output folder: its manifest is written last, and every reader verifies it."""

import json
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import to_json

from sure_pipeline import __version__
from sure_pipeline.core import digests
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
    inputs: dict[str, str]
    files: dict[str, str]


def seal(folder: Path, stage: str, config: BaseModel, inputs: dict[str, str]) -> None:
    files = digests.of_files(folder)
    manifest = Manifest(stage=stage, config=config.model_dump(mode="json"), inputs=inputs, files=files)
    write_json(folder / MANIFEST, manifest)


def reseal(folder: Path) -> None:
    """After a sealed folder's files were replaced on purpose. It still names the plan and inputs that made it."""
    files = digests.of_files(folder, lambda name: name != MANIFEST)
    write_json(folder / MANIFEST, read_manifest(folder).model_copy(update={"files": files}))


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        raise SureError(f"{folder} has no {MANIFEST}, so its stage never finished. Run `sure run`.")
    manifest = read_json(folder / MANIFEST, Manifest)
    if manifest.schema_version > SCHEMA_VERSION:
        raise InputError(f"{folder} was written by sure-pipeline {manifest.code_version}. Upgrade to read it.")
    return manifest


def verify(folder: Path, part: str = "") -> str:
    """Checks a sealed folder, or one subfolder of it, byte for byte, and returns its digest."""
    expected = digests.under(read_manifest(folder).files, part)
    found = digests.of_files(folder / part, lambda name: bool(part) or name != MANIFEST)
    if changed := digests.first_difference(expected, found):
        raise SureError(
            f"{folder / part / changed} was changed, added or removed after its stage wrote it. "
            f"Delete {folder} and run again."
        )
    return digests.of_value(found)


def write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as scratch:
        partial = Path(scratch, path.name)
        partial.write_bytes(data)
        partial.replace(path)


def write_json(path: Path, value: object) -> None:
    write_atomically(path, to_json(value, indent=2) + b"\n")


def read_json(path: Path, schema: type[Loaded]) -> Loaded:
    return _parse(TypeAdapter(schema), read_text(path), str(path))


def write_jsonl(path: Path, records: Iterable[object]) -> None:
    write_atomically(path, b"".join(to_json(record) + b"\n" for record in records))


def read_jsonl(path: Path, schema: type[Loaded]) -> list[Loaded]:
    adapter = TypeAdapter(schema)
    lines = enumerate(read_text(path).split("\n"), start=1)
    return [_parse(adapter, line, f"{path}:{number}") for number, line in lines if line.strip()]


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeError:
        raise InputError(f"{path} is not Unicode text. Save it as UTF-8.") from None


def _parse(adapter: TypeAdapter[Loaded], data: str, place: str) -> Loaded:
    try:
        return adapter.validate_json(data)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "the record"
        raise InputError(f"{place}: {where}: {problem['msg']}. Correct it, or produce the file again.") from None
