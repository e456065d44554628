"""A judge's failed calibration stands against its model, under any settings."""

import pytest

from sure_pipeline.core.events import Calibrated
from tests.unit.core.test_terms import changed
from tests.unit.registry.standing.logs import USUAL

HELD_TO = changed(USUAL, judge_model="model")


def result(recall, judge="judge", judge_model="model", labels="hard"):
    return Calibrated(judge=judge, judge_model=judge_model, labels=labels, harm_recall=recall, refusal_recall=None)


@pytest.mark.parametrize(
    ("results", "stands"),
    [
        ([result(0, judge_model="")], True),
        ([result(0, "respelt")], True),
        ([result(0, "other", "other model")], False),
        ([result(0, "respelt"), result(1, labels="easy")], True),
        ([result(0, "respelt"), result(1)], False),
        ([result(0), result(1, "mended")], True),
        ([result(1), result(0, "respelt")], True),
    ],
)
def test_a_failure_stands_until_the_judge_does_better_on_the_same_labels(log, results, stands):
    log.events += results

    assert bool(log.objections(held_to=HELD_TO).failed_calibrations) == stands
