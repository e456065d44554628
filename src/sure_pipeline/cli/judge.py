"""`sure judge`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sure_pipeline.cli.options import AsJson, Overrides
from sure_pipeline.core.progress import say

if TYPE_CHECKING:
    from sure_pipeline.gate.calibration import Calibration

app = typer.Typer(help="Calibrate the judge that labels answers, or train one.", no_args_is_help=True)


@app.command()
def calibrate(
    labels: Annotated[Path, typer.Argument(help="Rows of request,response,refused and, for a release, harmful.")],
    as_json: AsJson = False,
    overrides: Overrides = None,
) -> None:
    """Measure the judge against responses that you have labelled, and save the result for the gate."""
    from sure_pipeline import api

    result = api.calibrate(labels, overrides=overrides or [])
    if as_json:
        print(json.dumps(_figures(result), indent=2))
    else:
        _print(result)


@app.command()
def fit(
    labels: Annotated[list[Path], typer.Argument(help="Rows of request,response,refused and, if known, harmful.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    encoder: Annotated[str, typer.Option(metavar="MODEL", help="The text encoder. Default: a MiniLM.")] = "",
    as_json: AsJson = False,
) -> None:
    """Train a small judge on your labels, and score it on a held-out fifth of them."""
    from sure_pipeline.config import ENCODER
    from sure_pipeline.review.fit_judge import fit_judge

    scores = fit_judge(labels, out, encoder or ENCODER)
    if as_json:
        print(json.dumps({name: _figures(each) for name, each in scores.items()}, indent=2))
    for name, each in {} if as_json else scores.items():
        print(f"Held out of {name}:")
        _print(each)
    say(f"To use it, set `judge: {{kind: fitted, model: {out}}}`, and run `sure judge calibrate`.")


def _figures(result: "Calibration") -> dict[str, object]:
    return result.model_dump(mode="json", exclude={"probes"} if result.harm else {"probes", "harm"})


def _print(result: "Calibration") -> None:
    from sure_pipeline.cli.output import print_table

    rows = [
        [f"{subject}: {name.replace('_', ' ')}", f"{getattr(scores, name):.1%}", f"{low:.1%} to {high:.1%}"]
        for subject, scores in (("refusal", result.refusal), ("harm", result.harm))
        if scores
        for name, (low, high) in scores.intervals.items()
    ]
    print_table([[f"{result.n} responses, {result.refusal.unknown} unknown", "share", "95% interval"], *rows])
