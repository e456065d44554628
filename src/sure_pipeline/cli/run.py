"""`sure run` and `sure join`, and the hidden commands that `dvc.yaml` and a TrainJob call."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from sure_pipeline.cli.options import Overrides, load_config
from sure_pipeline.pipeline.graph import STAGES


class Engine(StrEnum):
    dvc = "dvc"
    kfp = "kfp"


def run(
    engine: Annotated[Engine, typer.Option(help="What runs the stages.")] = Engine.dvc,
    image: Annotated[str | None, typer.Option(help="With --engine kfp, run each step in a container of it.")] = None,
    until: Annotated[str, typer.Option(metavar="STAGE", help=f"Stop after one of: {', '.join(STAGES)}.")] = "register",
    overrides: Overrides = None,
) -> None:
    """Run the pipeline on this machine. Stages whose inputs have not changed are skipped."""
    from sure_pipeline import api
    from sure_pipeline.cli.output import print_decision, report_line

    def show(decision: api.Decision, *messages: str) -> None:
        print_decision(decision)
        print(*filter(None, messages), report_line(decision), sep="\n", flush=True)

    try:
        ended = api.run(until=until, engine=engine.value, image=image, overrides=overrides or [])
    except api.RunError as error:
        show(error.decision)
        raise
    if ended.decision:
        show(ended.decision, ended.message)
        ended.decision.require_pass("Nothing was registered." if until == "register" else "")


def join(overrides: Overrides = None) -> None:
    """Lend this node to the training of a `sure run` on node 0. Both read torchrun's variables."""
    from sure_pipeline.training import launcher

    launcher.join(load_config(overrides).train)


def stage(name: str) -> None:
    """Run one stage on `artifacts/`, as DVC does."""
    from sure_pipeline.orchestrators import dvc

    dvc.run_one(name)


def node(folder: Path) -> None:
    """Run as one node of a TrainJob."""
    from sure_pipeline.orchestrators.kubeflow.pod import nodes

    nodes.run_node(folder)
