"""Gathers what is known before any model has answered, and asks the gate whether a good model could pass."""

from sure_pipeline.core.results import SuiteItem
from sure_pipeline.data.suites import seed_fingerprints
from sure_pipeline.data.suites.reader import Suites
from sure_pipeline.gate import requirements, seeds, tally
from sure_pipeline.gate.requirements import RunFacts, Setup, Shortfalls
from sure_pipeline.run.plans import JudgePlan


def find_shortfalls(setup: Setup, suites: Suites, judge: JudgePlan, *, has_champion: bool) -> Shortfalls:
    """Lists every obstacle to a pass at once, and the warnings that are worth having before a run.

    Args:
        setup: The limits, and the judge's calibrations.
        suites: The test suites, as they were read.
        judge: The judge's plan, which also has the policy's actions and the training rows' seeds.
        has_champion: Whether a version holds the alias that a pass would move.
    """
    items = []
    for row in suites.items:
        kind = suites.kinds[row.source]
        items.append(SuiteItem(suite=row.source, kind=kind, item=row.place, group=row.group, category=row.category))
    seed_places = seed_fingerprints.locate_seeds(judge.seeds, suites.items)
    facts = RunFacts(
        suites=seeds.split_suites(tally.group_by_suite(items), seed_places),
        cards=suites.cards,
        actions=judge.actions,
        judge_sees_harm=judge.judge.sees_harm,
        judge_sees_actions=judge.judge.sees_actions,
        unpinned=judge.unpinned,
        has_champion=has_champion,
    )
    return requirements.check_before_run(setup, facts)
