"""Reads YAML settings and `--set` overrides, with errors that name the key and the remedy."""

import difflib
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from sure_pipeline.config import Config, Section
from sure_pipeline.core import credentials, workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.migrations.settings import upgrade_params

Schema = TypeVar("Schema", bound=BaseModel)
# A profile is a ready-made `params.yaml` that `sure init` copies. It has this for each value that the user must give.
_BLANK = "FILL-IN"
# The parts of a YAML error that quote the file.
_QUOTED_YAML = re.compile(
    r"(?m)^    .*\n?"  # An indented line, which shows the faulty line.
    r"| \(original value: .*"  # The first value of a repeated key.
    r"|(?<=with value) .*"  # The second value of a repeated key.
)


def require_workspace() -> None:
    """Raises an error unless the current folder has a `params.yaml`."""
    if not workspace.PARAMS.is_file():
        raise InputError(f"There is no {workspace.PARAMS} in this folder. Run `sure init`, or change to a workspace.")


def load_config(overrides: Sequence[str] = ()) -> Config:
    """Reads the workspace's `params.yaml`, and applies the `--set` options in `overrides` to it."""
    require_workspace()
    tree = apply_overrides(_read_params(), overrides)
    return validate_settings(Config, tree, str(workspace.PARAMS))


def load_config_or_defaults(overrides: Sequence[str] = ()) -> Config:
    """Reads the settings for a command that trains nothing, and so needs neither a workspace nor a `model`.

    With no workspace, it gives the production limits and the built-in judge.
    """
    tree: dict[str, Any] = {"model": {"name": ""}}  # The schema requires a `model`, so give it a placeholder.
    if workspace.PARAMS.exists():
        tree |= _read_params()
    else:
        _refuse_subfolder_of_workspace()
        tree["judge"] = {"kind": "builtin"}
    tree = apply_overrides(tree, overrides)
    return validate_settings(Config, tree, str(workspace.PARAMS))


def _refuse_subfolder_of_workspace() -> None:
    """Raises an error if a folder above this one is a workspace, since its settings and registry would be ignored."""
    for folder in Path.cwd().parents:
        if (folder / workspace.PARAMS).is_file() and (folder / workspace.STATE).is_dir():
            raise InputError(
                f"This folder is inside the workspace {folder}, whose settings and registry would be ignored here. "
                "Run the command in that folder, or outside it."
            )


def _read_params() -> dict[str, Any]:
    """Reads `params.yaml`, with `registry.repromote` off. A file may be older than the rollback that it would undo."""
    tree = upgrade_params(read_yaml(workspace.PARAMS))
    registry = tree.get("registry")
    if isinstance(registry, dict) and registry.get("repromote") is True:
        registry["repromote"] = False
    return tree


def check_overrides(overrides: Sequence[str]) -> None:
    """Checks `--set` options for a run on a cluster, whose `params.yaml` cannot be read from here.

    Without this check, a misspelt key would be noticed only when the first scheduled run failed.
    """
    without_index = []
    for override in overrides:
        key, _, value = override.partition("=")
        path = key.split(".")
        refuse_credentials(_parse_yaml(value, "--set"), "--set", *path)
        # A key such as data.sources.0.path indexes a list that only the file has, so it cannot be checked here.
        if not any(part.isdigit() for part in path):
            without_index.append(override)

    tree = apply_overrides(tree={}, overrides=without_index)
    try:
        Config.model_validate_json(json.dumps(tree, default=str), strict=True)
    except ValidationError as error:
        for problem in error.errors():
            # Ignore missing keys and conflicts between keys ("value_error"), since the file may supply the rest.
            if problem["type"] not in ("missing", "value_error"):
                raise InputError(f"--set {_explain(Config, problem)}") from None


def refuse_credentials(tree: object, origin: str, *path: str) -> None:
    """Raises an error, which does not show the credential, if settings hold one.

    Args:
        tree: The settings, or one value.
        origin: The file or option that they came from.
        path: The keys that lead to `tree`, if it is not the top level.
    """
    key = credentials.find_credential(tree, path)
    if key:
        raise InputError(
            f"{origin}: {key} holds a credential, and settings are stored with each run. Remove it. For a model's "
            "server, put it in an environment variable and name that in `api_key_env` or `basic_auth_env`. For git, "
            "DVC or MLflow, use a credential helper, `dvc remote modify --local` or their environment variables."
        )


def refuse_blanks(config: Config) -> None:
    """Raises an error if the user has not yet filled in every value that the profile left open."""
    blanks = describe_blanks(config.model_dump(mode="json"))
    if blanks:
        raise InputError(f"{workspace.PARAMS} still has blanks. Fill in:{blanks}")


