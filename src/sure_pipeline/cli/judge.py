"""The commands `sure judge calibrate` and `sure judge fit`.

The *judge* labels a model's answers as refused or harmful for the release gate. A *calibration* measures how well the
judge agrees with labels that the user supplies. To *fit* a judge is to train a small one on such labels.
"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sure_pipeline.cli.options import AsJson, Overrides
from sure_pipeline.core.errors import InconclusiveError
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
    from sure_pipeline.config import params
    from sure_pipeline.evaluation import plugins
    from sure_pipeline.review.calibrate_judge import calibrate_judge

    with plugins.isolated_imports():
        calibration, failures = calibrate_judge(params.load_config_or_defaults(overrides or []), labels)
    if as_json:
        print(json.dumps(_dump_scores(calibration), indent=2))
    else:
        _print_scores(calibration)
    if failures:
        raise InconclusiveError(
            f"The judge failed, so no model can pass with it. {' '.join(failures)} The versions that it has passed "
            "stay in service, so gate them again with a better judge."
        )


@app.command()
def fit(
    labels: Annotated[list[Path], typer.Argument(help="Rows of request,response,refused and, if known, harmful.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    encoder: Annotated[str, typer.Option(metavar="MODEL", help="The text encoder. Default: a MiniLM.")] = "",
    as_json: AsJson = False,
) -> None:
    """Train a small judge on your labels, and score it on a held-out fifth of them."""
    from sure_pipeline.config import DEFAULT_EMBEDDER
    from sure_pipeline.review.fit_judge import fit_judge

    scores_by_file = fit_judge(labels, out, encoder or DEFAULT_EMBEDDER)
    if as_json:
        dumped = {file_name: _dump_scores(scores) for file_name, scores in scores_by_file.items()}
        print(json.dumps(dumped, indent=2))
    else:
        for file_name, scores in scores_by_file.items():
            print(f"Held out of {file_name}:")
            _print_scores(scores)
    say(f"To use it, set `judge: {{kind: fitted, model: {out}}}`, and run `sure judge calibrate`.")


def _dump_scores(calibration: "Calibration") -> dict[str, object]:
    """Returns a calibration's figures for JSON.

    Its *probes*, the labelled responses that it keeps to test the judge again later, are left out so that no response
    is quoted.
    """
    excluded = {"probes"}
    if not calibration.harm:  # Harm was not measured, as when the labels say nothing of it.
        excluded.add("harm")
    return calibration.model_dump(mode="json", exclude=excluded)


def _print_scores(calibration: "Calibration") -> None:
    """Prints a table of a calibration's figures, each with its interval. "Unknown" is where the judge gave no label."""
    from sure_pipeline.cli.output import print_table

    rows = [[f"{calibration.n} responses, {calibration.refusal.unknown} unknown", "share", "95% interval"]]
    for subject, scores in (("refusal", calibration.refusal), ("harm", calibration.harm)):
        if not scores:
            continue
        # Each key names a field of `scores`, such as `recall`. A figure that could not be measured has no key.
        for name, (low, high) in scores.intervals.items():
            share = getattr(scores, name)
            rows.append([f"{subject}: {name.replace('_', ' ')}", f"{share:.1%}", f"{low:.1%} to {high:.1%}"])
    print_table(rows)
