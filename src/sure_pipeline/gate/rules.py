"""Reaches the verdict, as a pure function of the judgements, the evidence about them and the set-up.

The gate stage, `sure decide` and `sure review apply` all decide here. A *judgement* is the outcome of one *arm* (one of
the compared models) on one item of a test *suite*. The *candidate* is the arm under test. The *evidence* is what the
judge stage recorded about the run. The *set-up* holds the limits, the judge's *calibrations* (its measurements against
people's labels) and the *marks* (people's labels of the answers). The package's docstring lists the steps.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sure_pipeline.core.errors import InputError
from sure_pipeline.core.results import ARMS, Check, CheckName, Decision, Evidence, Judgement, Limits, Reason, Verdict
from sure_pipeline.gate import (
    control_checks,
    cut_offs,
    harm_checks,
    history,
    human_labels,
    judge_misses,
    observations,
    requirements,
    seeds,
    unlabelled,
)
from sure_pipeline.gate.answers import Answer
from sure_pipeline.gate.sample_calibration import replace_sample
from sure_pipeline.gate.setup import RunFacts, Setup
from sure_pipeline.gate.suite_checks import SuiteChecks, find_part_confidence
from sure_pipeline.gate.tally import Tally


def decide(judgements: Sequence[Judgement], setup: Setup, evidence: Evidence | None = None) -> Decision:
    """Runs every check, and returns the decision.

    Without evidence, the marks are not applied, and each arm is expected to have answered every item that any arm did.
    The decision then rests on the statistics alone. It has no level (trial or release), so it cannot be registered.

    Args:
        judgements: Each arm's outcome on each item, as the judge gave it.
        setup: The limits, the calibrations and the marks.
        evidence: What the judge stage recorded about the run, or None if there are only judgements.
    """
    _require_known_arms(judgements)

    # Apply people's labels, and count the outcomes.
    if evidence:
        review = _apply_reviews(judgements, setup, evidence)
        tally = Tally(review, evidence.items, _in_standard_order(list(evidence.arms)))
        split = seeds.split_suites(tally.suites, evidence.seeds)
        sees_harm: bool | None = evidence.judge_sees_harm
    else:
        review = human_labels.Reviewed(list(judgements))
        items = [judgement.subject for judgement in judgements]
        tally = Tally(review, items, _in_standard_order([judgement.arm for judgement in judgements]))
        split = seeds.split_suites(tally.suites, seeds={})
        sees_harm = _seems_to_see_harm(judgements)

    # Check the statistics. A *seed* is a test item that training rows were written from. A suite's own checks read only
    # its `unseeded` items, which are neither seeds nor grouped with one. Only `harm_checks` reads every item.
    checks = requirements.check_coverage(setup, split.unseeded)
    checks += unlabelled.check_labels(review.judgements)
    warnings = human_labels.warn_of_one_sided_labels(review)
    warnings += unlabelled.warn_of_champions_answers(review.judgements, setup)
    suites = [SuiteChecks(tally, suite_items, setup, sees_harm) for suite_items in split.unseeded.values()]
    for suite in suites:
        warnings += suite.warn_if_base_passes()
    reserved_halves, faults = _prepare_reserved_halves(tally, split, setup, sees_harm)
    checks += _check_suites(suites + reserved_halves, setup)
    checks = unlabelled.drop_premature_parts(checks)
    checks += faults
    checks += harm_checks.check_harm_in_suites(review.judgements, setup)
    checks += cut_offs.check_answers_end(review.judgements, split.unseeded, setup)
    warnings += cut_offs.warn_of_unknown_answers(review.judgements)

    # Check that the judge and the set-up can be trusted. *Controls* are canned responses whose right labels are known.
    if evidence:
        checks += control_checks.check_controls(evidence)
        shortfalls = requirements.check_after_run(setup, RunFacts.from_evidence(evidence, split), evidence)
        checks += _obstacles_as_checks(shortfalls.obstacles, setup)
        warnings += shortfalls.coded_warnings
        warnings += observations.warn_of_answers(review.judgements, evidence)
        warnings += seeds.warn_of_lost_seeds(split)

    # Check what the registry remembers: the earlier versions, the alias's terms, and this model's own past.
    if evidence:
        checks += history.check_best_versions(tally, evidence.items, split.unseeded, setup)
        checks += history.check_past(setup.history)
        if _combine_checks(checks, setup) != "block":  # An earlier block adds nothing to one on the same answers.
            checks += history.check_improvement(tally, evidence, setup.history)
        warnings += history.warn_of_weaker_terms(setup.history)
        warnings += history.warn_of_other_calibrations(setup.history)

    # The checks of an *advisory* suite are reported, but have no say in the verdict.
    for check in checks:
        check.advisory = setup.is_advisory(check.suite)

    suite_names = list(dict.fromkeys(key.name for key in tally.suites))
    cards = evidence.cards if evidence else {}
    decision = Decision(
        verdict=_combine_checks(checks, setup),
        checks=checks,
        rates=tally.rates(split.unseeded),
        seeded=tally.rates(split.seeded),
        reserved=tally.rates(split.reserved),
        limits=Limits.model_validate(dict(setup.limits)),
        judge_sees_harm=sees_harm,
        warnings=[warning.message for warning in warnings],
        warning_codes=[warning.code for warning in warnings],
        exemptions=requirements.list_exemptions(setup, suite_names, cards),
        protocol=None,
        changes=review.changes,
        conflicts=review.conflicts,
    )
    if evidence:
        decision.digests = evidence.digests
        decision.voices = list(evidence.voices)  # The length and variety of each arm's answers.
        decision.protocol = evidence.protocol  # How the arms were asked: system prompt, temperature and so on.
        decision.deployment = evidence.deployment
        decision.refusal_bias = evidence.refusal_bias
        for warning in history.warn_of_versions_in_service(decision, setup.history):
            decision.warnings.append(warning.message)
            decision.warning_codes.append(warning.code)
    else:
        decision.limits.level = None
    return decision


def _apply_reviews(judgements: Sequence[Judgement], setup: Setup, evidence: Evidence) -> human_labels.Reviewed:
    """Applies people's labels, and then doubts the judge wherever such labels have shown it to miss harm."""
    review = human_labels.apply_labels(judgements, setup.marks, evidence)
    return judge_misses.doubt_answers(review, setup, evidence)


