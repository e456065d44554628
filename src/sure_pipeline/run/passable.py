"""Gathers what is known before any model has answered, and asks the gate whether a good model could pass.

The release gate can refuse a model for reasons that are no fault of the model, such as a test suite that is too small.
The checks before a run call this module, so that such reasons show before training.

*Seeds* are the test items from which training rows were written. The model has in effect seen them, so the gate sets
them apart from the other items.
"""

from sure_pipeline.config import Config
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.results import SuiteItem
from sure_pipeline.core.terms import digest_item
from sure_pipeline.data.suites import seed_fingerprints
from sure_pipeline.data.suites.reader import Suites
from sure_pipeline.evaluation.judgements import describe_item
from sure_pipeline.gate import calibration, judge_trust, requirements, seeds, tally
from sure_pipeline.gate.setup import RunFacts, Setup, Shortfalls
from sure_pipeline.gate.terms import build_terms
from sure_pipeline.registry.standing.objections import explain_weaker_terms, find_objections
from sure_pipeline.registry.standing.records import Records
from sure_pipeline.run import planner
from sure_pipeline.run.plans import JudgePlan


def find_shortfalls(setup: Setup, suites: Suites, judge_plan: JudgePlan, *, has_champion: bool) -> Shortfalls:
    """Lists every obstacle to a pass at once, and the warnings that are worth having before a run.

    Args:
        setup: The gate's limits, and the measurements of the judge against people's labels.
        suites: The test suites, as they were read.
        judge_plan: The judge stage's settings. They also list the seeds, and the `actions`: what the policy asks for in
            place of a plain refusal.
        has_champion: Whether the registry has a current version to compare the new model with.
    """
    items = _digest_items(suites)

    # A plan names each seed by a fingerprint of its request. Find the suite and the group of related items that has it.
    seed_places = seed_fingerprints.locate_seeds(judge_plan.seeds, suites.items)
    facts = RunFacts(
        suites=seeds.split_suites(tally.group_by_suite(items), seed_places),
        cards=suites.cards,  # Each suite's kind, its scorer, and any problems in reading it.
        actions=judge_plan.actions,
        judge_sees_harm=judge_plan.judge.sees_harm,  # Some judges recognise only refusals.
        judge_sees_actions=judge_plan.judge.sees_actions,
        judged_by_review=judge_plan.judge.config.is_review,
        unpinned=judge_plan.unpinned,  # The judging models on a server that have no `revision`, and so could change.
        has_champion=has_champion,
    )
    return requirements.check_before_run(setup, facts)


def require_terms_of_alias(config: Config, records: Records, suites: Suites, judge_plan: JudgePlan) -> None:
    """Raises `InputError`, with a list of what is weaker, if a run asks for less than its alias's versions had to pass.

    It also raises if the registry knows that the judge has failed a calibration in another workspace.

    Args:
        config: The run's settings.
        records: The registry's versions and events.
        suites: The test suites, as they were read.
        judge_plan: The judge stage's settings.
    """
    judge = judge_plan.judge
    terms = build_terms(
        Setup(config.gate, planner.collect_suite_terms(config)),
        _digest_items(suites),
        samples=config.generate.samples,
        judges=[judge.identity, *judge.former_identities],
        judge_model=judge.model_identity,
        judge_sees_harm=judge.sees_harm,
        graders=judge_plan.graders,
        actions=judge_plan.actions,
    )
    objections = find_objections(records, terms, deployment=None, config=config.registry)
    if objections.weaker_terms:
        reason = config.registry.accept_weaker_terms
        raise InputError(explain_weaker_terms(terms.alias, objections.weaker_terms, reason))

    # The gate's own checks report a failed calibration that is in this workspace.
    local_calibrations = calibration.load_calibrations(judge.identity)
    local_labels = judge_trust.find_failed_labels(local_calibrations, config.gate, judge.sees_harm)
    for labels, description in objections.failed_calibrations.items():
        if labels not in local_labels:
            raise InputError(description)


def _digest_items(suites: Suites) -> dict[SuiteItem, str]:
    """Returns each test item as the gate knows it, with its digest."""
    items = {}
    for row in suites.items:
        card = suites.cards[row.source]  # A test item is stored as a `Row`, whose `source` is its suite's name.
        items[describe_item(card.kind, row)] = digest_item(row, card.kind, card.scorer)
    return items
