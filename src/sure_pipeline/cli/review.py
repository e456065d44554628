"""The command `sure review apply`.

In a *review*, a person corrects the automatic judge's labels in the gate's HTML report, and downloads them as a file.
Applying that file recomputes the verdict. A registered version that then no longer passes is *overturned*.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sure_pipeline.cli.options import AsJson, By, Overrides, load_config
from sure_pipeline.core.errors import BlockedError
from sure_pipeline.core.plurals import count_of

if TYPE_CHECKING:
    from sure_pipeline.review.apply import AppliedReview

app = typer.Typer(help="Correct the judge's labels with your own.", no_args_is_help=True)


@app.command()
def apply(
    labels: Annotated[Path, typer.Argument(help="The file that the report downloads.")],
    by: By,
    run: Annotated[
        Path | None, typer.Option(metavar="DIR|VERSION", help="Default: the run whose report the labels are from.")
    ] = None,
    instead_of: Annotated[
        str, typer.Option(metavar="NAME", help="A mistyped name under which you applied this file. Yours replaces it.")
    ] = "",
    as_json: AsJson = False,
    overrides: Overrides = None,
) -> None:
    """Record the labels that you downloaded from the report, and recompute the verdict."""
    from sure_pipeline.cli import output
    from sure_pipeline.review.apply import apply_review

    applied = apply_review(load_config(overrides, file_is_optional=True), labels, by, run, instead_of.strip())
    output.print_decision_summary(applied.decision, as_json=as_json)
    for line in _describe_review(applied):
        output.print_message(line, as_json=as_json)

    output.exit_unless_pass(applied.decision, as_json=as_json)
    # A label applies wherever the same response appears, so it can also fail a version from another run.
    if applied.overturned:
        raise BlockedError("This run still passes, but a registered version with the same responses does not.")
    output.print_message(
        "To register it, repeat the `sure run` or `sure gate --register`. The answers are not generated again.",
        as_json=as_json,
    )


def _describe_review(applied: "AppliedReview") -> list[str]:
    """Returns lines on what the labels did to the outcomes, to the verdict and to registered versions."""
    review = applied.review
    counts = f"{count_of(review.labels, 'label')} changed {count_of(len(review.changes), 'outcome')}."
    if review.sampled:
        counts += f" The judge's calibration gains {review.sampled}."
    lines = [" ".join([counts, *applied.remarks])]

    verdicts = f"The verdict was {review.before}, and is {review.after}."
    if applied.folder:  # None if the file held no new label, so that nothing was stored.
        lines.append(f"{verdicts} Both are kept in {applied.folder}.")
    else:
        lines.append(f"{verdicts} Nothing was added to the log.")
    return lines + applied.overturned