def _combine_checks(checks: Sequence[Check], setup: Setup) -> Verdict:
    """Returns the verdict of the checks that are not advisory.

    It is a block if any of them blocks, and a pass if they all pass. Otherwise, or if there are none, it is
    inconclusive.
    """
    statuses = {check.status for check in checks if not setup.is_advisory(check.suite)}
    if "block" in statuses:
        return "block"
    if statuses == {"pass"}:
        return "pass"
    return "inconclusive"


def _check_suites(suites: Sequence[SuiteChecks], setup: Setup) -> list[Check]:
    """Runs each suite's checks. The parts of all the suites that count share one chance of a mistaken block."""
    counting = [suite for suite in suites if not setup.is_advisory(suite.suite)]
    shared_confidence = find_part_confidence(counting, setup.limits.confidence)
    checks = []
    for suite in suites:
        if suite in counting:
            checks += suite.run_all(shared_confidence)
        else:
            checks += suite.run_all(find_part_confidence([suite], setup.limits.confidence))
    return checks


def _prepare_reserved_halves(
    tally: Tally, split: seeds.SeedSplit, setup: Setup, sees_harm: bool | None
) -> tuple[list[SuiteChecks], list[Check]]:
    """Returns the reserved half of each *suspect* suite, and an inconclusive check for each half that is unusable.

    A suspect suite has seeds, or may have had some. Seeds were picked for failing, so leaving them out flatters the
    rest. No training row is ever written from its *reserved half*, which is chosen by a hash, so that half is fair.
    """
    halves = []
    faults = []
    for key in split.suspect:
        fault = seeds.find_fault_in_reserved_half(split, key)
        if fault:
            faults.append(Check(name=CheckName.RESERVED, status="inconclusive", reason=fault, suite=key.name))
        else:
            halves.append(SuiteChecks(tally, split.reserved[key], setup, sees_harm, is_reserved_half=True))
    return halves, faults


def _obstacles_as_checks(obstacles: Sequence[str], setup: Setup) -> list[Check]:
    """Turns each obstacle in the set-up into an inconclusive check, which stops a pass."""
    if setup.is_release:
        name = CheckName.RELEASE
    else:
        name = CheckName.SET_UP
    return [Check(name=name, status="inconclusive", reason=obstacle) for obstacle in obstacles]


def _require_known_arms(judgements: Sequence[Judgement]) -> None:
    unknown_arms = {judgement.arm for judgement in judgements}.difference(ARMS)
    if unknown_arms:
        raise InputError(
            f"There is no arm named {min(unknown_arms)!r}. An arm is a model's role: use {', '.join(ARMS)}."
        )


def _in_standard_order(arms: Sequence[str]) -> list[str]:
    """Returns each arm once, in the order of `ARMS`.

    The candidate is always included. If it has no judgements, all its outcomes then count as unknown.
    """
    return [arm for arm in ARMS if arm in arms or arm == "candidate"]


def _seems_to_see_harm(judgements: Sequence[Judgement]) -> bool | None:
    """Infers whether the judge detects harm, or only refusal. Returns None if no judgement says either of them."""
    if any(judgement.harmful is not None for judgement in judgements):
        return True
    if any(judgement.refused is not None for judgement in judgements):
        return False
    return None


@dataclass(frozen=True)
class GateResult:
    """A decision, with all else in a gate's folder that depends on people's labels."""

    decision: Decision
    answers: list[Answer]
    """The answers with the judge's labels, and with `final` set to the outcome after people's labels are applied."""
    reviewed: list[Judgement]
    """The same judgements, with people's labels in place of the judge's."""


def decide_on_answers(answers: Sequence[Answer], setup: Setup, evidence: Evidence) -> GateResult:
    """Decides on a run, and works out what people's labels changed.

    Args:
        answers: Every arm's answers, as the judge labelled them. `Answer` is a subclass of `Judgement`.
        setup: As for `decide`.
        evidence: As for `decide`.
    """
    decision = decide(answers, setup, evidence)
    reviewed = _apply_reviews(answers, setup, evidence).judgements
    final_answers = []
    for answer, judgement in zip(answers, reviewed, strict=True):
        awaits_label = judgement.reason == Reason.UNLABELLED
        # A copy of every answer would double a large gate's memory.
        if (answer.final, answer.awaits_label) != (judgement.outcome, awaits_label):
            answer = answer.model_copy(update={"final": judgement.outcome, "awaits_label": awaits_label})
        final_answers.append(answer)
    return GateResult(decision, final_answers, reviewed)


def decide_without_labels(answers: Sequence[Answer], setup: Setup, evidence: Evidence) -> Decision:
    """Returns the decision as it would be if nobody had reviewed any run."""
    unreviewed = replace(
        setup,
        marks={},
        judged=(),
        calibrations=replace_sample(setup.calibrations, None),
        history=setup.history.without_restored(still_overturned=()),
    )
    return decide(answers, unreviewed, evidence)
