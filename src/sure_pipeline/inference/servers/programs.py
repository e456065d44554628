"""Finds the programs that an inference engine (vLLM or llama.cpp) needs, and reads the engine's version.

The third engine, transformers, is a Python package and needs no program. This module imports no torch.
"""

import functools
import importlib.metadata
import os
import re
import shutil
import subprocess
from pathlib import Path

from sure_pipeline.core import workspace
from sure_pipeline.core.errors import InputError

CONVERTER = "convert_hf_to_gguf.py"
_SERVER_PROGRAMS = {"vllm": "vllm", "llama.cpp": "llama-server"}
_HOW_TO_INSTALL = {
    "vllm": "Install vLLM in an environment of its own, and link its `vllm` into a folder on PATH",
    "llama-server": "Install llama.cpp, as from conda-forge",
    CONVERTER: "Add a checkout of llama.cpp, of the server's release, to PATH",
}
# The output of `--version`: llama.cpp prints "version: ...", and vLLM prints a bare number such as "0.36.0".
# The pattern must match a whole line, because both programs may log other lines too.
_VERSION_LINE = re.compile(r"^(?:version: (?P<labelled>.+)|(?P<bare>\d+\.\d+\S*))$", re.MULTILINE)


def find_server(engine: str) -> str:
    """Returns the path of the server program of "vllm" or "llama.cpp". Raises `InputError` if it is not installed."""
    return _find_on_path(_SERVER_PROGRAMS[engine], engine, os.X_OK)


def find_converter() -> str:
    """Returns the path of llama.cpp's script that converts a model to its file format, GGUF.

    Python runs the script, so it need not be executable. Symlinks are resolved, because it imports files next to it.
    """
    path = _find_on_path(CONVERTER, "llama.cpp", os.R_OK)
    return str(Path(path).resolve())


def require_installed(engine: str | None) -> None:
    """Raises an `InputError` unless the programs that an engine needs are on PATH."""
    if engine and engine in _SERVER_PROGRAMS:
        find_server(engine)
    if engine == "llama.cpp":
        find_converter()


def read_engine_version(engine: str) -> str:
    """Returns the version of an engine's server, or of its Python package if it has no server."""
    if engine in _SERVER_PROGRAMS:
        return _ask_for_version(find_server(engine))
    return importlib.metadata.version(engine)


@functools.cache
def _ask_for_version(program: str) -> str:
    result = subprocess.run([program, "--version"], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    match = _VERSION_LINE.search(f"{result.stdout}\n{result.stderr}")
    if result.returncode != 0 or match is None:
        raise InputError(f"`{program} --version` failed: {result.stderr.strip()[-300:]}. Install it again.")
    return match["labelled"] or match["bare"]


def _find_on_path(name: str, engine: str, access_mode: int) -> str:
    path = shutil.which(name, access_mode, workspace.search_path())
    if not path:
        raise InputError(f"The engine {engine} needs {name}, which is not on PATH. {_HOW_TO_INSTALL[name]}.")
    return path
