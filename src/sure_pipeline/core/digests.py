"""SHA-256 of values, files and folders."""

import hashlib
import json
from pathlib import Path

from pydantic_core import to_jsonable_python


def of_value(value: object) -> str:
    text = json.dumps(value, sort_keys=True, default=to_jsonable_python)
    return hashlib.sha256(text.encode()).hexdigest()


def of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def of_files(folder: Path) -> dict[str, str]:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): of_file(path) for path in paths}


def of_folder(folder: Path) -> str:
    return of_value(of_files(folder))
