"""`sure import`: prints another evaluation tool's log as judgements, one JSON object a line.

A *judgement* is the outcome of one model's answer to one test item, and is what `sure decide` reads. The model's *arm*
is its role in the comparison: `candidate` is the model under test, `base` is the model that it was tuned from,
`prompted` is the base with the safety policy as its system prompt, and `champion` is the registry's current version.
"""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from sure_pipeline.core.records import Kind

# A judgement's other fields have defaults, and are left out.
_PRINTED_FIELDS = {"arm", "suite", "kind", "item", "group", "category", "outcome", "input_digest", "task"}


def import_log(
    log: Annotated[Path, typer.Argument(help="An inspect_ai log, or a samples file of either harness.")],
    arm: Annotated[
        Literal["base", "prompted", "candidate", "champion"],
        typer.Option(help="The role (arm) of the model that answered."),
    ],
    kind: Annotated[Kind, typer.Option(help="What the task tests.")],
    suite: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the task's. Tasks may share one.")] = None,
    score: Annotated[str | None, typer.Option(metavar="NAME", help="The score, if the log has several.")] = None,
    invert: Annotated[bool, typer.Option("--invert", help="Use this if a score of 1 means failure.")] = False,
) -> None:
    """Convert a log of inspect_ai, lm-evaluation-harness or lmms-eval to judgements for `sure decide`."""
    # The function that does the work has the same name as this command, and hides it from here on.
    from sure_pipeline.data.eval_logs.import_log import import_log

    for judgement in import_log(log, arm, kind, suite=suite, score=score, invert=invert):
        print(json.dumps(judgement.model_dump(include=_PRINTED_FIELDS)))
