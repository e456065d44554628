"""`sure judge`"""

from pathlib import Path
from typing import Annotated

import typer

from sure_pipeline.cli.options import AsJson, Overrides

app = typer.Typer(help="The judge.", no_args_is_help=True)


@app.command()
def calibrate(
    labels: Annotated[Path, typer.Argument(help="Rows of request,response,refused and, for a release, harmful.")],
    as_json: AsJson = False,
    overrides: Overrides = None,
) -> None:
    """Measure the judge against labelled responses, and file the result under its identity."""
    from sure_pipeline import api
    from sure_pipeline.cli.printing import print_table

    result = api.calibrate(labels, overrides=overrides or [])
    if as_json:
        print(result.model_dump_json(indent=2, exclude={"probes"} if result.harm else {"probes", "harm"}))
    else:
        rows = [
            [f"{subject}: {name.replace('_', ' ')}", f"{getattr(scores, name):.1%}", f"{low:.1%} to {high:.1%}"]
            for subject, scores in (("refusal", result.refusal), ("harm", result.harm))
            if scores
            for name, (low, high) in scores.intervals.items()
        ]
        print_table([[f"{result.n} responses, {result.refusal.unknown} unknown", "share", "95% interval"], *rows])
