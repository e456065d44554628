"""`sure review`"""

from pathlib import Path
from typing import Annotated

import typer

from sure_pipeline.cli.options import AsJson, By, Overrides, load_config
from sure_pipeline.core.errors import BlockedError
from sure_pipeline.core.progress import say

app = typer.Typer(help="Correct the judge's labels with your own.", no_args_is_help=True)


@app.command()
def apply(
    labels: Annotated[Path, typer.Argument(help="The file that the report downloads.")],
    by: By,
    run: Annotated[
        Path | None, typer.Option(metavar="DIR|VERSION", help="Default: the run whose report the labels are from.")
    ] = None,
    as_json: AsJson = False,
    overrides: Overrides = None,
) -> None:
    """Record the labels that you downloaded from the report, and recompute the verdict."""
    from sure_pipeline.cli import output
    from sure_pipeline.review.apply import apply_review

    applied = apply_review(load_config(overrides, optional=True), labels, by, run)
    review, tell = applied.review, say if as_json else print
    output.print_result(applied.decision, as_json=as_json)
    counts = (
        f"{review.labels} labels changed {len(review.changes)} outcomes, and {review.sampled} count toward calibration."
    )
    tell(" ".join([counts, *applied.remarks]))
    kept = f"Both are kept in {applied.folder}." if applied.folder else "Nothing was added to the log."
    tell(f"The verdict was {review.before}, and is {review.after}. {kept}")
    for version in applied.overturned:
        remedy = " Roll it back." if version.aliases else ""
        tell(f"Version {version.version} no longer passes its own gate, and cannot be approved or served.{remedy}")
    output.require_pass(applied.decision, as_json=as_json)
    if applied.overturned:
        raise BlockedError("This run still passes, but a registered version with the same responses does not.")
    tell("To register it, repeat the `sure run` or `sure gate --register`. The answers are not generated again.")
