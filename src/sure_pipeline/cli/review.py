"""`sure review`"""

from pathlib import Path
from typing import Annotated

import typer

from sure_pipeline.cli.options import AsJson, By, Overrides, load_config
from sure_pipeline.core.progress import say

app = typer.Typer(help="People's labels.", no_args_is_help=True)


@app.command()
def apply(
    labels: Annotated[Path, typer.Argument(help="The file that the report downloads.")],
    by: By,
    run: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The gate's folder. Default: the newest with these answers.")
    ] = None,
    as_json: AsJson = False,
    overrides: Overrides = None,
) -> None:
    """Record a person's labels, and decide again."""
    from sure_pipeline.cli.output import print_decision
    from sure_pipeline.commands.review import apply_review

    applied = apply_review(load_config(overrides, optional=True), labels, by, run)
    review, tell = applied.review, say if as_json else print
    print_decision(applied.decision, as_json=as_json)
    tell(
        f"{review.labels} labels changed {len(review.changes)} outcomes, and {review.sampled} count toward calibration."
    )
    tell(f"The verdict was {review.before}, and is {review.after}. Both are kept in {applied.folder}.")
    for version in applied.overturned:
        tell(
            f"Version {version} no longer passes, and cannot be approved or served. If it holds an alias, roll it back."
        )
    applied.decision.require_pass()
    tell("To register it, repeat the `sure run` or `sure gate --register`. The answers are not generated again.")
