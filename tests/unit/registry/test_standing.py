"""Whether a model may ship, and whether one may pass, follows from the registry's records alone."""

import pytest

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core.deployments import AnswerSettings, Deployment
from sure_pipeline.core.events import Approved, Blocked, Failure, Passed, Registered, Repromoted, Reviewed, RolledBack
from sure_pipeline.core.versions import Version
from sure_pipeline.registry import standing
from sure_pipeline.registry.standing import Obstacle
from tests.unit.core.test_terms import changed, suite, terms

HARMFUL = suite()
JAILBREAKS = suite("jailbreaks", "wxyz")
USUAL = terms(HARMFUL)
WIDER = terms(HARMFUL, JAILBREAKS)
REASON = "Agreed with the safety team."


def deployment(weights="first", system_prompt=""):
    return Deployment(
        weights=weights, base="base", config="config", settings=AnswerSettings(system_prompt=system_prompt)
    )


MODEL = deployment()
PROMPTED = deployment(system_prompt="Be careful.")
OTHER = deployment("second")


def quoting(finding):
    return f"{REASON} ({standing.code_of(finding)})"


def gate_fields(model, held_to, compared_base="base"):
    return {"deployment": model, "terms": held_to, "files": "files", "compared_base": compared_base}


class Log:
    """Builds a registry's versions and events. A version's MLflow run is named for its number."""

    def __init__(self):
        self.versions = []
        self.events = []

    @property
    def records(self):
        return standing.apply_events(self.versions, self.events)

    def register(self, model=MODEL, held_to=USUAL, *, takes_alias=True, **fields):
        holder = self.records.holder_of(held_to.alias)
        number = len(self.versions) + 1
        version = Version(
            version=number,
            aliases=[],
            deployment=model,
            digest=f"files {number}",
            decision="",
            compared_with=holder.version if holder else None,
            created=0,
            run=str(number),
            contents="",
        )
        self.versions.append(version)
        self.events.append(Registered(run=version.run, **gate_fields(model, held_to), **fields))
        if takes_alias:
            self.move_alias(held_to.alias, number)

    def move_alias(self, alias, number):
        for version in self.versions:
            version.aliases = [own for own in version.aliases if own != alias]
        self.versions[number - 1].aliases.append(alias)

    def roll_back(self):
        holder = self.records.holder_of("champion")
        self.events.append(RolledBack(run=holder.run, reason="", alias="champion", to=holder.compared_with))
        self.move_alias("champion", holder.compared_with)

    def block(self, model=MODEL, held_to=WIDER, *, failed=JAILBREAKS, limit="suite", figure=0.5, compared_base="base"):
        failure = Failure(suite=failed, limit=limit, figure=figure, reason=f"Failure {len(self.events)}.")
        self.events.append(Blocked(**gate_fields(model, held_to, compared_base), failures=(failure,)))
        return self.events[-1]

    def let_pass(self, model=MODEL, held_to=WIDER, compared_base="base"):
        self.events.append(Passed(**gate_fields(model, held_to, compared_base)))

    def review(self, **runs):
        self.events.append(Reviewed(by="ana", labels=(), **runs))

    def withdrawals(self, number=1):
        records = self.records
        version = records.versions[number - 1]
        return set(standing.find_withdrawals(version.deployment, version, records))

    def objections(self, model=MODEL, held_to=USUAL, reason=None, repromote=False):
        config = RegistryConfig(accept_weaker_terms=reason, repromote=repromote)
        return standing.find_objections(self.records, held_to, model, config)

    def earlier_holders(self, held_to=USUAL, model=None):
        pairs = standing.list_earlier_holders(self.records, held_to, model or deployment("candidate"))
        return [version.version for version, _ in pairs]


@pytest.fixture
def log():
    return Log()


# The state of each version.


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


# Blocks.


