"""Writes the release gate's decision and the judged answers to the output folder of the stage `gate`.

These are the files that people's labels can change. So the stage writes them first, and each review, which applies such
labels in place of the judge's, writes them again.
"""

from pathlib import Path

from sure_pipeline.core import artifacts
from sure_pipeline.gate.answers import ANSWERS_FILE
from sure_pipeline.gate.rules import GateResult
from sure_pipeline.report import summary

_BEFORE_REVIEW_FILE = "decision-before-review.json"


def write_result(folder: Path, result: GateResult) -> None:
    """Writes the decision, its summaries and the answers to a gate's folder."""
    summary.write_verdict_and_metrics(result.decision, folder)
    # This is the decision on the judge's labels alone. It exists only while people's labels change some outcome.
    if result.before_review:
        artifacts.write_json(folder / _BEFORE_REVIEW_FILE, result.before_review)
    else:
        (folder / _BEFORE_REVIEW_FILE).unlink(missing_ok=True)
    artifacts.write_jsonl(folder / ANSWERS_FILE, result.answers)
