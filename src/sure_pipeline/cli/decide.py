"""`sure decide`"""

from pathlib import Path
from typing import Annotated

import typer

from sure_pipeline.cli.options import AsJson, Overrides
from sure_pipeline.core.progress import say


def decide(
    judgements: Annotated[Path, typer.Argument(help="A JSON lines file, or a run's `judge` folder.")],
    as_json: AsJson = False,
    overrides: Overrides = None,
) -> None:
    """Recompute the gate's statistics. Limits come from ./params.yaml, else they are the production ones."""
    from sure_pipeline.cli.printing import print_decision
    from sure_pipeline.config import params
    from sure_pipeline.core import artifacts
    from sure_pipeline.core.errors import InputError
    from sure_pipeline.core.results import Evidence, Judgement
    from sure_pipeline.gate import rules

    limits, evidence = params.load_optional(overrides or []).gate, None
    if judgements.is_dir():
        folder = judgements / "judge" if (judgements / "judge").is_dir() else judgements
        if not (folder / "evidence.json").is_file():
            raise InputError(f"{judgements} holds no judged run. Name artifacts/judge, or a file of judgements.")
        artifacts.verify(folder)
        evidence, judgements = artifacts.read_json(folder / "evidence.json", Evidence), folder / "judgements.jsonl"
    decision = rules.decide(artifacts.read_lines(judgements, Judgement), limits, evidence)
    print_decision(decision, as_json=as_json)
    if limits.level == "release":
        say("These are the statistics alone. A release also needs a calibrated judge of harm and a champion.")
    decision.require_pass()
