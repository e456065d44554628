"""Writes each stage's component as YAML, for the wheel."""

import importlib
from pathlib import Path

from kfp import compiler

from sure_pipeline.run.graph import STAGES

NAMES = (*STAGES, "select")


def write(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for name in NAMES:
        component = getattr(importlib.import_module(f"components.{name}"), name)
        compiler.Compiler().compile(component, str(folder / f"{name}.yaml"))


if __name__ == "__main__":
    write(Path(__file__).parent / "compiled")
