"""`sure run` and `sure join`, and the hidden commands that `dvc.yaml` and a TrainJob call."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from sure_pipeline.cli.options import Overrides
from sure_pipeline.core.errors import InputError
from sure_pipeline.pipeline.graph import STAGES


class Engine(StrEnum):
    dvc = "dvc"
    kfp = "kfp"


def run(
    engine: Annotated[Engine, typer.Option(help="What runs the stages.")] = Engine.dvc,
    until: Annotated[str, typer.Option(metavar="STAGE", help=f"Stop after one of: {', '.join(STAGES)}.")] = "register",
    overrides: Overrides = None,
) -> None:
    """Run the pipeline on this machine. Stages whose inputs have not changed are skipped."""
    from sure_pipeline.cli.printing import print_decision
    from sure_pipeline.core import artifacts
    from sure_pipeline.engines.running import run_pipeline
    from sure_pipeline.stages.gate import read_decision

    result = run_pipeline(engine, _known(until), overrides or [])
    decision = None
    if result.gate:
        decision = read_decision(result.gate)
        print_decision(decision)
        if result.register:
            print(artifacts.read_json(result.register / "version.json", dict)["message"])
        print(f"Report: {result.gate / 'report.html'}", flush=True)
    if result.error:
        raise result.error
    if decision:
        decision.require_pass()


def join(overrides: Overrides = None) -> None:
    """Lend this node to the training of a `sure run` on node 0. Both read torchrun's variables."""
    from sure_pipeline.config import params
    from sure_pipeline.training import launching

    launching.join(params.load_config(overrides or []).train)


def stage(name: str) -> None:
    """Run one stage on `artifacts/`, as DVC does."""
    from sure_pipeline.engines import dvc

    dvc.run_one(_known(name))


def node(folder: Path) -> None:
    """Be one node of a TrainJob."""
    from sure_pipeline.engines.kubeflow import nodes

    nodes.run_node(folder)


def _known(name: str) -> str:
    if name not in STAGES:
        raise InputError(f"There is no stage named {name}. Choose one of: {', '.join(STAGES)}.")
    return name
