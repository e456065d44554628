"""Folders that a user names for a command's output."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from sure_pipeline.core.errors import InputError


def require_unused(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise InputError(f"{folder} is in use. Give a new or empty folder.")


@contextlib.contextmanager
def filled(folder: Path) -> Iterator[Path]:
    """Gives a folder to write in, whose files reach `folder` only if all went well."""
    require_unused(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make {folder}: {error.strerror}. Choose another folder.") from None
    with tempfile.TemporaryDirectory(dir=folder, prefix=".partial-") as partial:
        yield Path(partial)
        for entry in list(Path(partial).iterdir()):
            entry.rename(folder / entry.name)
