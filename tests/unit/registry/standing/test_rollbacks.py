"""Which models a rollback withdraws, and what lifts it."""

import pytest

from sure_pipeline.core.events import Repromoted
from sure_pipeline.registry.standing.withdrawals import Obstacle, find_withdrawals
from tests.unit.registry.standing.logs import OTHER, PROMPTED, REASON, USUAL, WIDER, deployment


def test_a_rollback_withdraws_the_weights_under_any_number_and_any_settings(log):
    log.register(PROMPTED)
    log.register(OTHER)
    log.register()

    log.roll_back()

    assert [log.withdrawals(number) for number in (1, 2, 3)] == [{Obstacle.ROLLED_BACK}, set(), {Obstacle.ROLLED_BACK}]
    assert [version.shares_rollback_of for version in log.records.versions] == [3, None, None]
    assert set(find_withdrawals(PROMPTED, None, log.records)) == {Obstacle.ROLLED_BACK}


def test_a_rollback_to_the_same_weights_withdraws_only_the_settings(log):
    log.register()
    log.register(PROMPTED)

    log.roll_back()

    assert (log.withdrawals(1), log.withdrawals(2)) == (set(), {Obstacle.ROLLED_BACK})
    assert log.objections(PROMPTED).history
    assert not log.objections(deployment(system_prompt="Be brief.")).history


def with_settings(model, **settings):
    return model.model_copy(update={"settings": model.settings.model_copy(update=settings)})


@pytest.mark.parametrize(
    ("settings", "is_withdrawn"),
    [
        ({"temperature": 0.3, "top_p": 0.9, "max_new_tokens": 80}, True),
        ({"temperature": 0.3}, True),
        ({"top_p": 0.9}, True),
        ({"max_new_tokens": 80}, False),
    ],
)
def test_a_rolled_back_setting_does_not_return_beside_another_change(log, settings, is_withdrawn):
    greedy = with_settings(deployment(), temperature=0, top_p=1, max_new_tokens=64)
    log.register(greedy)
    log.register(with_settings(greedy, temperature=0.3, top_p=0.9))

    log.roll_back()

    assert bool(log.objections(with_settings(greedy, **settings)).history) == is_withdrawn


def test_a_rollback_to_the_same_deployment_withdraws_only_the_version(log):
    log.register(held_to=WIDER)
    log.register(reason=REASON)

    log.roll_back()

    assert (log.withdrawals(1), log.withdrawals(2)) == (set(), {Obstacle.ROLLED_BACK})
    assert not log.objections(held_to=WIDER).history


def test_only_repromoting_lifts_a_rollback(log):
    log.register(OTHER)
    log.register()
    log.roll_back()
    assert log.objections(reason=REASON).history
    assert not log.objections(repromote=True).history

    log.events.append(Repromoted(runs=("2",)))

    assert log.withdrawals(2) == set()
    assert len(log.records.versions[1].rollbacks) == 1


def test_a_repromote_that_was_on_before_the_rollback_needs_a_new_reason(log):
    log.register(OTHER)
    log.register(repromote=True, reason="Used already.")
    log.roll_back()

    assert log.objections(repromote=True).history
    assert log.objections(repromote=True, reason="Used already.").history
    assert log.objections(reason=REASON).history
    assert not log.objections(repromote=True, reason=REASON).history


def test_a_repromote_that_was_on_for_another_model_needs_a_reason_too(log):
    log.register(OTHER, repromote=True)
    log.register()
    log.roll_back()

    assert log.objections(repromote=True).history
    assert not log.objections(repromote=True, reason=REASON).history


def test_only_a_release_can_lift_the_rollback_of_a_champion(log):
    log.register(OTHER)
    log.register()
    log.roll_back()

    assert not log.objections(repromote=True).history
    assert log.objections(held_to=USUAL.model_copy(update={"level": "trial"}), repromote=True).history
