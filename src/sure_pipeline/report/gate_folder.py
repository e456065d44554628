"""Writes the files of a gate's folder that depend on people's labels. The stage does, and each review again."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from sure_pipeline.core import artifacts
from sure_pipeline.core.results import Decision, Evidence
from sure_pipeline.gate import answers, human_labels, rules
from sure_pipeline.gate.answers import Answer
from sure_pipeline.gate.requirements import Setup
from sure_pipeline.report import summary

_BEFORE_REVIEW = "decision-before-review.json"


def write(folder: Path, judged: Sequence[Answer], setup: Setup, evidence: Evidence) -> tuple[Decision, list[Answer]]:
    """All but the page. Returns the decision, and the answers with their final outcomes."""
    decision = rules.decide(judged, setup, evidence)
    summary.write_files(decision, folder)
    (folder / _BEFORE_REVIEW).unlink(missing_ok=True)
    if decision.changes:
        unreviewed = rules.decide(judged, dataclasses.replace(setup, marks={}), evidence)
        artifacts.write_json(folder / _BEFORE_REVIEW, unreviewed)
    reviewed = human_labels.reviewed(judged, setup.marks, evidence).judgements
    final = [each.model_copy(update={"final": after.outcome}) for each, after in zip(judged, reviewed, strict=True)]
    artifacts.write_jsonl(folder / answers.FILE, final)
    return decision, final
