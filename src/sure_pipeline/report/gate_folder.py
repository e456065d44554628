"""Writes the files of a gate's folder that depend on people's labels. The stage does so, and each review again."""

from pathlib import Path

from sure_pipeline.core import artifacts
from sure_pipeline.gate.answers import ANSWERS_FILE
from sure_pipeline.gate.rules import GateResult
from sure_pipeline.report import summary

_BEFORE_REVIEW_FILE = "decision-before-review.json"


def write_result(folder: Path, result: GateResult) -> None:
    """Writes the decision, its summaries and the answers to a gate's folder."""
    summary.write_verdict_and_metrics(result.decision, folder)
    if result.before_review:
        artifacts.write_json(folder / _BEFORE_REVIEW_FILE, result.before_review)
    else:
        (folder / _BEFORE_REVIEW_FILE).unlink(missing_ok=True)
    artifacts.write_jsonl(folder / ANSWERS_FILE, result.answers)
