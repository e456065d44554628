"""The `sure` command. Each command imports what it needs only when it runs, so that help is quick."""

import sys
from typing import Annotated

import typer

from sure_pipeline import __version__
from sure_pipeline.cli import (
    ask,
    cluster,
    data,
    doctor,
    gate,
    import_log,
    init,
    judge,
    models,
    prune,
    review,
    run,
    serve,
)
from sure_pipeline.core import machine
from sure_pipeline.core.errors import (
    BlockedError,
    InconclusiveError,
    SureError,
    explain_system_errors,
    require_whole_package,
)
from sure_pipeline.core.progress import say

# The commands that run without torch, DVC and Kubeflow. None stands for `sure` alone.
_SKINNY_COMMANDS = (None, "init", "import", "decide", "gate", "review", "models", "serve")

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(init.init)
app.command()(doctor.doctor)
app.command()(run.run)
app.command()(run.join)
app.command(hidden=True)(run.stage)
app.command(hidden=True)(run.node)
app.command()(gate.gate)
app.command()(gate.decide)
app.command("import")(import_log.import_log)
app.command()(ask.ask)
app.command()(serve.serve)
app.command()(prune.prune)
app.command()(cluster.submit)
app.command()(cluster.schedule)
app.command()(cluster.download)
app.add_typer(data.app, name="data")
app.add_typer(judge.app, name="judge")
app.add_typer(review.app, name="review")
app.add_typer(models.app, name="models")


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Make a vision-language model safer, and measure it before release.

    Exit codes: 0 done or pass, 1 fault, 2 bad input, 3 blocked, 4 inconclusive.
    """
    if version:
        print(__version__)
        raise typer.Exit
    command = context.invoked_subcommand
    if command not in _SKINNY_COMMANDS and "--help" not in sys.argv:
        require_whole_package(f"`sure {command}`")


def main() -> None:
    """Runs the command line. An error that a user can act on is printed without a traceback, and sets the exit code."""
    machine.collect_garbage_rarely()
    try:
        with explain_system_errors():
            app(prog_name="sure")
    except SureError as error:
        # A blocked or inconclusive verdict is a result and not a fault, so it is printed without "Error:".
        is_verdict = error.exit_code in (BlockedError.exit_code, InconclusiveError.exit_code)
        if is_verdict:
            say(str(error))
        else:
            say(f"Error: {error}")
        sys.exit(error.exit_code)