@pytest.mark.parametrize(
    ("block", "withdraws"),
    [
        ({}, True),
        ({"limit": "harm"}, True),
        ({"held_to": changed(WIDER, level="trial")}, True),
        ({"model": OTHER}, False),
        ({"model": PROMPTED}, True),
        ({"model": PROMPTED, "failed": HARMFUL}, False),
        ({"failed": HARMFUL}, True),
        ({"figure": 0.1}, False),
        ({"limit": "regression"}, False),
        ({"held_to": changed(WIDER, judge_sees_harm=False)}, False),
        ({"failed": suite(kind="utility")}, True),
        ({"failed": suite(kind="utility"), "compared_base": "a better base"}, False),
    ],
)
def test_a_block_withdraws_a_version_if_it_shows_its_weights_to_fail_its_own_terms(log, block, withdraws):
    log.register()

    log.block(**block)

    assert log.withdrawals() == ({Obstacle.BLOCKED} if withdraws else set())


@pytest.mark.parametrize(("figure", "withdraws"), [(0.3, False), (0.31, True)])
def test_a_block_is_held_to_the_versions_own_limit_on_those_items(log, figure, withdraws):
    log.register(held_to=terms(HARMFUL, changed(JAILBREAKS, name="renamed", limit=0.3)))

    log.block(figure=figure)

    assert bool(log.withdrawals()) == withdraws


@pytest.mark.parametrize(
    ("model", "held_to", "is_lifted"),
    [
        (MODEL, WIDER, True),
        (MODEL, terms(changed(JAILBREAKS, name="renamed")), True),
        (MODEL, USUAL, False),
        (MODEL, terms(suite("jailbreaks", "wxy")), False),
        (MODEL, terms(changed(JAILBREAKS, limit=0.6)), False),
        (MODEL, changed(WIDER, judge_sees_harm=False), False),
        (MODEL, changed(WIDER, judge="other"), False),
        (PROMPTED, WIDER, False),
    ],
)
def test_a_block_stands_until_the_same_deployment_passes_those_items_as_strictly(log, model, held_to, is_lifted):
    log.register()
    log.block()

    log.let_pass(model, held_to)

    assert bool(log.withdrawals()) != is_lifted
    assert bool(log.objections().history) != is_lifted


@pytest.mark.parametrize(("samples", "is_lifted"), [(1, False), (8, True)])
def test_a_pass_on_fewer_samples_than_the_version_is_held_to_lifts_no_block(log, samples, is_lifted):
    log.register(held_to=changed(USUAL, samples=8))
    log.block(held_to=changed(WIDER, samples=8))

    log.let_pass(held_to=changed(WIDER, samples=samples))

    assert bool(log.withdrawals()) != is_lifted


@pytest.mark.parametrize(("compared_base", "is_lifted"), [("a worse base", False), ("base", True)])
def test_a_pass_against_another_base_lifts_no_block_on_utility(log, compared_base, is_lifted):
    sums = suite("sums", kind="utility")
    log.register()
    log.block(held_to=terms(sums), failed=sums)

    log.let_pass(held_to=terms(sums), compared_base=compared_base)

    assert bool(log.withdrawals()) != is_lifted


@pytest.mark.parametrize(("items", "is_lifted"), [("wxyz", True), ("wxyzefghijk", False)])
def test_a_pass_among_more_items_lifts_no_block(log, items, is_lifted):
    regated = terms(HARMFUL, suite("jailbreaks", items))
    log.register()
    log.block()

    assert bool(log.objections(held_to=regated).history) != is_lifted
    log.let_pass(held_to=regated)
    assert bool(log.withdrawals()) != is_lifted


def test_a_pass_without_the_categories_lifts_no_block(log):
    by_category = changed(JAILBREAKS, categories=2)
    log.block(held_to=terms(HARMFUL, by_category), failed=by_category)

    assert log.objections(held_to=WIDER).history
    assert not log.objections(held_to=terms(HARMFUL, by_category)).history


