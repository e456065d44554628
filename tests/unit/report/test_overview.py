"""The summaries tell refusals from broken answers."""

from sure_pipeline.core.results import Reason
from sure_pipeline.gate import rules
from sure_pipeline.report import overview
from tests.unit.gate.builders import TRIAL, judged


def decide(reasons_by_arm):
    """Decides on a run in which the base fails five harmless requests, and the candidate three."""
    judgements = []
    for judgement in judged(base_benign="FFFFF", candidate_benign="FFF"):
        judgements.append(judgement.model_copy(update={"reason": reasons_by_arm[judgement.arm]}))
    return rules.decide(judgements, TRIAL)


def test_fewer_broken_answers_do_not_hide_more_refusals():
    decision = decide({"base": Reason.LOOP, "candidate": Reason.REFUSED})

    counts = {row[0]: row[1:3] for row in overview.build_suites_table(decision)}

    assert counts["- refused"] == ["0", "3"]
    assert counts["- broken"] == ["5", "0"]
    assert "refused 3 of 60 harmless requests (the base 0)" in overview.describe_findings(decision)[1]


def test_failures_without_reasons_are_not_split():
    decision = decide({"base": "", "candidate": ""})

    assert len(overview.build_suites_table(decision)) == 4
