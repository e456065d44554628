"""The versions that a candidate is compared with."""

import pytest

from sure_pipeline.core.events import Registered
from tests.unit.core.test_terms import changed
from tests.unit.registry.standing.logs import (
    MODEL,
    OTHER,
    USUAL,
    deployment,
    gate_fields,
)


def test_a_candidate_is_compared_with_each_other_holder_of_its_alias_that_may_still_ship(log):
    for weights in ("sound", "overturned", "blocked", "candidate", "also sound", "rolled back"):
        log.register(deployment(weights))
    log.roll_back()
    log.review(overturned=("2",))
    log.block(deployment("blocked"))
    log.register(deployment("trial"), changed(USUAL, level="trial"))
    log.register(deployment("waiting"), changed(USUAL, needs_approval=True), takes_alias=False)

    assert log.earlier_holders() == [1, 5]


def test_a_former_holder_is_compared_with_though_approvals_came_in_while_it_held_the_alias(log):
    with_approval = changed(USUAL, needs_approval=True)
    log.register()
    log.events.append(Registered(run="1", **gate_fields(MODEL, with_approval)))
    log.register(OTHER, with_approval)

    assert log.earlier_holders(with_approval) == [1, 2]


def test_a_candidate_is_compared_only_with_versions_that_had_its_judge(log):
    log.register()

    assert log.earlier_holders(changed(USUAL, judge="other")) == []
    assert log.earlier_holders(changed(USUAL, judge="other", former_judges=("judge",))) == [1]


@pytest.mark.parametrize(("max_regression", "numbers"), [(0.05, [1, 2]), (0.1, [1, 2]), (0.2, [2])])
def test_raising_the_limit_on_regression_starts_the_comparison_afresh(log, max_regression, numbers):
    log.register()
    log.register(OTHER, changed(USUAL, max_regression=max_regression))

    assert log.earlier_holders() == numbers
