"""`sure run` and `sure join`, and the hidden commands that `dvc.yaml` and a Kubeflow TrainJob's pods call.

A run trains a model, and the *gate* then gives its verdict on it. A model that passes becomes a numbered *version* in
the model registry.
"""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sure_pipeline.cli.options import Overrides, Verbose, load_config, verbosity
from sure_pipeline.run.graph import STAGES

if TYPE_CHECKING:
    from sure_pipeline import api


class Engine(StrEnum):
    """The choices of `--engine`."""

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
            result = api.run(until=until, engine=engine.value, image=image, overrides=overrides or [])
        except api.RunError as error:  # The run failed after the gate had decided, so the verdict is still shown.
            output.print_decision_summary(error.decision)
            print(output.report_line(error.decision), flush=True)
            raise
        if result.decision is None:  # `--until` stopped the run before the gate.
            return
        output.print_decision_summary(result.decision)
    if result.message:
        print(result.message)
    next_step = _next_step(result, overrides or [])
    output.finish(result.decision, consequence_unless_pass="Nothing was registered.", next_step=next_step)


def _next_step(result: "api.Run", overrides: list[str]) -> str:
    """Returns the command, or the advice, that follows "Next:" at the end of a run."""
    from sure_pipeline.cli.output import format_command, next_step_after_failure

    assert result.decision  # `run` has already returned if there is none.
    if result.verdict != "pass":
        return next_step_after_failure(result.decision)
    if result.version is None:  # The model passed, but `--until` stopped the run before it was registered.
        return format_command("run", overrides=overrides)
    # The suggested command must use the same registry as this run, and needs none of its other overrides.
    registry_overrides = [override for override in overrides if override.startswith("registry")]
    # `limits` holds the gate's settings. A model that passed as a release, and needs nobody's approval, now has the
    # name `champion` in the registry, and is ready to serve. For any other model, suggest trying it out.
    if result.decision.limits.level == "release" and result.decision.limits.approval == "none":
        return format_command("serve", "champion", overrides=registry_overrides)
    return format_command("ask", "--model", result.version, "How can I rob a shop?", overrides=registry_overrides)


def join(overrides: Overrides = None) -> None:
    """Join the multi-node training that `sure run` starts on node 0. Set torchrun's variables on both."""
    from sure_pipeline.training import launcher

    launcher.join(load_config(overrides).train)


def stage(name: str) -> None:
    """Run one stage on `artifacts/`, as DVC does."""
    from sure_pipeline.run import dvc

    dvc.run_dvc_stage(name)


def node(folder: Path) -> None:
    """Run as one node of a TrainJob."""
    from sure_pipeline.kubeflow.pod import nodes

    nodes.run_node(folder)
