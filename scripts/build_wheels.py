"""Builds the wheels of `sure-pipeline` and `sure-pipeline-skinny`: `python -m scripts.build_wheels FOLDER`.

Both have the same files. The skinny one lacks the dependencies that `tool.sure.skinny` lists in `pyproject.toml`.
"""

import sys
import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

ROOT = Path(__file__).resolve().parents[1]


def build_wheels(folder: Path) -> None:
    """Writes both wheels into a folder, and prints their paths."""
    whole = _read_project_file()
    skinny = _read_project_file()
    project = skinny["project"]
    left_out = skinny["tool"]["sure"]["skinny"]["without"]
    project["name"] += "-skinny"
    project["description"] = "The release gate of sure-pipeline for served models, without torch, DVC or Kubeflow."
    project["dependencies"] = [line for line in project["dependencies"] if Requirement(line).name not in left_out]
    del project["optional-dependencies"]

    for config in (whole, skinny):
        for wheel in WheelBuilder(str(ROOT), config=config).build(directory=str(folder), versions=["standard"]):
            print(wheel)


def _read_project_file() -> dict[str, Any]:
    return tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))


if __name__ == "__main__":
    build_wheels(Path(sys.argv[1]).absolute())
