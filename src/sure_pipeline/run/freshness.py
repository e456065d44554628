"""Whether the folders at hand are all of one run. A run can fail half way, and a stage can be frozen."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from sure_pipeline.core import artifacts, digests, workspace
from sure_pipeline.core.errors import InconclusiveError, SureError
from sure_pipeline.gate import review_log
from sure_pipeline.run.graph import STAGES, stages_until

_WITHDRAWN = "no-verdict.txt"
_NOTICE = (
    b'<p class="fail" role="alert">This is an earlier run\'s report. A later run has begun, and has no verdict.</p>'
)


def require_current(plans: Mapping[str, str], folders: Mapping[str, Path]) -> None:
    """Refuses an output folder that another run made. `plans` has the digest of this run's plan for each stage."""
    manifests = {stage: artifacts.read_manifest(folders[stage]) for stage in plans if stage in folders}
    for stage, manifest in manifests.items():
        changed = [
            name
            for name, part in STAGES[stage].items()
            if part.stage in manifests
            and manifest.inputs.get(name) != digests.of_value(digests.under(manifests[part.stage].files, part.folder))
        ]
        if changed or digests.of_value(manifest.config) != plans[stage]:
            raise SureError(
                f"{folders[stage]} was not made from this run's {changed[0] if changed else 'settings and code'}, so "
                f"its lineage would be false. Remove `frozen` from {stage} in dvc.yaml, and run again."
            )


def require_reviews(pinned: str) -> None:
    if review_log.digest() != pinned:
        raise SureError("A review was applied after this run began, so its decision is out of date. Run again.")


def withdraw_verdict() -> None:
    """Takes the last verdict out of force as a run starts. Its report stays in place, under a notice, until replaced.

    If nothing has changed, DVC brings the whole folder back from its cache.
    """
    gate = workspace.ARTIFACTS / "gate"
    if (gate / artifacts.MANIFEST).exists():
        shutil.rmtree(workspace.EARLIER_GATE, ignore_errors=True)
        shutil.copytree(gate, workspace.EARLIER_GATE)
        (gate / artifacts.MANIFEST).unlink()
        for file in list(gate.iterdir()):
            if file.name == "report.html":
                artifacts.write_atomically(file, file.read_bytes().replace(b"<body>", b"<body>" + _NOTICE, 1))
            elif file.is_file():
                file.unlink()
    if gate.exists() or (workspace.ARTIFACTS / "judge").exists():
        # Where the file is merely missing, `dvc metrics show` reads the old one from its cache.
        artifacts.write_json(gate / "metrics.json", {"passed": 0})
        note = f"The last run has not reached the gate. An earlier run's results are in {workspace.EARLIER_GATE}.\n"
        (gate / _WITHDRAWN).write_text(note)
    shutil.rmtree(workspace.ARTIFACTS / "register", ignore_errors=True)


def require_latest(judge: Path) -> None:
    """Refuses a run's `judge` folder if a later run has begun, and has not got as far."""
    root = judge.resolve().parent
    if not (root / "gate" / _WITHDRAWN).exists():
        return
    try:
        reached = stages_until("judge")[1:]
        plans = {
            stage: digests.of_value(artifacts.read_json(root / f"resolve/{stage}.json", dict)) for stage in reached
        }
        require_current(plans, {stage: root / stage for stage in reached})
    except SureError:
        raise InconclusiveError(
            f"The last run stopped before it had judged its model, so {judge} is an earlier run's. "
            "Finish it with `sure run`, or copy that folder elsewhere to decide on it all the same."
        ) from None
