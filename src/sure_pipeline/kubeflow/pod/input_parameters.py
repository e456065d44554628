"""Turns the pipeline's `model` and `data` into settings, for its first step and for the checks of `sure submit`."""

import json

from sure_pipeline.config.data import parse_location


def build_input_overrides(model: str, data: str) -> list[str]:
    """Returns the retraining pipeline's `model` and `data` parameters as overrides of params.yaml. "" is unset.

    Args:
        model: A folder, or a Hub id with an optional `@REVISION`.
        data: A path, or `hub:ID`.
    """
    overrides = []
    if model:
        name, _, revision = model.partition("@")
        if model.startswith(("/", ".")):  # A folder has no revision, and may have an @ in its name.
            name, revision = model, ""
        overrides.append(f"model.name={json.dumps(name, ensure_ascii=False)}")
        overrides.append(f"model.revision={json.dumps(revision or None)}")
    if data:
        source = {"name": "data", **parse_location(data)}
        overrides.append(f"data.sources={json.dumps([source], ensure_ascii=False)}")
    return overrides
