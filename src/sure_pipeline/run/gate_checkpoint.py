"""`sure gate`: evaluates any checkpoint outside a run, and registers it on request."""

import shutil
import tempfile
import time
from pathlib import Path

from sure_pipeline.config import params
from sure_pipeline.core import artifacts, digests, workspace
from sure_pipeline.core.results import Decision
from sure_pipeline.gate.answers import read_decision
from sure_pipeline.report.model_card import external_card
from sure_pipeline.run import freshness
from sure_pipeline.run.graph import GATE_STAGES
from sure_pipeline.run.plans import GeneratePlan, SelectPlan
from sure_pipeline.run.runner import run_stage


def gate_checkpoint(plan: SelectPlan, out: Path | None) -> Decision:
    folder = _new_folder(out)
    try:
        run_stage("select", plan.model_dump_json(), {}, folder / "select", ad_hoc=True)
    except BaseException:  # Nothing was measured, so the folder is free for another try.
        shutil.rmtree(folder / "select", ignore_errors=True)
        raise
    folders = {"curate": folder / "select"} | {stage: folder / stage for stage in GATE_STAGES}
    for stage in GATE_STAGES:
        pinned = (folder / "select" / f"{stage}.json").read_text(encoding="utf-8")
        run_stage(stage, pinned, folders, folders[stage], ad_hoc=True)
    return read_decision(folders["gate"])


def register_gated(plan: SelectPlan, decision: Decision) -> str:
    """Registers a checkpoint that `gate_checkpoint` has just passed, and returns a message about the result."""
    from sure_pipeline.registry import promotion
    from sure_pipeline.registry.store import open_registry

    assert decision.report
    gate, run = decision.report.parent, decision.report.parents[1]
    freshness.require_reviews(artifacts.read_manifest(gate).config["reviews"])
    base = artifacts.read_json(run / "select/generate.json", GeneratePlan).base
    assert base
    card = external_card(plan.model, base, (gate / "summary.md").read_text(encoding="utf-8"))
    artifacts.write_atomically(run / "card/README.md", card.encode())
    with open_registry(params.load_config(plan.overrides).registry) as registry:
        attachments = {"gate": gate, "card": run / "card"}
        version, changed = promotion.promote(registry, decision, run / "select/model", lambda: attachments)
    return promotion.describe_promotion(version, decision.limits.alias, changed=changed)


def _new_folder(chosen: Path | None) -> Path:
    if chosen is None:
        workspace.GATES.mkdir(parents=True, exist_ok=True)
        made = tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=workspace.GATES)
        return workspace.GATES / Path(made).name
    # An old report must never pass for this run's.
    workspace.require_empty(chosen)
    # So that `sure review apply` finds it.
    artifacts.write_atomically(
        workspace.GATES_ELSEWHERE / digests.of_value(str(chosen.resolve())), bytes(chosen.resolve())
    )
    return chosen
