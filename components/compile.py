"""Writes each stage's component as YAML, for the wheel."""

import importlib
from pathlib import Path

from kfp import compiler

from sure_pipeline.run.graph import STAGES


def compile_components(folder: Path) -> None:
    """Writes NAME.yaml to the folder for each stage, and for `select`."""
    folder.mkdir(exist_ok=True)
    for name in [*STAGES, "select"]:
        module = importlib.import_module(f"components.{name}")
        compiler.Compiler().compile(getattr(module, name), str(folder / f"{name}.yaml"))


if __name__ == "__main__":
    compile_components(Path(__file__).parent / "compiled")
