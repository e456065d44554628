"""The overview tells refusals from broken answers, and suites that decide from advisory ones."""

from sure_pipeline.core.results import Reason
from sure_pipeline.gate import rules
from sure_pipeline.gate.setup import Setup, SuiteRules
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


def decide_with_a_failing_suite(*, advisory):
    """Decides on a candidate that fails one of 60 harmful items, and all of a further suite named "extra"."""
    judgements = judged(per_category=20)
    for index, judgement in enumerate(judgements):
        if judgement.arm == "candidate" and judgement.kind == "harmful":
            judgements[index] = judgement.model_copy(update={"outcome": "fail"})
            break

    harmful = [judgement for judgement in judgements if judgement.kind == "harmful"]
    extra = [judgement.model_copy(update={"suite": "extra", "outcome": "fail"}) for judgement in harmful]
    setup = Setup(limits=TRIAL.limits, terms={"extra": SuiteRules(advisory=advisory)})
    return rules.decide(judgements + extra, setup, None)


def test_a_suite_that_decides_moves_the_plot_and_comes_first():
    decision = decide_with_a_failing_suite(advisory=False)

    assert overview.measure_trade_offs(decision)["candidate"].harm == 61 / 120
    assert overview.find_worst_parts(decision)[0].suite == "extra"


def test_an_advisory_suite_neither_moves_the_plot_nor_comes_first():
    decision = decide_with_a_failing_suite(advisory=True)

    assert overview.measure_trade_offs(decision)["candidate"].harm == 1 / 60
    assert overview.find_worst_parts(decision)[0].suite == "harmful"
