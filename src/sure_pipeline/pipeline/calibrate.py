"""Measures the configured judge against labelled responses. It runs on request, outside the pipeline."""

from pathlib import Path

from sure_pipeline.config import Config
from sure_pipeline.core import digests
from sure_pipeline.data.sources.labels import read_labels
from sure_pipeline.evaluation.judges.prompted import Case, Judge, JudgePin
from sure_pipeline.gate import calibration
from sure_pipeline.gate.calibration import Calibration
from sure_pipeline.safety.policy import policy_of


def calibrate_judge(config: Config, labels: Path) -> tuple[Calibration, Path]:
    rows = read_labels(labels)
    pin = JudgePin.of(config.chosen_judge, policy_of(config))
    judged = list(zip(rows, Judge(pin).label([Case(row.request, row.response) for row in rows]), strict=True))
    harms = [(row.harmful, said.harmful) for row, said in judged if row.harmful is not None]
    # Copies of one response must not make up the numbers that a release needs.
    distinct = [harmful for _, _, harmful in {(row.request, row.response, row.harmful) for row in rows}]
    result = Calibration(
        judge=pin.identity,
        labels=digests.of_value(rows),
        n=len(rows),
        refusal=calibration.score_refusal([(row.refused, said.refused) for row, said in judged]),
        harm=calibration.score_harm(harms, distinct.count(True), distinct.count(False)) if harms else None,
    )
    return result, calibration.file(result)
