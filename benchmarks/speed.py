"""What `make bench` runs. Each figure of the last line is the peer's over ours. What cannot run here is named.

Arguments choose among the parts: `train`, `train_gpu`, `generate` and `generate_vllm`. If one fails, the others still
run, and the exit code is 1.
"""

import importlib
import importlib.util
import json
import sys
from collections.abc import Iterator

import sure_pipeline  # noqa: F401  Quietens the libraries, so it comes before them.
from sure_pipeline.core.errors import SureError

# What each needs only in a process of its own.
NEEDS = {
    "train": ("trl", "datasets", "deepspeed"),
    "train_gpu": ("trl", "datasets"),
    "generate": (),
    "generate_vllm": (),
}


def measure(part: str) -> Iterator[tuple[str, float]]:
    """Yields a part's figures, each with its name, as they are measured."""
    try:
        for package in NEEDS[part]:
            if importlib.util.find_spec(package) is None:
                raise ModuleNotFoundError(name=package)
        yield from importlib.import_module(part).compare()
    except ModuleNotFoundError as error:
        print(f"Skipped {part}: {error.name} is not installed.")


def main() -> str | None:
    """Prints the figures, and returns what went wrong, if anything did."""
    figures = {}
    failed_parts = []
    for part in sys.argv[1:] or NEEDS:
        try:
            for name, value in measure(part):
                figures[name] = round(value, 2)
        except (SureError, SystemExit) as error:
            print(f"{part} failed: {error}", flush=True)
            failed_parts.append(part)
    print(json.dumps(figures))
    if failed_parts:
        return f"These parts failed: {', '.join(failed_parts)}."
    return None if figures else "Nothing was measured."


if __name__ == "__main__":
    sys.exit(main())
