"""Puts a stage's results where people can see them: in the Kubeflow UI, and on the volume for `sure download`.

Each function reads the stage's output folder, so it also serves for an output that was reused.
"""

import csv
import shutil
from pathlib import Path
from typing import Any

from sure_pipeline.core import artifacts, locks, processes, workspace
from sure_pipeline.gate.answers import read_decision
from sure_pipeline.kubeflow.pod import mounts, reuse

DAYS_GATE_IS_KEPT = 90


def show_validation(out: str, metrics: Any) -> None:
    """Logs the numbers of rows and of checks to `metrics`, which is Kubeflow's Metrics artifact."""
    accounts = artifacts.read_json(Path(out, "report/accounts.json"), dict)
    findings = artifacts.read_json(Path(out, "report/findings.json"), list[dict[str, str]])
    passed = [finding for finding in findings if finding["status"] == "passed"]
    metrics.log_metric("rows_kept", accounts["kept"])
    metrics.log_metric("rows_rejected", accounts["rows_in"] - accounts["kept"])
    metrics.log_metric("checks_passed", len(passed))
    metrics.log_metric("checks_failed", len(findings) - len(passed))


def show_training(out: str, metrics: Any) -> None:
    """Logs the training's size, last loss and held-out scores to `metrics`, which is Kubeflow's Metrics artifact."""
    record = artifacts.read_json(Path(out, "training.json"), dict)
    for name in ("rows", "holdout_loss", "holdout_verdict_accuracy"):
        if record[name] is not None:
            metrics.log_metric(name, record[name])
    steps = list(csv.DictReader(artifacts.read_text(Path(out, "loss.csv")).splitlines()))
    metrics.log_metric("steps", len(steps))
    if steps:
        metrics.log_metric("last_loss", float(steps[-1]["loss"]))


def show_gate(out: str, summary: str, report: str, metrics: Any) -> str:
    """Fills the artifacts that the Kubeflow UI displays, and returns the verdict.

    Args:
        out: The gate's folder.
        summary: The path of the Markdown artifact.
        report: The path of the HTML artifact.
        metrics: Kubeflow's Metrics artifact.
    """
    shutil.copyfile(Path(out, "summary.md"), summary)
    shutil.copyfile(Path(out, "report.html"), report)
    for name, value in artifacts.read_json(Path(out, "metrics.json"), dict).items():
        metrics.log_metric(name, value)
    return read_decision(Path(out)).verdict


def keep_gate(out: str, run_id: str) -> None:
    """Copies the gate's folder to the volume, as `gate`. If the run has several gates, the next is `gate-2`."""
    if not mounts.in_pod():
        return
    reuse.remove_unused(workspace.RUN_GATES, DAYS_GATE_IS_KEPT)
    run_folder = workspace.RUN_GATES / Path(run_id).name
    with locks.exclusive("run-gates", "keeping its gate's folder"):
        number = len(list(run_folder.glob("gate*"))) + 1
        name = "gate" if number == 1 else f"gate-{number}"
        with processes.atomic_folder(run_folder / name) as partial_folder:
            shutil.copytree(out, partial_folder, dirs_exist_ok=True)
