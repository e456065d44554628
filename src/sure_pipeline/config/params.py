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
_BLANK = "FILL-IN"


def load_config(overrides: Sequence[str] = ()) -> Config:
    if not workspace.PARAMS.is_file():
        raise InputError(f"There is no {workspace.PARAMS} in this folder. Run `sure init`, or change to a workspace.")
    return check(Config, apply_overrides(upgrade_params(read_yaml(workspace.PARAMS)), overrides), str(workspace.PARAMS))


def load_optional(overrides: Sequence[str] = ()) -> Config:
    """For commands that train nothing. With no workspace they take the production limits and the built-in judge."""
    tree = upgrade_params(read_yaml(workspace.PARAMS)) if workspace.PARAMS.exists() else {"judge": {"kind": "builtin"}}
    tree = apply_overrides({"model": {"name": ""}} | tree, overrides)
    return check(Config, tree, str(workspace.PARAMS))


def check_overrides(overrides: Sequence[str]) -> None:
    """For settings that lie on a cluster: a misspelt key should not wait for the first scheduled run."""
    for override in overrides:
        key, _, value = override.partition("=")
        refuse_credentials(_parse(value, "--set"), "--set", *key.split("."))
    simple = [each for each in overrides if not any(part.isdigit() for part in each.partition("=")[0].split("."))]
    tree = apply_overrides({}, simple)
    try:
        Config.model_validate_json(json.dumps(tree, default=str), strict=True)
    except ValidationError as error:
        # What is missing or disagrees here may well be settled there.
        if wrong := [each for each in error.errors() if each["type"] not in ("missing", "value_error")]:
            raise InputError(f"--set {_explain(Config, wrong[0])}") from None


def refuse_credentials(tree: object, origin: str, *path: str) -> None:
    if place := next(credentials.places_in(tree, path), None):
        raise InputError(
            f"{origin}: {place} holds a credential, and settings are stored with each run. Remove it. For a model's "
            "server, put it in an environment variable and name that in `api_key_env` or `basic_auth_env`. For git, "
            "DVC or MLflow, use a credential helper, `dvc remote modify --local` or their environment variables."
        )


def refuse_blanks(config: Config) -> None:
    if blanks := blanks_in(config.model_dump(mode="json")):
        raise InputError(f"{workspace.PARAMS} still has blanks. Fill in:{blanks}")


def blanks_in(node: object, key: str = "") -> str:
    """A line for each value that a profile leaves to the user."""
    if isinstance(node, dict | list):
        children = node.items() if isinstance(node, dict) else enumerate(node)
        return "".join(blanks_in(child, f"{key}.{name}".lstrip(".")) for name, child in children)
    return f"\n  {key}: {node}" if _BLANK in str(node) else ""


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        tree = _parse(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if not isinstance(tree, dict):
        raise InputError(f"{path} must hold `key: value` lines. `sure init` writes an example.")
    return tree


def apply_overrides(tree: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    for override in overrides:
        key, equals, value = override.partition("=")
        if not equals or not key:
            raise InputError(f"--set {re.split('[: ]', key)[0]}: write it as section.key=value.")
        *parents, last = key.split(".")
        node: Any = tree
        try:
            for parent in parents:
                node = node[int(parent)] if isinstance(node, list) else node.setdefault(parent, {})
            node[int(last) if isinstance(node, list) else last] = _parse(value, f"--set {key}")
        except (AttributeError, IndexError, TypeError, ValueError):
            raise InputError(
                f"--set {key}: there is no such setting. Lists take a number, as in data.sources.0.path."
            ) from None
    return tree


def check(schema: type[Schema], tree: object, origin: str, *, strict: bool = True) -> Schema:
    if issubclass(schema, Section):
        refuse_credentials(tree, origin)
    # By way of JSON, strict mode takes a list for a tuple yet refuses `true` or "3" for a number.
    try:
        return schema.model_validate_json(json.dumps(tree, default=str), strict=strict)
    except ValidationError as error:
        problems = "".join(f"\n  {_explain(schema, problem)}" for problem in error.errors())
        raise InputError(f"{origin} is not valid:{problems}") from None


def _parse(text: str | bytes, origin: str) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        said = re.sub(
            r"(?m)^    .*\n?| \(original value: .*|(?<=with value) .*", "", str(error)
        )  # A quoted line may hold a key.
        raise InputError(f"{origin} is not valid YAML. Correct it:\n{said}") from None


def _explain(schema: type[BaseModel], problem: ErrorDetails) -> str:
    key = ".".join(map(str, problem["loc"])) or "top level"
    if problem["type"] == "extra_forbidden":
        known = _keys_at(schema, problem["loc"][:-1])
        close = difflib.get_close_matches(str(problem["loc"][-1]), known, n=1)
        remedy = f"Did you mean `{close[0]}`?" if close else f"Remove it, or use one of: {', '.join(known)}."
        return f"{key}: unknown key. {remedy}"
    if problem["type"] == "missing":
        return f"{key}: missing. Add it."
    if problem["type"] == "value_error":
        return f"{key}: {problem['msg'].removeprefix('Value error, ')}."
    remedy = "Put it in quotes" if problem["type"] == "string_type" else "Change the value"
    return f"{key}: {problem['msg']}, but it is {problem['input']!r}. {remedy}."


def _keys_at(schema: type[BaseModel], location: Sequence[str | int]) -> list[str]:
    root = schema.model_json_schema()
    node = root
    for step in location:
        if isinstance(step, int):
            node = node["items"]
        else:
            node = node["properties"][step] if "properties" in node else node["additionalProperties"]
        node = node.get("anyOf", [node])[0]
        if "$ref" in node:
            node = root["$defs"][node["$ref"].rpartition("/")[2]]
    return list(node.get("properties", ()))
