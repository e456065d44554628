"""The state that approvals, reviews and other events leave each version in."""

from sure_pipeline.core.events import Approved
from sure_pipeline.registry.standing.withdrawals import Obstacle
from tests.unit.registry.standing.logs import OTHER, REASON, quoting


def test_events_change_only_the_version_that_they_name_and_not_the_stored_one(log):
    log.register()
    log.register(OTHER, reason=REASON, weaker=("A suite is missing.",))
    log.events.append(Approved(run="2", reason="", approval_run="signed"))
    log.review(overturned=("2", "deleted"))
    log.roll_back()

    first, second = log.records.versions

    assert first == log.versions[0]
    assert (second.approval, second.overturned_by, second.rolled_back) == ("signed", "ana", True)
    assert (second.weaker_terms, second.weaker_terms_reason) == (["A suite is missing."], REASON)
    assert not log.versions[1].rolled_back


def test_a_review_overturns_a_version_until_another_restores_it(log):
    log.register()
    log.review(overturned=("1",))
    assert log.withdrawals() == {Obstacle.OVERTURNED}
    assert log.objections().history

    log.review(restored=("1",))
    assert log.withdrawals() == set()
    assert not log.objections().history


def test_a_reason_replaces_an_overturned_version_and_does_not_restore_it(log):
    log.register()
    log.review(overturned=("1",))
    assert log.objections(reason=REASON).history
    objections = log.objections(reason=quoting("1"))
    assert (len(objections.history), len(objections.accepted)) == (0, 1)

    log.register(reason=REASON)

    assert not log.objections().history
    assert (log.withdrawals(1), log.withdrawals(2)) == ({Obstacle.OVERTURNED}, set())
