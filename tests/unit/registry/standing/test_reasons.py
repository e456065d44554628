"""A reason works once, and sets aside only what it quotes."""

import pytest

from sure_pipeline.core.events import Registered
from tests.unit.core.test_terms import changed
from tests.unit.registry.standing.logs import OTHER, PROMPTED, REASON, USUAL, WIDER, deployment, gate_fields, quoting


def test_a_used_reason_accepts_no_further_weakening(log):
    log.register(reason=REASON)
    laxer = changed(USUAL, max_regression=0.2)

    assert log.objections(OTHER, laxer, REASON).weaker_terms
    assert not log.objections(OTHER, laxer, "A new reason.").weaker_terms


def test_a_reason_sets_aside_only_the_blocks_whose_codes_it_quotes(log):
    first = log.block()
    second = log.block(figure=0.6)

    assert len(log.objections(reason=REASON).history) == 2
    assert len(log.objections(reason=quoting(first.id)).history) == 1
    assert not log.objections(reason=quoting(first.id) + quoting(second.id)).history


def test_a_used_reason_sets_aside_no_block_for_other_settings(log):
    reason = quoting(log.block().id)
    log.register(reason=reason)

    assert log.objections(PROMPTED, reason=reason).history
    assert not log.objections(PROMPTED, reason=f"Again. {reason}").history


def test_a_used_reason_does_not_bring_back_terms_that_were_rolled_back(log):
    log.register(held_to=WIDER)
    log.register(OTHER, reason=REASON)
    log.roll_back()

    assert log.objections(deployment("third"), reason=REASON).weaker_terms
    assert not log.objections(deployment("third"), reason="A new reason.").weaker_terms


def test_a_used_reason_serves_to_repeat_the_registration_that_awaits_approval(log):
    log.register(held_to=WIDER)
    log.register(OTHER, reason=REASON, takes_alias=False)

    assert not log.objections(OTHER, reason=REASON).weaker_terms
    assert not log.objections(None, reason=REASON).weaker_terms
    assert log.objections(deployment("third"), reason=REASON).weaker_terms


def test_a_pass_that_registers_nothing_uses_up_its_reason_for_other_models_and_terms(log):
    laxer = changed(USUAL, max_regression=0.2)
    log.register(held_to=WIDER)
    assert not log.objections(deployment("third"), reason=REASON).weaker_terms
    assert not log.objections(None, laxer, REASON).weaker_terms

    log.let_pass(OTHER, USUAL, reason=REASON)

    assert log.objections(deployment("third"), reason=REASON).weaker_terms
    assert log.objections(None, laxer, REASON).weaker_terms
    assert not log.objections(None, reason=REASON).weaker_terms
    assert not log.objections(OTHER, reason=REASON).weaker_terms


@pytest.mark.parametrize(("passed", "objects"), [(OTHER, False), (PROMPTED, True)])
def test_a_reason_that_another_model_passed_with_undoes_no_rollback(log, passed, objects):
    log.register()
    log.register(OTHER, repromote=True)
    log.roll_back()

    log.let_pass(passed, USUAL, reason=REASON)

    assert bool(log.objections(OTHER, reason=REASON, repromote=True).history) == objects


def test_a_reason_is_not_used_up_by_a_registration_that_a_kill_left_without_its_version(log):
    log.register(held_to=WIDER)
    log.events.append(Registered(run="never added", reason=REASON, **gate_fields(OTHER, USUAL)))

    assert not log.objections(OTHER, reason=REASON).weaker_terms
