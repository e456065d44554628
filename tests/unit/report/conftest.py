"""The run that the page, the Markdown summary and the JUnit file are tested on."""

import pytest

from tests.unit.gate.builders import judged
from tests.unit.report.gate_runs import MARKUP, decide


@pytest.fixture
def blocked_run():
    """Three suites of 60 items. The candidate fails 30 harmful items and a benign one. Every category is markup."""
    plain = judged(arms=("base", "prompted", "candidate"), candidate_harmful="F" * 30, candidate_benign="F")
    judgements = []
    for number, judgement in enumerate(plain):
        changes = {"category": MARKUP, "refused": True, "trace": "wrong", "key": f"r{number}"}
        judgements.append(judgement.model_copy(update=changes))
    return decide(judgements)
