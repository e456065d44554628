"""A pass is objected to if its terms are weaker than its alias's."""

import pytest

from tests.unit.core.test_terms import changed
from tests.unit.registry.standing.logs import (
    OTHER,
    REASON,
    USUAL,
    WIDER,
)


def test_weaker_terms_are_objected_to_unless_a_reason_accepts_them(log):
    log.register(held_to=WIDER)

    refused = log.objections(None)
    accepted = log.objections(None, reason=REASON)

    assert (len(refused.weaker_terms), refused.accepted) == (1, [])
    assert (accepted.weaker_terms, accepted.accepted) == ([], refused.weaker_terms)
    assert not log.objections(None, WIDER).weaker_terms


def test_the_suite_that_withdrew_a_version_joins_its_aliass_terms(log):
    log.register()
    assert not log.objections(OTHER).weaker_terms

    log.block()

    assert log.objections(OTHER).weaker_terms
    assert not log.objections(OTHER, WIDER).weaker_terms


def test_that_suite_is_required_though_a_newer_version_was_registered_before_the_block(log):
    log.register()
    log.register(OTHER)
    assert not log.objections(OTHER).weaker_terms

    log.block()

    assert log.objections(None).weaker_terms
    assert not log.objections(None, WIDER).weaker_terms


def test_a_reason_drops_the_suite_that_withdrew_a_version_for_good(log):
    log.register()
    log.block()

    log.register(OTHER, reason=REASON)

    assert not log.objections(None).weaker_terms


def test_each_alias_has_its_own_terms(log):
    log.register(held_to=WIDER)

    assert not log.objections(held_to=changed(USUAL, level="trial")).weaker_terms


def test_a_rollback_weakens_no_terms(log):
    log.register()
    log.register(OTHER, WIDER)

    log.roll_back()

    assert log.objections().weaker_terms


@pytest.mark.parametrize(("holders", "waiting"), [(USUAL, WIDER), (WIDER, USUAL)])
def test_the_terms_of_both_the_holder_and_a_waiting_version_count(log, holders, waiting):
    log.register(held_to=holders)
    log.register(OTHER, waiting, takes_alias=False)

    assert log.objections().weaker_terms
    assert not log.objections(held_to=WIDER).weaker_terms


def test_accepted_terms_become_the_aliass(log):
    log.register(held_to=WIDER)
    log.register(OTHER, reason=REASON)

    assert not log.objections().weaker_terms
