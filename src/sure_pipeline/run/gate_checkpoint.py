"""`sure gate`: evaluates any checkpoint outside a run, and registers it on request.

To *gate* a model is to have it answer the test suites, judge the answers, and decide whether it may be released. The
`select` stage stands in for the stages that train: it reads the suites, and writes the later stages' settings (plans).
"""

import shutil
import tempfile
import time
from pathlib import Path

from sure_pipeline.config import params
from sure_pipeline.core import artifacts, digests, workspace
from sure_pipeline.core.actor import read_origin
from sure_pipeline.core.results import Decision
from sure_pipeline.core.versions import Registration
from sure_pipeline.gate.answers import read_decision
from sure_pipeline.registry.provenance import Provenance
from sure_pipeline.report.model_card import render_external_card, render_model_card
from sure_pipeline.run import freshness
from sure_pipeline.run.graph import GATE_STAGES
from sure_pipeline.run.plans import SelectPlan
from sure_pipeline.run.runner import run_stage


def gate_checkpoint(plan: SelectPlan, out: Path | None) -> Decision:
    """Runs `select`, `generate`, `judge` and `gate` in this process, and returns the decision.

    Args:
        plan: The command's options.
        out: A new or empty folder for the stages' outputs. By default, one is made in the workspace.
    """
    if out is None:
        folder = _make_dated_folder()
    else:
        _claim_folder(out)
        folder = out

    selected = folder / "select"
    try:
        # With `ad_hoc`, a stage's metrics neither raise nor clear the pipeline's alerts.
        run_stage("select", plan.model_dump_json(), folders={}, out=selected, ad_hoc=True)
    except BaseException:  # Nothing was measured, so the folder is free for another try.
        shutil.rmtree(selected, ignore_errors=True)
        raise

    folders = {stage: folder / stage for stage in GATE_STAGES}
    # The later stages look for the suites in the folder of `curate`, which writes them in a run that trains.
    folders["curate"] = selected
    for stage in GATE_STAGES:
        plan_json = (selected / f"{stage}.json").read_text(encoding="utf-8")
        run_stage(stage, plan_json, folders, out=folders[stage], ad_hoc=True)
    return read_decision(folders["gate"])


def register_gated(gate_folder: Path, run_folder: Path) -> Registration:
    """Registers a checkpoint that has passed.

    What is registered is the copy in `select/model`, which `select` makes only if its plan has `to_register`.

    Args:
        gate_folder: The output of the stage `gate`.
        run_folder: The folder that holds the output of `select`, under that name.
    """
    from sure_pipeline.registry import contents, promotion
    from sure_pipeline.registry.store import open_registry
    from sure_pipeline.run import memory

    plan = SelectPlan.model_validate(artifacts.read_manifest(run_folder / "select").config)
    # The gate's plan holds a digest of people's labels (`reviews`). If they have changed since, the pass may not hold.
    gate_plan = artifacts.read_manifest(gate_folder).config
    freshness.require_same_reviews(gate_plan["reviews"])

    summary = (gate_folder / "summary.md").read_text(encoding="utf-8")
    attachments = {"gate": gate_folder, "card": run_folder / "card"}
    # `select` has copied the lineage of any earlier version that a run trained, and that has the same weights.
    provenance_file = run_folder / "select" / contents.PROVENANCE_FILE
    if provenance_file.exists():
        card = render_model_card(artifacts.read_json(provenance_file, Provenance), summary)
        for name in contents.LINEAGE_FOLDERS:
            attachments[name] = run_folder / "select" / name
    else:
        card = render_external_card(plan.model, gate_plan["names"]["base"], summary)
    artifacts.write_atomically(run_folder / "card/README.md", card.encode())

    config = params.load_config(plan.overrides)
    gated = memory.read_gated(gate_folder)
    model = run_folder / "select/model"
    with open_registry(config.registry) as registry:
        version, changed = promotion.promote(registry, gated, model, lambda: attachments, read_origin())
    message = promotion.describe_promotion(version, gated.terms.alias, changed=changed)
    return Registration(version=version.version, digest=version.digest, message=message)


def _make_dated_folder() -> Path:
    workspace.GATES.mkdir(parents=True, exist_ok=True)
    absolute = tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=workspace.GATES)
    return workspace.GATES / Path(absolute).name  # Relative to the workspace.


def _claim_folder(folder: Path) -> None:
    """Checks a folder that the user chose, and records where it is, so that `sure review apply` finds it."""
    workspace.require_empty(folder)  # An old report must never be mistaken for this run's.
    absolute = folder.resolve()
    pointer = workspace.GATES_ELSEWHERE / digests.of_value(str(absolute))
    artifacts.write_atomically(pointer, bytes(absolute))
