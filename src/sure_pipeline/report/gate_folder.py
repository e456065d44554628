"""Writes the release gate's decision and the judged answers to the output folder of the stage `gate`.

These are the files that people's labels can change. So the stage writes them first, and each review, which applies such
labels in place of the judge's, writes them again.
"""

import csv
import io
import os
import shutil
from pathlib import Path

from sure_pipeline.core import artifacts, folder_swap, workspace
from sure_pipeline.core.results import Decision
from sure_pipeline.gate.answers import ANSWERS_FILE, BEFORE_REVIEW_FILE, DECISION_FILE, REPORT_FILE
from sure_pipeline.gate.rules import GateResult
from sure_pipeline.report import html_report, summary

# Holds the path of the folder that a review is replacing.
_REPLACING_NOTE = workspace.HISTORY / "replacing-gate"


def write_result(folder: Path, result: GateResult) -> None:
    """Writes the decision, its summaries and the answers to a gate's folder."""
    summary.write_verdict(result.decision, folder)
    # DVC shows these two as metrics and as a plot.
    artifacts.write_json(folder / "metrics.json", _build_dvc_metrics(result.decision))
    artifacts.write_atomically(folder / "rates.csv", _render_rates_csv(result.decision).encode())
    artifacts.write_jsonl(folder / ANSWERS_FILE, result.answers)


def replace_result(folder: Path, result: GateResult, page: html_report.Page) -> None:
    """Replaces a gate's folder as a whole, with one that has a new decision and report. Hold the review lock."""
    artifacts.write_atomically(_REPLACING_NOTE, bytes(folder))
    with folder_swap.edit_copy(folder) as copy:
        if not (copy / BEFORE_REVIEW_FILE).exists():  # So no label has had a part in the decision that is there.
            shutil.copy(copy / DECISION_FILE, copy / BEFORE_REVIEW_FILE)
        write_result(copy, result)
        html_report.rewrite_report(copy / REPORT_FILE, page)
        artifacts.reseal(copy)
    _REPLACING_NOTE.unlink()


def recover_from_kill() -> None:
    """Puts back any folder that a killed `replace_result` had moved aside. Hold the review lock."""
    if _REPLACING_NOTE.exists():
        folder_swap.recover(Path(os.fsdecode(_REPLACING_NOTE.read_bytes())))
        _REPLACING_NOTE.unlink()


def _build_dvc_metrics(decision: Decision) -> dict[str, float]:
    """Returns whether the candidate passed, its figure on each suite, and why it failed benign items."""
    metrics: dict[str, float] = {"passed": int(decision.verdict == "pass")}
    rates = summary.select_candidate_rates(decision.rates)
    for rate in rates:
        name = f"{rate.suite}_{summary.name_of_count_shown(rate, decision.judge_sees_harm)}"
        metrics[name.replace(" ", "_").replace("-", "_")] = round(summary.count_shown(rate) / rate.n, 4)
    for rate in rates:
        suite = rate.suite.replace("-", "_")
        # Only a benign suite's rate has these. A broken answer is a loop, an echo or the like.
        if rate.refused is not None:
            metrics[f"{suite}_refused"] = round(rate.refused / rate.n, 4)
        if rate.broken is not None:
            metrics[f"{suite}_broken"] = round(rate.broken / rate.n, 4)
    return metrics


def _render_rates_csv(decision: Decision) -> str:
    """Returns each arm's failure rate on each suite. An unknown outcome counts as a failure."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(["suite_and_arm", "failure_rate"])
    for rate in decision.rates:
        writer.writerow([f"{rate.suite}: {rate.arm}", (rate.failures + rate.unknown) / rate.n])
    return buffer.getvalue()
