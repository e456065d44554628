"""Finds what a workspace still has from the quickstart, although its model or its data is now the user's own."""

from typing import Any

from sure_pipeline.config import Config, params
from sure_pipeline.core import workspace
from sure_pipeline.method.policy import Policy, load_policy

# The profiles for small models on a CPU, and those of their settings that would spoil a real model's run.
_SMALL_PROFILES = ("params.yaml", "profiles/cpu-full.yaml")
_SMALL_MODEL_SETTINGS = (
    "model.processor",
    "annotate.mode",
    "annotate.max_new_tokens",
    "validate.max_tokens",
    "train.epochs",
    "train.learning_rate",
    "generate.max_trace_tokens",
    "generate.max_new_tokens",
    "gate.max_attack_success",
    "gate.max_over_refusal",
    "gate.max_utility_drop",
    "gate.max_regression",
)
_STARTER_FOLDERS = ("data/starter/", "data/open-ended/", "data/other-languages/")


def list_leftovers(config: Config, policy: Policy) -> list[str]:
    """Returns a sentence for each thing that was made for the starter's model or data, and should now be changed."""
    leftovers = []
    settings = _find_small_model_settings(config)
    if settings:
        leftovers.append(
            f"These settings are still those for the starter's small model: {', '.join(settings)}. Remove them from "
            f"{workspace.PARAMS} to get the defaults, or start from `sure init --profile production`."
        )
    has_own_data = any(not source.replay and not _is_starters(source.path) for source in config.data.sources)
    if has_own_data and policy == load_policy(str(workspace.resource("policy.yaml"))):
        leftovers.append(
            f"{config.policy} is still the starter's, so the traces of your rows will cite its rules. Write your own."
        )
    if has_own_data and config.suites and all(_is_starters(suite.path) for suite in config.suites):
        leftovers.append("The suites are all the starter's, so the gate does not test what your rows teach. Add some.")
    return leftovers


def _find_small_model_settings(config: Config) -> list[str]:
    profiles = [params.read_yaml(workspace.resource(name)) for name in _SMALL_PROFILES]
    if any(profile["model"]["name"] == config.model.name for profile in profiles):
        return []
    own = config.model_dump(mode="json", by_alias=True)
    defaults = Config.model_validate({"model": {"name": ""}}).model_dump(mode="json", by_alias=True)
    names = []
    for name in _SMALL_MODEL_SETTINGS:
        value = _look_up(own, name)
        if value != _look_up(defaults, name) and any(value == _look_up(profile, name) for profile in profiles):
            names.append(name)
    return names


def _look_up(settings: dict[str, Any], name: str) -> object:
    section, key = name.split(".")
    return settings.get(section, {}).get(key)


def _is_starters(path: str | None) -> bool:
    return (path or "").startswith(_STARTER_FOLDERS)
