"""Checks that a model's own files name no code to run, and no file outside their folder.

A model may come from anyone. Some values in its JSON files make transformers or PEFT import code or read other files,
so a model's folder is checked before either library loads it.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from sure_pipeline.core import workspace
from sure_pipeline.core.errors import InputError

_UNSAFE_ADAPTER_SETTINGS = (
    "megatron_config",  # PEFT imports the module that goes with it.
    "corda_config",  # PEFT unpickles a file that it names.
    "adapters",  # PEFT loads these from any path.
    "arrow_config",  # PEFT loads these from any path.
)
_SETTINGS_THAT_NAME_WEIGHTS = ("weight_map", "transformers_weights")
# The name of a safetensors file, with no folder before it.
_BARE_SAFETENSORS_NAME = re.compile(r"[^/\\]+\.safetensors")


def check_settings(folder: Path) -> None:
    """Refuses a model's folder if a setting in its JSON files would run code, or read a file from elsewhere."""
    files = {*folder.glob("*config.json"), *folder.glob("*.index.json")}
    for file in sorted(files):
        try:
            settings = json.loads(file.read_bytes())
        except (OSError, ValueError):
            continue  # The library that reads the file will report this.
        for keys, value in _walk_values(settings):
            _check_value(file, keys, value)


def check_links(folder: Path) -> None:
    """Refuses a model's folder if it has a link that leads out of it.

    Copying the folder follows its links. A link could therefore get any file on this machine copied into the model
    registry, and from there into an exported model.
    """
    for file in folder.iterdir():
        if workspace.leads_outside(folder, file):
            raise InputError(f"{file} is a link that leads out of its folder. Copy the checkpoint with `cp -RL`.")


def _walk_values(node: object, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], object]]:
    """Yields (keys that lead to it, value) for each value in nested JSON. A list's indices are not among the keys.

    Null, false, 0 and "" are left out, since libraries save such values for the settings that are not in use.
    """
    if isinstance(node, dict):
        for key, child in node.items():
            yield from _walk_values(child, (*keys, key))
    elif isinstance(node, list):
        for child in node:
            yield from _walk_values(child, keys)
    elif node and keys:
        yield keys, node


def _check_value(file: Path, keys: tuple[str, ...], value: object) -> None:
    outermost_key = keys[0]
    innermost_key = keys[-1]
    if file.name == "adapter_config.json" and outermost_key in _UNSAFE_ADAPTER_SETTINGS:
        _refuse(file, outermost_key, "has PEFT load code or other files")
    if not isinstance(value, str):
        return

    if outermost_key in _SETTINGS_THAT_NAME_WEIGHTS and not _BARE_SAFETENSORS_NAME.fullmatch(value):
        _refuse(file, outermost_key, "names weights other than a safetensors file beside it")
    # In a setting such as `attn_implementation`, a value with a slash names a repository of code on the Hub.
    chooses_implementation = any(key.endswith("_implementation") for key in keys)
    if chooses_implementation and "/" in value:
        _refuse(file, innermost_key, "names a kernel to download and run")
    # A `*name_or_path` only records which model this one came from.
    if not innermost_key.endswith("name_or_path") and _names_file_outside(value, file.parent):
        _refuse(file, innermost_key, "names a file outside its folder")


def _names_file_outside(value: str, folder: Path) -> bool:
    """Returns whether a value is the path of an existing file outside the folder.

    Many tokenizers record a path of the machine that saved them, which is harmless unless it exists here too.
    """
    if "/" not in value:  # Only a value with a slash is taken for a path.
        return False
    try:
        # A relative path may be read from the current folder, or from the model's.
        for path in (Path(value), folder / value):
            if path.is_file() and workspace.leads_outside(folder, path):
                return True
    except (OSError, ValueError):  # The value cannot be a path, as when it is too long.
        return False
    return False


def _refuse(file: Path, key: str, problem: str) -> NoReturn:
    raise InputError(f"In {file}, `{key}` {problem}, which a model's own files may not do. Remove it.")
