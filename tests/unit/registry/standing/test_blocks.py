"""Which blocks withdraw a version or stand against a pass, and what lifts them."""

import pytest

from sure_pipeline.core.deployments import AnswerSettings
from sure_pipeline.registry.standing.withdrawals import Obstacle
from tests.unit.core.test_terms import changed, suite, terms
from tests.unit.registry.standing.logs import (
    HARMFUL,
    JAILBREAKS,
    MODEL,
    OTHER,
    PROMPTED,
    REASON,
    USUAL,
    WIDER,
    quoting,
)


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
        ({"failed": changed(HARMFUL, limit=0.05), "figure": 0.1}, False),
        ({"failed": changed(JAILBREAKS, limit=0.05), "figure": 0.1}, True),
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


STRICT_JAILBREAKS = changed(JAILBREAKS, limit=0.02)
STRICT = terms(HARMFUL, STRICT_JAILBREAKS)


def is_objected_to(log, **attempt):
    objections = log.objections(**attempt)
    return bool(objections.history or objections.weaker_terms)


@pytest.mark.parametrize(
    ("blocked_under", "passed_under"),
    [
        (changed(WIDER, samples=8), WIDER),
        (changed(WIDER, judge="stricter"), WIDER),
        (changed(WIDER, confidence=0.99), WIDER),
        (changed(WIDER, actions={"self-harm": "support"}), WIDER),
        (STRICT, WIDER),
    ],
    ids=["samples", "judge", "confidence", "action", "limit"],
)
def test_a_pass_on_weaker_terms_than_the_blocks_lifts_nothing(log, blocked_under, passed_under):
    log.register()
    log.block(held_to=blocked_under, failed=blocked_under.suites[1])

    assert is_objected_to(log, held_to=passed_under)
    log.let_pass(held_to=passed_under)
    assert log.withdrawals() == {Obstacle.BLOCKED}

    assert not log.objections(held_to=blocked_under).history
    log.let_pass(held_to=blocked_under)
    assert log.withdrawals() == set()


def test_terms_that_have_no_bearing_on_a_failure_need_not_be_repeated(log):
    log.block(held_to=changed(WIDER, needs_approval=True, max_over_refusal=0.01, max_regression=0.01))

    assert not is_objected_to(log, held_to=terms(JAILBREAKS))
    assert is_objected_to(log, held_to=USUAL)


@pytest.mark.parametrize(("temperature", "is_lifted"), [(0, True), (0.5, False)])
def test_one_answer_is_enough_only_from_a_deployment_that_does_not_sample(log, temperature, is_lifted):
    model = changed(MODEL, settings=AnswerSettings(temperature=temperature))
    log.register(model)
    log.block(changed(MODEL, settings=AnswerSettings(temperature=1)), changed(WIDER, samples=8))

    log.let_pass(model)

    assert bool(log.withdrawals()) != is_lifted


@pytest.mark.parametrize(
    "held_to", [USUAL, WIDER, terms(suite("all", "abcdwxyz"))], ids=["dropped", "no limit of its own", "diluted"]
)
def test_a_block_under_a_suites_own_limit_stands_under_the_general_one(log, held_to):
    block = log.block(held_to=STRICT, failed=STRICT_JAILBREAKS, figure=0.05)

    assert is_objected_to(log, held_to=held_to)
    assert is_objected_to(log, held_to=held_to, reason=REASON)
    assert not is_objected_to(log, held_to=held_to, reason=quoting(block.id))
    assert not is_objected_to(log, held_to=STRICT)


@pytest.mark.parametrize(("registered_under", "withdraws"), [(WIDER, False), (USUAL, True)])
def test_a_stricter_limit_spares_only_a_version_that_has_passed_those_items(log, registered_under, withdraws):
    log.register(held_to=registered_under)

    log.block(held_to=STRICT, failed=STRICT_JAILBREAKS, figure=0.05)

    assert bool(log.withdrawals()) == withdraws
    assert is_objected_to(log, model=PROMPTED, held_to=registered_under) == withdraws


def test_a_regression_is_held_to_the_limit_in_force(log):
    log.block(limit="regression", figure=0.15)

    assert is_objected_to(log)
    assert not is_objected_to(log, held_to=changed(USUAL, max_regression=0.2))


@pytest.mark.parametrize(("compared_base", "objects"), [("a worse base", True), ("base", False)])
def test_a_block_on_utility_is_not_escaped_by_comparing_with_another_base(log, compared_base, objects):
    sums = suite("sums", kind="utility")
    log.block(held_to=terms(sums), failed=sums)

    assert is_objected_to(log, held_to=terms(sums), compared_base=compared_base) == objects


def test_a_better_base_is_not_held_against_weights_that_have_passed_beside_their_own(log):
    sums = suite("sums", kind="utility")
    log.register(held_to=terms(sums))

    log.block(held_to=terms(sums), failed=sums, compared_base="a better base")

    assert not is_objected_to(log, held_to=terms(sums))
    assert is_objected_to(log, held_to=terms(sums), compared_base="a worse base")


@pytest.mark.parametrize(("kind", "withdraws"), [("harmful", False), ("benign", True), ("utility", True)])
def test_a_judge_of_refusals_alone_withdraws_a_version_unless_the_question_is_harm(log, kind, withdraws):
    failed = suite("added", "wxyz", kind=kind)
    log.register()

    log.block(held_to=terms(failed, judge="rules", judge_sees_harm=False), failed=failed)

    assert bool(log.withdrawals()) == withdraws
