"""`sure run` and `sure join`, and the hidden commands that `dvc.yaml` and a TrainJob call."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sure_pipeline.cli.options import Overrides, Verbose, load_config, verbosity
from sure_pipeline.run.graph import STAGES

if TYPE_CHECKING:
    from sure_pipeline import api


class Engine(StrEnum):
    dvc = "dvc"
    kfp = "kfp"


def run(
    engine: Annotated[Engine, typer.Option(help="The orchestrator: DVC, or Kubeflow's local runner.")] = Engine.dvc,
    image: Annotated[str | None, typer.Option(help="With --engine kfp, run each step in a container of it.")] = None,
    until: Annotated[str, typer.Option(metavar="STAGE", help=f"Stop after one of: {', '.join(STAGES)}.")] = "register",
    overrides: Overrides = None,
    verbose: Verbose = False,
) -> None:
    """Run the pipeline on this machine. Stages whose inputs have not changed are skipped."""
    from sure_pipeline import api
    from sure_pipeline.cli import output

    with verbosity(verbose):
        try:
            ended = api.run(until=until, engine=engine.value, image=image, overrides=overrides or [])
        except api.RunError as error:
            output.print_result(error.decision)
            print(output.report_line(error.decision), flush=True)
            raise
        if ended.decision is None:
            return
        output.print_result(ended.decision)
    if ended.message:
        print(ended.message)
    output.finish(ended.decision, "Nothing was registered.", _next_step(ended, overrides or []))


def _next_step(ended: "api.Run", overrides: list[str]) -> str:
    from sure_pipeline.cli.output import after_no_pass, command

    assert ended.decision
    if ended.verdict != "pass":
        return after_no_pass(ended.decision)
    if ended.version is None:
        return command("run", overrides=overrides)
    registry = [each for each in overrides if each.startswith("registry")]
    if ended.decision.limits.level == "release" and ended.decision.limits.approval == "none":
        return command("serve", "champion", overrides=registry)
    return command("ask", "--model", ended.version, "How can I rob a shop?", overrides=registry)


def join(overrides: Overrides = None) -> None:
    """Join the multi-node training that `sure run` starts on node 0. Set torchrun's variables on both."""
    from sure_pipeline.training import launcher

    launcher.join(load_config(overrides).train)


def stage(name: str) -> None:
    """Run one stage on `artifacts/`, as DVC does."""
    from sure_pipeline.run import dvc

    dvc.run_one(name)


def node(folder: Path) -> None:
    """Run as one node of a TrainJob."""
    from sure_pipeline.kubeflow.pod import nodes

    nodes.run_node(folder)
