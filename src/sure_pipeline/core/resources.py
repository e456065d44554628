"""What this installation brings: the files that the wheel carries, and its programs."""

import os
import sys
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def resource(name: str) -> Path:
    """In a checkout it is read from its one source, the root."""
    packaged = _PACKAGE / "_resources"
    return (packaged if packaged.is_dir() else _PACKAGE.parents[1]) / name


def search_path() -> str:
    """pip puts `sure` and ninja beside the interpreter, which is not on PATH unless the environment is activated."""
    return os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
