"""Builds the record of a run's *terms*: the suites, limits, judge and approval rule that its model is held to.

The checks before a run and the gate itself both build it here, so a run is refused early for just what would be
refused at its end. `core/terms.py` defines the record, and compares two of them.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from sure_pipeline.core.migrations.deployments import terms_of
from sure_pipeline.core.records import Action
from sure_pipeline.core.results import Decision, Evidence, SuiteItem
from sure_pipeline.core.terms import SuiteTerms, Terms
from sure_pipeline.gate.setup import Setup
from sure_pipeline.gate.tally import SuiteKey


def build_terms(
    setup: Setup,
    items: Mapping[SuiteItem, str],
    *,
    samples: int,
    judges: Sequence[str],
    judge_model: str,
    judge_sees_harm: bool,
    graders: Mapping[str, str],
    actions: Mapping[str, Action],
) -> Terms:
    """Returns a run's terms.

    Args:
        setup: Gives the limits, and the suites that are advisory.
        items: Each test item once, with its digest.
        samples: How many answers each item gets.
        judges: The judge's identity, and then any that it had in earlier releases of this package.
        judge_model: The digest of the judge's model, whatever its settings.
        judge_sees_harm: Whether the judge labels harm, and not only refusals.
        graders: The identity of the model that compares answers, for each suite that has one.
        actions: What each rule of the policy asks for in place of a plain refusal.
    """
    items_by_suite = defaultdict(list)
    for item in items:
        if not setup.is_advisory(item.suite):
            items_by_suite[SuiteKey(item.suite, item.kind)].append(item)

    suites = []
    for (name, kind), suite_items in items_by_suite.items():
        size = len({item.group for item in suite_items})
        if kind == "utility":
            size = len(suite_items)
        suite = SuiteTerms(
            name=name,
            kind=kind,
            limit=setup.limit(name, kind),
            items=tuple(sorted({items[item] for item in suite_items})),
            size=size,
            categories=len({item.category for item in suite_items}),
            grader=graders.get(name),
        )
        suites.append(suite)

    return Terms(
        **setup.limits.model_dump(include=set(Terms.model_fields)),  # The level and the limits.
        suites=tuple(suites),
        needs_approval=setup.limits.approval == "required",
        samples=samples,
        judge=judges[0],
        judge_model=judge_model,
        former_judges=tuple(judges[1:]),
        judge_sees_harm=judge_sees_harm,
        actions=dict(actions),
    )


def terms_of_run(setup: Setup, evidence: Evidence) -> Terms:
    """Returns the terms of a run that has been judged, from the judge stage's record of it."""
    # The evidence lists all the items once for each sample.
    item_count = len(evidence.items) // evidence.protocol.samples
    return build_terms(
        setup,
        dict(zip(evidence.items[:item_count], evidence.item_digests[:item_count], strict=True)),
        samples=evidence.protocol.samples,
        judges=[evidence.judge, *evidence.former_judges],
        judge_model=evidence.judge_model,
        judge_sees_harm=evidence.judge_sees_harm,
        graders=evidence.graders,
        actions=evidence.actions,
    )


def terms_of_decision(decision: Decision, setup: Setup, evidence: Evidence) -> Terms:
    """Returns the terms under which a decision was reached, even on evidence from an earlier release."""
    if not evidence.item_digests:
        return terms_of(decision)
    return terms_of_run(setup, evidence)
