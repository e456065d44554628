"""`sure gate` and `sure decide`"""

from pathlib import Path
from typing import Annotated

import typer

from sure_pipeline.cli.options import AsJson, Overrides
from sure_pipeline.core.progress import say


def gate(
    model: Annotated[str, typer.Option(metavar="PATH|HUB_ID|ALIAS", help="An adapter or a full model.")] = "",
    base: Annotated[str, typer.Option(metavar="MODEL", help="Needed if the checkpoint does not name it.")] = "",
    suite: Annotated[
        list[str] | None,
        typer.Option(metavar="BENCHMARK=PATH", help="Adds to the workspace's suites. For your own items, KIND=PATH."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="A new folder for the results.")] = None,
    register: Annotated[bool, typer.Option("--register", help="Register it if it passes.")] = False,
    as_json: AsJson = False,
    overrides: Overrides = None,
) -> None:
    """Evaluate any checkpoint and decide on it."""
    from sure_pipeline import api
    from sure_pipeline.cli.output import print_decision, report_line

    def show(decision: api.Decision) -> None:
        print_decision(decision, as_json=as_json)
        (say if as_json else print)(report_line(decision))

    try:
        decision = api.gate(model, base=base, suite=suite or [], out=out, register=register, overrides=overrides or [])
    except api.RunError as error:
        show(error.decision)
        raise
    show(decision)
    decision.require_pass("Nothing was registered." if register else "")


def decide(
    judgements: Annotated[list[Path], typer.Argument(help="JSON lines files, or one run's `judge` folder.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For decision.json, summary.md and junit.xml.")
    ] = None,
    as_json: AsJson = False,
    overrides: Overrides = None,
) -> None:
    """Decide again on stored judgements. Limits come from ./params.yaml, else they are the production ones."""
    from sure_pipeline import api
    from sure_pipeline.cli.output import print_decision

    decision = api.decide(judgements, out=out, overrides=overrides or [])
    print_decision(decision, as_json=as_json)
    if decision.limits.level is None:
        say("These are the statistics alone. A file cannot show that its judge was calibrated, or its suites whole.")
    decision.require_pass()
