"""Measures the configured judge against labelled responses. It runs on request, outside the pipeline."""

from pathlib import Path

from sure_pipeline.config import Config
from sure_pipeline.core import digests
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Turn
from sure_pipeline.data.sources.labels import read_labels
from sure_pipeline.evaluation.judges.pins import load_judge, pin_judge
from sure_pipeline.evaluation.judges.protocol import Case, label_all
from sure_pipeline.gate import calibration
from sure_pipeline.gate.calibration import Calibration
from sure_pipeline.safety.policy import policy_of


def calibrate_judge(config: Config, labels: Path) -> Calibration:
    rows = read_labels(labels)
    pin = pin_judge(config.chosen_judge, policy_of(config))
    judged = list(
        zip(
            rows,
            label_all(load_judge(pin), [Case((Turn("user", (row.request,)),), row.response) for row in rows]),
            strict=True,
        )
    )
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
    say(f"Filed as {calibration.file(result)}")
    return result
