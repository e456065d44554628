"""Runs the compiled pipeline through `kfp.local`, and each stage as its component calls it."""

import contextlib
import json
import logging
import os
import shutil
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from sure_pipeline import workspace
from sure_pipeline.resources import resource
from sure_pipeline.stages import journal, runner
from sure_pipeline.stages.graph import STAGES

_UNTIL = "SURE_UNTIL"


def run_locally(overrides: Sequence[str], until: str) -> bool:
    from kfp import components, local

    root = workspace.KFP.absolute()
    pipeline = components.load_component_from_file(str(resource("pipelines/retrain.yaml")))
    os.environ[_UNTIL] = until
    with contextlib.redirect_stdout(sys.stderr), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About the image, which no subprocess uses.
        logging.disable(logging.CRITICAL)  # It would print every plan; the stages report for themselves.
        local.init(
            local.SubprocessRunner(use_venv=False),
            pipeline_root=str(root),
            enable_caching=True,
            cache_root=str(root / "cache"),
        )
        try:
            pipeline(overrides=_escaped(json.dumps(list(overrides))))
        except RuntimeError:
            return False
        finally:
            logging.disable(logging.NOTSET)
    return True


def pin(name: str, options: dict[str, object], out: str, parameters: dict[str, str]) -> None:
    """Runs `resolve` or `select`. As an output parameter, each plan becomes part of its step's cache key."""
    run_step(name, json.dumps(options), out)
    for stage, parameter in parameters.items():
        plan = Path(_restored(out), f"{stage}.json").read_text(encoding="utf-8")
        Path(parameter).write_text(_escaped(plan), encoding="utf-8")


def run_step(name: str, plan: str, out: str, **inputs: str | None) -> None:
    """A failed task uploads only its logs, so a stage's `check` is left to a task of its own."""
    folders = {stage: Path(_restored(path)) for stage, path in (inputs | {name: out}).items() if path}
    order = list(STAGES)
    # A compiled pipeline cannot be cut short, and a step that succeeded without working would be cached.
    if name in order and order.index(name) > order.index(os.environ.get(_UNTIL, order[-1])):
        journal.record(journal.Entry(stage=journal.STOPPED, exit_code=0))
        sys.exit(1)
    with runner.as_process(name, folders):
        runner.run_stage(name, plan, folders, folders[name], check=False)


def show(out: str, name: str, artifact: str) -> None:
    """Copies a file of a stage's output to an artifact that the Kubeflow UI displays."""
    shutil.copyfile(Path(_restored(out), name), _restored(artifact))


def require_valid(validation: str) -> None:
    from sure_pipeline.stages import validate

    folder = Path(_restored(validation))
    with runner.as_process("validate", {"validate": folder}):
        validate.check(folder)


def require_pass(gate: str) -> None:
    from sure_pipeline.stages.gate import read_decision

    folder = Path(_restored(gate))
    with runner.as_process("gate", {"gate": folder}):
        read_decision(folder).require_pass()


# `kfp.local` replaces the word python3 in every argument with the interpreter's path.
def _escaped(text: str) -> str:
    return text.replace("python3", "python\\u0033")


def _restored(path: str) -> str:
    return path.replace(sys.executable, "python3")
