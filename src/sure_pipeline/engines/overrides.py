"""Carries `--set` from `sure run` to the stage that reads the settings, which an engine starts as another process."""

import json
import os
from collections.abc import Sequence

_VARIABLE = "SURE_OVERRIDES"


def as_environment(overrides: Sequence[str]) -> dict[str, str]:
    return {_VARIABLE: json.dumps(list(overrides))}


def from_environment() -> list[str]:
    return list(json.loads(os.environ.get(_VARIABLE, "[]")))