def describe_blanks(node: object, key: str = "") -> str:
    """Returns an indented line for each value that still says FILL-IN, each after a line break. "" if there is none.

    Args:
        node: A tree of settings, or one value.
        key: The dotted key of `node`.
    """
    if isinstance(node, dict):
        children = list(node.items())
    elif isinstance(node, list):
        children = list(enumerate(node))
    elif _BLANK in str(node):
        return f"\n  {key}: {node}"
    else:
        return ""

    lines = ""
    for name, child in children:
        child_key = f"{key}.{name}".lstrip(".")
        lines += describe_blanks(child, child_key)
    return lines


def read_yaml(path: Path) -> dict[str, Any]:
    """Reads a YAML file whose top level is a mapping."""
    try:
        tree = _parse_yaml(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if not isinstance(tree, dict):
        raise InputError(f"{path} must hold `key: value` lines. `sure init` writes an example.")
    return tree


def apply_overrides(tree: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    """Changes settings in place, and returns them.

    Args:
        tree: The parsed settings.
        overrides: Each is `section.key=value`, with the value in YAML.
    """
    for override in overrides:
        key, equals, value = override.partition("=")
        if not equals or not key:
            # What follows a colon or a space is meant as the value, which may be a secret.
            shown = re.split("[: ]", key)[0]
            raise InputError(f"--set {shown}: write it as section.key=value.")
        try:
            _set_value(tree, key, value)
        except (AttributeError, IndexError, TypeError, ValueError):
            raise InputError(
                f"--set {key}: there is no such setting. Lists take a number, as in data.sources.0.path."
            ) from None
    return tree


def _set_value(tree: dict[str, Any], key: str, yaml_value: str) -> None:
    """Sets a dotted key, and adds any section that is missing on the way to it."""
    *parents, last = key.split(".")
    node: Any = tree
    for parent in parents:
        if isinstance(node, list):
            node = node[int(parent)]
        else:
            node = node.setdefault(parent, {})

    value = _parse_yaml(yaml_value, f"--set {key}")
    if isinstance(node, list):
        node[int(last)] = value
    else:
        node[last] = value


def validate_settings(schema: type[Schema], tree: object, origin: str, *, strict: bool = True) -> Schema:
    """Validates parsed YAML, or raises an error that lists every problem with its remedy.

    Args:
        schema: The pydantic model to validate it as.
        tree: The parsed YAML.
        origin: The file or option that it came from.
        strict: Whether to refuse a value of another type, such as `true` or "3" for a number.
    """
    if issubclass(schema, Section):  # Other records, such as judgements, are validated here too.
        refuse_credentials(tree, origin)
    try:
        # Validate it as JSON. Given Python objects, pydantic's strict mode would refuse a list for a tuple field.
        return schema.model_validate_json(json.dumps(tree, default=str), strict=strict)
    except ValidationError as error:
        problems = "".join(f"\n  {_explain(schema, problem)}" for problem in error.errors())
        raise InputError(f"{origin} is not valid:{problems}") from None


def _parse_yaml(text: str | bytes, origin: str) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        # Remove what the error quotes from the file, since that may hold a secret.
        message = _QUOTED_YAML.sub("", str(error))
        raise InputError(f"{origin} is not valid YAML. Correct it:\n{message}") from None


def _explain(schema: type[BaseModel], problem: ErrorDetails) -> str:
    """Words one of pydantic's errors as the key, what is wrong with it, and the remedy."""
    location = problem["loc"]
    key = ".".join(map(str, location)) or "top level"

    if problem["type"] == "extra_forbidden":
        known_keys = _find_keys_at(schema, location[:-1])
        similar = difflib.get_close_matches(str(location[-1]), known_keys, n=1)
        if similar:
            return f"{key}: unknown key. Did you mean `{similar[0]}`?"
        return f"{key}: unknown key. Remove it, or use one of: {', '.join(known_keys)}."
    if problem["type"] == "missing":
        return f"{key}: missing. Add it."
    if problem["type"] == "value_error":
        # One of our own validators raised it, so it already gives the remedy.
        message = problem["msg"].removeprefix("Value error, ")
        return f"{key}: {message}."

    remedy = "Change the value"
    if problem["type"] == "string_type":
        remedy = "Put it in quotes"
    return f"{key}: {problem['msg']}, but it is {problem['input']!r}. {remedy}."


def _find_keys_at(schema: type[BaseModel], location: Sequence[str | int]) -> list[str]:
    """Returns the keys that the section at a location may have, by walking the JSON Schema."""
    root = schema.model_json_schema()
    node = root
    for step in location:
        if isinstance(step, int):  # An item of a list.
            node = node["items"]
        elif "properties" in node:  # A key of a section.
            node = node["properties"][step]
        else:  # An entry of a mapping, such as `generate.endpoints`.
            node = node["additionalProperties"]

        if "anyOf" in node:  # An optional section: itself, or null.
            node = node["anyOf"][0]
        if "$ref" in node:
            definition = node["$ref"].rpartition("/")[2]
            node = root["$defs"][definition]
    return list(node.get("properties", ()))
