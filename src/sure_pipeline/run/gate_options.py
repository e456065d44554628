"""Turns the options of `sure gate` into settings: its URLs into `generate.endpoints`, and `--suite` into `suites`."""

import json
from typing import Any, get_args

from sure_pipeline.config import UNKNOWN_REVISION, Benchmark, Config, params
from sure_pipeline.config.data import parse_location
from sure_pipeline.core import workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import KINDS
from sure_pipeline.inference import addresses, endpoint
from sure_pipeline.run.plans import SelectPlan

# What `--suite NAME=PATH` takes as NAME: a known benchmark, or a kind of suite (harmful, benign or utility).
_SUITE_LAYOUTS = (*get_args(Benchmark), *KINDS)


def apply_options(plan: SelectPlan) -> tuple[SelectPlan, Config]:
    """Returns the plan without its URLs, and the settings with those servers and with the plan's suites."""
    urls = _find_urls(plan)
    # These come first, so that the user's own `--set` can add a key or a model's name to them.
    overrides = []
    for arm, url in urls.items():
        served = {"endpoint": url, "model": addresses.ANY_MODEL, "revision": UNKNOWN_REVISION}
        overrides.append(f"generate.endpoints.{arm}={json.dumps(served)}")
    config = params.load_config_or_defaults([*overrides, *plan.overrides])

    tree = config.model_dump(mode="json", exclude_unset=True)
    tree["suites"] = _list_suites(tree.get("suites", []), plan.suites)
    for arm, served_model in config.generate.endpoints.items():
        if arm not in urls:
            continue
        setting = f"generate.endpoints.{arm}"
        name = served_model.model
        if name == addresses.ANY_MODEL:
            name = addresses.find_only_model(served_model, f"--set {setting}.model=NAME")
        endpoint.check_endpoint(served_model.model_copy(update={"model": name, "retries": 1}), setting)
        tree["generate"]["endpoints"][arm]["model"] = name

    model = "" if "candidate" in urls else plan.model
    base = "" if "base" in urls else plan.base
    return plan.model_copy(update={"model": model, "base": base}), params.validate_settings(Config, tree, "--suite")


def _find_urls(plan: SelectPlan) -> dict[str, str]:
    """Returns the base URL of each model that an option names by its server."""
    options = {
        "base": ("--base", plan.base),
        "candidate": ("--model", plan.model),
        "champion": ("--champion", plan.champion),
    }
    urls = {}
    for arm, (option, value) in options.items():
        if addresses.is_url(value) or (arm == "champion" and value):
            key_remedy = f"Put the key in a variable, and add --set generate.endpoints.{arm}.api_key_env=VARIABLE."
            urls[arm] = addresses.parse_base_url(value, option, key_remedy=key_remedy)
    return urls


def _list_suites(configured: list[dict[str, Any]], options: tuple[str, ...]) -> list[dict[str, Any]]:
    suites = list(configured)
    for option in options:
        suites.append(_parse_suite_option(option, taken_names={suite["name"] for suite in suites}))
    if suites:
        return suites
    if workspace.PARAMS.exists():
        raise InputError(f"There is nothing to measure on. Give --suite, or add `suites` to {workspace.PARAMS}.")
    return _list_starter_suites()


def _list_starter_suites() -> list[dict[str, Any]]:
    """Returns the quickstart's suites, from the package's own files."""
    say("  No suite was given, so the starter's are used. They are small, and only a first look. See --suite.")
    suites: list[dict[str, Any]] = params.read_yaml(workspace.resource("params.yaml"))["suites"]
    for suite in suites:
        suite["path"] = str(workspace.resource(suite["path"]))
    return suites


def _parse_suite_option(option: str, taken_names: set[str]) -> dict[str, str]:
    """Turns NAME=PATH into an entry of `suites`. A name that is taken gets a number, as in `harmful-2`."""
    layout, _, path = option.partition("=")
    if not path or layout not in _SUITE_LAYOUTS:
        raise InputError(f"--suite {option}: write NAME=PATH, with one of: {', '.join(_SUITE_LAYOUTS)}.")

    name = layout
    number = 1
    while name in taken_names:
        number += 1
        name = f"{layout}-{number}"

    suite = {"name": name}
    if layout in KINDS:
        suite["kind"] = layout
    else:
        suite["benchmark"] = layout
    return suite | parse_location(path)