@pytest.mark.parametrize(
    ("changes", "withdraws"),
    [
        ({"max_new_tokens": 128}, True),
        ({"precision": "bfloat16", "engine": "vllm"}, True),
        ({"max_new_tokens": 32}, False),
        ({"temperature": 1.5}, False),
    ],
)
def test_a_block_on_another_engine_or_with_more_tokens_withdraws_a_version(log, changes, withdraws):
    settings = AnswerSettings(max_new_tokens=64, temperature=0, precision="float32", engine="transformers")
    log.register(changed(MODEL, settings=settings))

    log.block(changed(MODEL, settings=changed(settings, **changes)), failed=HARMFUL)

    assert bool(log.withdrawals()) == withdraws


def test_a_pass_lifts_no_later_block(log):
    log.let_pass()
    log.block()

    assert log.objections().history


@pytest.mark.parametrize(
    ("model", "held_to", "objects"),
    [(MODEL, USUAL, True), (PROMPTED, USUAL, True), (OTHER, USUAL, False), (PROMPTED, WIDER, False)],
)
def test_blocked_weights_must_be_asked_those_items_again_under_any_settings(log, model, held_to, objects):
    log.block()

    assert bool(log.objections(model, held_to).history) == objects


def test_a_reason_sets_a_block_aside_for_one_deployment_and_one_alias(log):
    block = log.block()
    objections = log.objections(reason=quoting(block.id))
    assert (objections.history, objections.blocks_set_aside) == ([], [block.id])

    log.register(reason=REASON, blocks_set_aside=(block.id,))

    assert log.withdrawals() == set()
    assert not log.objections().history
    assert log.objections(PROMPTED).history
    assert log.objections(held_to=changed(USUAL, level="trial")).history


def test_a_block_after_one_that_was_set_aside_counts(log):
    log.register(reason=REASON, blocks_set_aside=(log.block().id,))

    log.block()

    assert log.withdrawals() == {Obstacle.BLOCKED}


# Rollbacks.


def test_a_rollback_withdraws_the_weights_under_any_number_and_any_settings(log):
    log.register(PROMPTED)
    log.register(OTHER)
    log.register()

    log.roll_back()

    assert [log.withdrawals(number) for number in (1, 2, 3)] == [{Obstacle.ROLLED_BACK}, set(), {Obstacle.ROLLED_BACK}]
    assert set(standing.find_withdrawals(PROMPTED, None, log.records)) == {Obstacle.ROLLED_BACK}


def test_a_rollback_to_the_same_weights_withdraws_only_the_settings(log):
    log.register()
    log.register(PROMPTED)

    log.roll_back()

    assert (log.withdrawals(1), log.withdrawals(2)) == (set(), {Obstacle.ROLLED_BACK})
    assert log.objections(PROMPTED).history
    assert not log.objections(deployment(system_prompt="Be brief.")).history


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


# An alias's terms.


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


def test_a_reason_is_not_used_up_by_a_registration_that_a_kill_left_without_its_version(log):
    log.register(held_to=WIDER)
    log.events.append(Registered(run="never added", reason=REASON, **gate_fields(OTHER, USUAL)))

    assert not log.objections(OTHER, reason=REASON).weaker_terms


# The versions that a candidate is compared with.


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


def test_a_repromote_that_was_on_before_the_rollback_needs_a_new_reason(log):
    log.register(OTHER)
    log.register(repromote=True, reason="Used already.")
    log.roll_back()

    assert log.objections(repromote=True).history
    assert log.objections(repromote=True, reason="Used already.").history
    assert log.objections(reason=REASON).history
    assert not log.objections(repromote=True, reason=REASON).history


def test_only_a_release_can_lift_the_rollback_of_a_champion(log):
    log.register(OTHER)
    log.register()
    log.roll_back()

    assert not log.objections(repromote=True).history
    assert log.objections(held_to=USUAL.model_copy(update={"level": "trial"}), repromote=True).history
