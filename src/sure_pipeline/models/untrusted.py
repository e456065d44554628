"""Checks that a model's own files name no code to run, and no file outside their folder.

transformers and PEFT act on several values in these files that a checkpoint from elsewhere must not control.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from sure_pipeline.core import workspace
from sure_pipeline.core.errors import InputError

# PEFT imports the module that the first names, unpickles a file of the second, and loads the others from any path.
_LOADS_MORE = ("megatron_config", "corda_config", "adapters", "arrow_config")
_WEIGHT_FILES = ("weight_map", "transformers_weights")


def check_settings(folder: Path) -> None:
    for file in sorted({*folder.glob("*config.json"), *folder.glob("*.index.json")}):
        try:
            settings = json.loads(file.read_bytes())
        except (OSError, ValueError):
            continue  # The library that reads it reports that.
        for keys, value in _values(settings):
            if keys[0] in _LOADS_MORE and file.name == "adapter_config.json":
                _refuse(file, keys[0], "has PEFT load code or other files")
            if not isinstance(value, str) or keys[-1].endswith("name_or_path"):
                continue
            if keys[0] in _WEIGHT_FILES and not re.fullmatch(r"[^/\\]+\.safetensors", value):
                _refuse(file, keys[0], "names weights other than a safetensors file beside it")
            if any(key.endswith("_implementation") for key in keys) and "/" in value:
                _refuse(file, keys[-1], "names a kernel to download and run")
            if _names_file_outside(value, folder):
                _refuse(file, keys[-1], "names a file outside its folder")


def check_links(folder: Path) -> None:
    """A link would have any file of this machine copied into the registry, and from there into an export."""
    for file in folder.iterdir():
        if workspace.leaves(folder, file):
            raise InputError(f"{file} is a link that leads out of its folder. Copy the checkpoint with `cp -RL`.")


def _values(node: object, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], object]]:
    if isinstance(node, dict):
        for key, child in node.items():
            yield from _values(child, (*keys, key))
    elif isinstance(node, list):
        for child in node:
            yield from _values(child, keys)
    elif node and keys:
        yield keys, node


def _names_file_outside(value: str, folder: Path) -> bool:
    """Many tokenizers record a path of the machine that saved them, which is harmless unless it exists here too."""
    try:
        return any(
            path.is_file() and workspace.leaves(folder, path) for path in (Path(value), folder / value) if "/" in value
        )
    except (OSError, ValueError):
        return False


def _refuse(file: Path, key: str, what: str) -> NoReturn:
    raise InputError(f"In {file}, `{key}` {what}, which a model's own files may not do. Remove it.")
