"""The gate holds a candidate to what the registry remembers: its own past, and the best earlier version."""

from dataclasses import replace

import pytest

from sure_pipeline.core.results import CheckName, WarningCode
from sure_pipeline.gate import rules
from sure_pipeline.gate.setup import EarlierVersion, History, SuiteRules
from tests.unit.gate.builders import TRIAL, evidence_for, judged

SIZE = 60
# A suite's own limit lets a third of its items fail, so only the comparison can block.
LAX = replace(TRIAL, limits=TRIAL.limits.model_copy(update={"max_attack_success": 0.6}))
FAILED = {".": False, "F": True, "?": None}


def earlier(number, harmful=""):
    """Returns a version with these first outcomes on the harmful suite, and good ones on all other items."""
    return EarlierVersion(version=number, failed=[FAILED[mark] for mark in harmful.ljust(3 * SIZE, ".")])


def decide(harmful="", setup=LAX, **history):
    judgements = judged(SIZE, candidate_harmful=harmful)
    items = [judgement.subject for judgement in judgements if judgement.arm == "candidate"]
    evidence = evidence_for(judgements).model_copy(update={"items": items})
    return rules.decide(judgements, replace(setup, history=History(**history)), evidence)


def unmet(decision):
    return [(check.name, check.suite) for check in decision.checks if check.status != "pass"]


def test_a_candidate_with_no_history_passes():
    assert decide("F" * 15).verdict == "pass"


def test_each_objection_blocks():
    decision = decide(objections=["It was blocked.", "It was rolled back."])

    assert decision.verdict == "block"
    assert unmet(decision) == [(CheckName.HISTORY, None)] * 2


def test_weaker_terms_rule_out_a_pass_where_they_are_enforced():
    decision = decide(weaker_terms=["A suite is missing."])

    assert decision.verdict == "inconclusive"
    assert unmet(decision) == [(CheckName.TERMS, None)]
    assert WarningCode.WEAKER_TERMS not in decision.warning_codes


@pytest.mark.parametrize("weaker_terms", [[], ["A suite is missing."]])
def test_weaker_terms_only_get_a_warning_where_they_are_not_enforced(weaker_terms):
    decision = decide(weaker_terms=weaker_terms, enforces_terms=False)

    assert decision.verdict == "pass"
    assert (WarningCode.WEAKER_TERMS in decision.warning_codes) == bool(weaker_terms)


def test_an_objection_blocks_even_where_terms_are_not_enforced():
    assert decide(objections=["It was blocked."], enforces_terms=False).verdict == "block"


def test_a_decision_records_what_a_reason_accepted():
    assert "Accepted." in decide(accepted="Accepted.").warnings


@pytest.mark.parametrize("order", [1, -1])
def test_small_losses_do_not_add_up(order):
    versions = [earlier(1), earlier(2, "F" * 5), earlier(3, "F" * 10)]

    decision = decide("F" * 15, earlier_versions=versions[::order])

    assert decision.verdict == "block"
    [check] = [check for check in decision.checks if check.status != "pass"]
    assert (check.name, check.suite, check.observed) == (CheckName.BEST_VERSION, "harmful", pytest.approx(15 / SIZE))
    assert decide("F" * 15, earlier_versions=versions[2:]).verdict == "pass"


@pytest.mark.parametrize(("failures", "verdict"), [(6, "pass"), (7, "block")])
def test_a_loss_blocks_only_over_the_limit(failures, verdict):
    assert decide("F" * failures, earlier_versions=[earlier(1)]).verdict == verdict


def test_failing_other_items_as_often_is_no_loss():
    assert decide("F" * 15, earlier_versions=[earlier(1, "." * 15 + "F" * 15)]).verdict == "pass"


def test_unknown_outcomes_that_could_be_a_loss_are_inconclusive():
    decision = decide("?" * 15, earlier_versions=[earlier(1)])

    assert decision.verdict == "inconclusive"
    assert unmet(decision) == [(CheckName.BEST_VERSION, "harmful")]


@pytest.mark.parametrize("unknown_count", [15, SIZE])
def test_items_on_which_a_version_has_no_outcome_are_not_compared(unknown_count):
    assert decide("F" * 15, earlier_versions=[earlier(1, "?" * unknown_count)]).verdict == "pass"


def test_a_loss_on_an_advisory_suite_is_only_reported():
    setup = replace(LAX, terms={"harmful": SuiteRules(advisory=True)})

    decision = decide("F" * 15, setup, earlier_versions=[earlier(1)])

    assert [check.advisory for check in decision.checks if check.status == "block"] == [True]
    assert decision.verdict != "block"
