"""What `make bench` runs. Each figure of the last line is the peer's over ours. What cannot run here is named.

Arguments choose among the parts: `train`, `train_gpu` and `generate`.
"""

import importlib
import importlib.util
import json
import sys

import sure_pipeline  # noqa: F401  Quietens the libraries, so it comes before them.
from sure_pipeline.core.errors import SureError

# What each needs only in a process of its own.
NEEDS = {"train": ("trl", "datasets", "deepspeed"), "train_gpu": ("trl", "datasets"), "generate": ()}


def figures_of(name: str) -> dict[str, float]:
    try:
        for package in NEEDS[name]:
            if importlib.util.find_spec(package) is None:
                raise ModuleNotFoundError(name=package)
        return importlib.import_module(name).compare()
    except ModuleNotFoundError as error:
        print(f"Skipped {name}: {error.name} is not installed.")
        return {}


if __name__ == "__main__":
    try:
        figures = {key: value for name in sys.argv[1:] or NEEDS for key, value in figures_of(name).items()}
    except SureError as error:
        sys.exit(f"Error: {error}")
    print(json.dumps(figures))
    sys.exit(0 if figures else "Nothing was measured.")
