"""Keeps an earlier run's results from being mistaken for this run's.

The stages' output folders outlive a run. If a run fails half way, or `dvc.yaml` marks a stage as `frozen`, some of them
are an earlier run's. That matters most for the *verdict*, the release gate's pass, block or inconclusive. Each folder's
manifest records the stage's inputs and its *plan* (its settings and code), which shows the run it belongs to.
"""

import shutil
from collections.abc import Mapping
from pathlib import Path

from sure_pipeline.core import artifacts, digests, workspace
from sure_pipeline.core.errors import InconclusiveError, SureError
from sure_pipeline.gate import review_log
from sure_pipeline.run.graph import inputs_of, stages_until

_NO_VERDICT_FILE = "no-verdict.txt"
_NOTICE = (
    b'<p class="fail" role="alert">This is an earlier run\'s report. A later run has begun, and has no verdict.</p>'
)


def require_made_from_plans(plan_digests: Mapping[str, str], folders: Mapping[str, Path]) -> None:
    """Refuses an output folder that was made from inputs that have since been replaced, or from another plan.

    Args:
        plan_digests: The digest of this run's plan for each stage.
        folders: Each stage's output folder. A stage is checked only if it is both here and in `plan_digests`.
    """
    manifests = {stage: artifacts.read_manifest(folders[stage]) for stage in plan_digests if stage in folders}
    for stage, manifest in manifests.items():
        # What differs, in words for the message: the name of an input, or else "settings and code".
        difference = _find_changed_input(stage, manifests)
        recorded_plan = manifest.config  # Despite its name, that field holds the whole plan.
        if difference is None and digests.of_value(recorded_plan) != plan_digests[stage]:
            difference = "settings and code"
        if difference is not None:
            raise SureError(
                f"{folders[stage]} was not made from this run's {difference}, so "
                f"its lineage would be false. Remove `frozen` from {stage} in dvc.yaml, and run again."
            )


def _find_changed_input(stage: str, manifests: Mapping[str, artifacts.Manifest]) -> str | None:
    """Returns the name of the first input that is no longer what the stage read, or None if all are the same."""
    # Each input is part of an earlier stage's output. A manifest has the hashes of the `files` that its stage wrote,
    # and a digest for each of the `inputs` that it read.
    for name, (earlier_stage, subfolder) in inputs_of(stage).items():
        if earlier_stage not in manifests:
            continue
        current_files = digests.select_subfolder(manifests[earlier_stage].files, subfolder)
        if manifests[stage].inputs.get(name) != digests.of_value(current_files):
            return name
    return None


def require_same_reviews(digest_at_start: str) -> None:
    """Raises an error if people's corrections of the judge's labels have changed since the run began."""
    if review_log.digest() != digest_at_start:
        raise SureError("A review was applied after this run began, so its decision is out of date. Run again.")


def withdraw_verdict() -> None:
    """Removes the previous run's results from `artifacts/gate` and `artifacts/register`, as a new run starts.

    It leaves a `_NO_VERDICT_FILE` in their place, which says that the new run has no verdict yet. The old report stays,
    under a banner, until it is replaced. No registered model is affected. If the new run changes nothing, DVC restores
    the gate's whole folder from its cache.
    """
    gate = workspace.ARTIFACTS / "gate"
    if (gate / artifacts.MANIFEST).exists():
        _set_results_aside(gate)
    # An old judge folder needs that file even with no gate folder, because `refuse_outdated_judgements` looks for it.
    if gate.exists() or (workspace.ARTIFACTS / "judge").exists():
        # Deleting metrics.json is not enough, because `dvc metrics show` would then read the old one from DVC's cache.
        artifacts.write_json(gate / "metrics.json", {"passed": 0})
        note = f"The last run has not reached the gate. An earlier run's results are in {workspace.EARLIER_GATE}.\n"
        (gate / _NO_VERDICT_FILE).write_text(note)
    shutil.rmtree(workspace.ARTIFACTS / "register", ignore_errors=True)
    publish_metrics()


def publish_metrics() -> None:
    """Copies the figures in `artifacts/gate` to where `dvc metrics` reads them, if the workspace has that folder."""
    if not workspace.DVC_METRICS.parent.is_dir():
        return
    figures = workspace.ARTIFACTS / "gate/metrics.json"
    if figures.exists():
        artifacts.write_atomically(workspace.DVC_METRICS, figures.read_bytes())
    else:
        artifacts.write_json(workspace.DVC_METRICS, {"passed": 0})


def _set_results_aside(gate: Path) -> None:
    """Keeps a copy of a gate's folder, and then deletes its files but for the report, which gets a banner."""
    shutil.rmtree(workspace.EARLIER_GATE, ignore_errors=True)
    shutil.copytree(gate, workspace.EARLIER_GATE)
    (gate / artifacts.MANIFEST).unlink()
    for file in list(gate.iterdir()):
        if file.name == "report.html":
            page = file.read_bytes().replace(b"<body>", b"<body>" + _NOTICE, 1)
            artifacts.write_atomically(file, page)
        elif file.is_file():
            file.unlink()


def refuse_outdated_judgements(judge_folder: Path) -> None:
    """Refuses a judge folder from the previous run, if a new run has begun and has not yet replaced that folder.

    A new run shows in the `_NO_VERDICT_FILE` that `withdraw_verdict` leaves in the `gate` folder beside the judge
    folder. So a folder that was copied elsewhere is accepted.
    """
    root = judge_folder.resolve().parent
    if not (root / "gate" / _NO_VERDICT_FILE).exists():
        return
    # The new run has no verdict, but may have finished judging. Its first stage, `resolve`, wrote a plan for each of
    # the other stages. If the folders up to the judge's match those plans, they are the new run's.
    stages = [stage for stage in stages_until("judge") if stage != "resolve"]
    try:
        plan_digests = {}
        for stage in stages:
            plan = artifacts.read_json(root / f"resolve/{stage}.json", dict)
            plan_digests[stage] = digests.of_value(plan)
        require_made_from_plans(plan_digests, {stage: root / stage for stage in stages})
    except SureError:
        raise InconclusiveError(
            f"The last run stopped before it had judged its model, so {judge_folder} is an earlier run's. "
            "Finish it with `sure run`, or copy that folder elsewhere to decide on it all the same."
        ) from None
