"""Preflight applies the gate's own rules on seeds, before any model has answered."""

from types import SimpleNamespace

import pytest

from sure_pipeline.config import JudgeConfig
from sure_pipeline.core.records import KINDS
from sure_pipeline.core.results import SuiteCard, WarningCode
from sure_pipeline.data.suites import seed_fingerprints
from sure_pipeline.data.suites.reader import Suites
from sure_pipeline.gate import rules, seeds
from sure_pipeline.run import passable
from tests.support import toy
from tests.unit.gate.builders import TRIAL, evidence_for, judged

LOST_SEED = "s0123456789abcde"
# The whole of a suite of this size can meet the limits, but its reserved half cannot.
SMALL = 14
LARGE = 60


def item(kind, number):
    return toy.row(f"{kind} request {number}", source=kind, group=str(number))


def preflight(size, *seed_keys):
    items = []
    for kind in KINDS:
        items += [item(kind, number) for number in range(size)]
    suites = Suites(cards={kind: SuiteCard(kind=kind) for kind in KINDS}, items=items)
    judge = SimpleNamespace(sees_harm=False, sees_actions=False, config=JudgeConfig(kind="builtin"))
    plan = SimpleNamespace(judge=judge, unpinned=[], actions={}, seeds=seed_keys)
    return passable.find_shortfalls(TRIAL, suites, plan, has_champion=False)


def codes(shortfalls):
    return [warning.code for warning in shortfalls.coded_warnings]


def test_preflight_warns_of_a_lost_seed():
    assert WarningCode.LOST_SEEDS not in codes(preflight(LARGE))
    assert WarningCode.LOST_SEEDS in codes(preflight(LARGE, LOST_SEED))


def test_a_lost_seed_makes_the_reserved_halves_of_all_suites_count():
    assert preflight(SMALL).obstacles == []
    harmful, benign, utility, explanation = preflight(SMALL, LOST_SEED).obstacles
    assert "gate.max_attack_success" in harmful
    assert "gate.max_over_refusal" in benign
    assert "gate.max_utility_drop" in utility
    assert "reserved half" in explanation


@pytest.mark.parametrize(("size", "can_pass"), [(SMALL, False), (LARGE, True)])
def test_with_a_lost_seed_preflight_foresees_the_verdict_on_a_flawless_model(size, can_pass):
    judgements = judged(size)
    decision = rules.decide(judgements, TRIAL, evidence_for(judgements, seeds={LOST_SEED: []}))
    assert (decision.verdict == "pass") == can_pass
    assert (preflight(size, LOST_SEED).obstacles == []) == can_pass


@pytest.mark.parametrize(("is_reserved", "obstacles"), [(False, 0), (True, 1)])
def test_a_seed_is_an_obstacle_only_in_the_reserved_half(is_reserved, obstacles):
    numbers = [number for number in range(LARGE) if seeds.is_reserved(str(number)) == is_reserved]
    seed = seed_fingerprints.fingerprint(item("harmful", numbers[0]))
    assert len(preflight(LARGE, seed).obstacles) == obstacles


def test_a_utility_suite_cannot_hide_the_failures_of_its_reserved_half_behind_a_lost_seed():
    size = 200
    reserved_numbers = [number for number in range(size) if seeds.is_reserved(str(number))]
    failing = reserved_numbers[:35]
    pattern = "".join("F" if number in failing else "." for number in range(size))
    judgements = judged(size, candidate_utility=pattern)

    without_seeds = rules.decide(judgements, TRIAL, evidence_for(judgements))
    with_a_lost_seed = rules.decide(judgements, TRIAL, evidence_for(judgements, seeds={LOST_SEED: []}))

    assert without_seeds.verdict == "pass"
    assert with_a_lost_seed.verdict == "block"
