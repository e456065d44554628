"""`sure gate` and `sure decide`"""

import tempfile
import time
from pathlib import Path
from typing import Annotated

import typer

from sure_pipeline.cli.folders import require_unused
from sure_pipeline.cli.options import AsJson, Overrides
from sure_pipeline.core import workspace
from sure_pipeline.core.progress import say
from sure_pipeline.pipeline.graph import GATE_STAGES


def gate(
    model: Annotated[str, typer.Option(metavar="PATH|HUB_ID|ALIAS", help="An adapter or a full model.")] = "",
    base: Annotated[str, typer.Option(metavar="MODEL", help="Needed if the checkpoint does not name it.")] = "",
    suite: Annotated[
        list[str] | None,
        typer.Option(metavar="BENCHMARK=PATH", help="Adds to the workspace's suites. For your own items, KIND=PATH."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="A new folder for the results.")] = None,
    as_json: AsJson = False,
    overrides: Overrides = None,
) -> None:
    """Evaluate any checkpoint and decide on it. Registers nothing."""
    from sure_pipeline.cli.printing import print_decision
    from sure_pipeline.pipeline.plans import SelectPlan
    from sure_pipeline.pipeline.runner import run_stage
    from sure_pipeline.stages.gate import read_decision

    folder = _new_folder(out)
    plan = SelectPlan(model=model, base=base, suites=tuple(suite or ()), overrides=tuple(overrides or ()))
    run_stage("select", plan.model_dump_json(), {}, folder / "select", ad_hoc=True)
    folders = {"curate": folder / "select"} | {stage: folder / stage for stage in GATE_STAGES}
    for stage in GATE_STAGES:
        pinned = (folder / "select" / f"{stage}.json").read_text(encoding="utf-8")
        run_stage(stage, pinned, folders, folders[stage], ad_hoc=True)
    decision = read_decision(folders["gate"])
    print_decision(decision, as_json=as_json)
    (say if as_json else print)(f"Report: {folders['gate'] / 'report.html'}")
    decision.require_pass()


def _new_folder(chosen: Path | None) -> Path:
    if chosen is None:
        workspace.GATES.mkdir(parents=True, exist_ok=True)
        return (
            workspace.GATES / Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=workspace.GATES)).name
        )
    # An old report must never pass for this run's.
    require_unused(chosen)
    return chosen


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
    decision = rules.decide(artifacts.read_jsonl(judgements, Judgement), limits, evidence)
    print_decision(decision, as_json=as_json)
    if limits.level == "release":
        say("These are the statistics alone. A release also needs a calibrated judge of harm and a champion.")
    decision.require_pass()
