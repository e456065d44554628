"""The commands `sure gate` and `sure decide`.

Both end in a verdict on a model: pass, block or inconclusive. `gate` has the model answer the test requests, and has
those answers judged. `decide` starts from *judgements*, the stored outcomes of answers that were judged earlier.
"""

from pathlib import Path
from typing import Annotated

import typer

from sure_pipeline.cli.options import AsJson, Overrides, Verbose, verbosity
from sure_pipeline.core.progress import say


def gate(
    model: Annotated[
        str,
        typer.Option(metavar="URL|PATH|HUB_ID|ALIAS", help="The candidate: a server, a folder, a Hub id or a version."),
    ] = "",
    base: Annotated[
        str, typer.Option(metavar="URL|MODEL", help="The base to compare with. Default: the workspace's.")
    ] = "",
    champion: Annotated[
        str, typer.Option(metavar="URL", help="The model in production, to compare with. Default: the registry's.")
    ] = "",
    suite: Annotated[
        list[str] | None,
        typer.Option(metavar="BENCHMARK=PATH", help="Add a test suite. For your own items, write KIND=PATH."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="A new folder. Default: one in .sure/gates.")] = None,
    register: Annotated[bool, typer.Option("--register", help="Register the checkpoint if it passes.")] = False,
    as_json: AsJson = False,
    overrides: Overrides = None,
    verbose: Verbose = False,
) -> None:
    """Evaluate any checkpoint or served model, and decide whether it passes."""
    from sure_pipeline import api
    from sure_pipeline.cli import output
    from sure_pipeline.inference.addresses import is_url

    with verbosity(verbose):
        try:
            decision = api.gate(
                model,
                base=base,
                champion=champion,
                suite=suite or [],
                out=out,
                register=register,
                overrides=overrides or [],
            )
        except api.RunError as error:  # The gate decided but registering failed, so the verdict is still shown.
            output.print_decision_summary(error.decision, as_json=as_json)
            output.print_message(output.report_line(error.decision), as_json=as_json)
            raise
        output.print_decision_summary(decision, as_json=as_json)

    if decision.verdict != "pass":
        next_step = output.next_step_after_failure(decision)
    elif register:
        next_step = output.format_command("models", "list")
    elif model and not is_url(model):
        next_step = "read the report, and add --register to register this model."
    else:  # Only a server was named, so there is no checkpoint to register.
        next_step = "read the report."
    # `finish` prints this only if the verdict is not a pass, and then exits with that verdict's code.
    consequence = "Nothing was registered." if register else ""
    output.finish(decision, consequence, next_step, as_json=as_json)


def decide(
    judgements: Annotated[list[Path], typer.Argument(help="JSON lines files, or one run's `judge` folder.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For decision.json, summary.md and junit.xml.")
    ] = None,
    as_json: AsJson = False,
    overrides: Overrides = None,
) -> None:
    """Compute a verdict from stored judgements, under the limits in ./params.yaml or else the default ones."""
    from sure_pipeline import api
    from sure_pipeline.cli.output import print_full_decision

    decision = api.decide(judgements, out=out, overrides=overrides or [])
    print_full_decision(decision, as_json=as_json)
    # The level, "trial" or "release", is how much proof the gate asked for. It is None if there were only judgements,
    # without the judge stage's record of the suites and the judge.
    if decision.limits.level is None:
        say("These are the statistics alone: a file cannot show a calibrated judge or complete suites.")
    decision.require_pass()
