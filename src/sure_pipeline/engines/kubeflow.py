"""Each stage as its Kubeflow component calls it."""

import json
import os
import shutil
import sys
from pathlib import Path

from sure_pipeline.stages import journal, runner
from sure_pipeline.stages.graph import STAGES

UNTIL = "SURE_UNTIL"


def pin(name: str, options: dict[str, object], out: str, parameters: dict[str, str]) -> None:
    """Runs `resolve` or `select`. As an output parameter, each plan becomes part of its step's cache key."""
    run_step(name, json.dumps(options), out)
    for stage, parameter in parameters.items():
        plan = Path(out, f"{stage}.json").read_text(encoding="utf-8")
        Path(parameter).write_text(escaped(plan), encoding="utf-8")


def run_step(name: str, plan: str, out: str, **inputs: str | None) -> None:
    """A failed task uploads only its logs, so a stage's `check` is left to a task of its own."""
    folders = {stage: _here(path) for stage, path in (inputs | {name: out}).items() if path}
    order = list(STAGES)
    # A compiled pipeline cannot be cut short, and a step that succeeded without working would be cached.
    if name in order and order.index(name) > order.index(os.environ.get(UNTIL, order[-1])):
        journal.record(journal.Entry(stage=journal.STOPPED, exit_code=0))
        sys.exit(1)
    with runner.as_process(name, folders):
        runner.run_stage(name, plan, folders, folders[name], check=False)


def show(out: str, name: str, artifact: str) -> None:
    """Copies a file of a stage's output to an artifact that the Kubeflow UI displays."""
    shutil.copyfile(Path(out, name), artifact)


def require_valid(validation: str) -> None:
    from sure_pipeline.stages import validate

    folder = _here(validation)
    with runner.as_process("validate", {"validate": folder}):
        validate.check(folder)


def require_pass(gate: str) -> None:
    from sure_pipeline.stages.gate import read_decision

    folder = _here(gate)
    with runner.as_process("gate", {"gate": folder}):
        read_decision(folder).require_pass()


def _here(path: str) -> Path:
    """Relative to the workspace where it lies within it, as under DVC."""
    real = Path(path).resolve()
    return real.relative_to(Path.cwd()) if real.is_relative_to(Path.cwd()) else real


def escaped(json_text: str) -> str:
    """`kfp.local` replaces the word python3 in every argument with the interpreter's path."""
    return json_text.replace("python3", "python\\u0033")
