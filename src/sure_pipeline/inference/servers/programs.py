"""Finds each engine's programs. Imports no torch."""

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
_SERVERS = {"vllm": "vllm", "llama.cpp": "llama-server"}
_REMEDIES = {
    "vllm": "Install vLLM in an environment of its own, and link its `vllm` into a folder on PATH",
    "llama-server": "Install llama.cpp, as from conda-forge",
    CONVERTER: "Add a checkout of llama.cpp, of the server's release, to PATH",
}


def server_of(engine: str) -> str:
    return _found(_SERVERS[engine], engine)


def converter() -> str:
    """Returns the path of the GGUF converter with symlinks resolved, because the script imports files next to it."""
    return str(Path(_found(CONVERTER, "llama.cpp", os.R_OK)).resolve())


def require(engine: str) -> None:
    if engine in _SERVERS:
        server_of(engine)
    if engine == "llama.cpp":
        converter()


def version_of(engine: str) -> str:
    return _version(server_of(engine)) if engine in _SERVERS else importlib.metadata.version(engine)


@functools.cache
def _version(program: str) -> str:
    said = subprocess.run([program, "--version"], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    # Both servers may print log lines around the version.
    found = re.search(r"(?m)^(?:version: (.+)|(\d+\.\d+\S*))$", f"{said.stdout}\n{said.stderr}")
    if said.returncode or not found:
        raise InputError(f"`{program} --version` failed: {said.stderr.strip()[-300:]}. Install it again.")
    return found[1] or found[2]


def _found(name: str, engine: str, mode: int = os.X_OK) -> str:
    if not (path := shutil.which(name, mode, workspace.search_path())):
        raise InputError(f"The engine {engine} needs {name}, which is not on PATH. {_REMEDIES[name]}.")
    return path
