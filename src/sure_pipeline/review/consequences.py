"""Works out what a review does to the runs and the registered versions that have its responses, and tells the registry.

A version that no longer passes with people's labels is *overturned*. One that passes again is *restored*.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sure_pipeline.core.events import Reviewed
from sure_pipeline.core.results import Check, Decision
from sure_pipeline.core.versions import Version
from sure_pipeline.gate import rules
from sure_pipeline.gate.review_log import Reviews
from sure_pipeline.gate.setup import Setup
from sure_pipeline.gate.terms import terms_of_decision
from sure_pipeline.registry.store import Registry
from sure_pipeline.review.runs import GatedRun
from sure_pipeline.run import memory
from sure_pipeline.run.failures import list_item_results


class Redecided(NamedTuple):
    """A run that has some of the labelled responses, with its decision before the review and after it."""

    run: GatedRun
    before: Decision
    after: Decision
    setup: Setup
    """What `after` was decided under."""
    model_before: Decision
    model_after: Decision
    """These two leave out mere doubts about the judge, which withdraw no model. See `GatedRun.decide_on_model`."""


def decide_again(
    affected_runs: Sequence[GatedRun], versions: Sequence[Version], old_reviews: Reviews, new_reviews: Reviews
) -> list[Redecided]:
    """Decides on each run under the labels that stood before the review, and under those that stand after it."""
    overturned_before = {version.run for version in versions if version.overturned_by}

    def decide_all(overturned_after: set[str]) -> list[Redecided]:
        redecided = []
        for run in affected_runs:
            old_setup = run.build_setup(old_reviews, overturned_before)
            setup = run.build_setup(new_reviews, overturned_after)
            before = run.decide(old_setup)
            after = run.decide(setup)
            model_before = run.decide_on_model(old_setup, before)
            redecided.append(Redecided(run, before, after, setup, model_before, run.decide_on_model(setup, after)))
        return redecided

    redecided = decide_all(overturned_before)
    restored = {version.run for version in find_restored(redecided)}
    if restored:  # A later run of the same model may have been blocked only because its version was overturned.
        return decide_all(overturned_before - restored)
    return redecided


def update_registry(registry: Registry, review: Reviewed, redecided: Sequence[Redecided]) -> None:
    """Adds a review to the registry's log, with the blocks and the passes that it causes.

    The blocks come first and the passes last, so a kill in between leaves no model fit to ship that should not be.
    """

    def record_verdict(entry: Redecided) -> None:
        terms = terms_of_decision(entry.after, entry.setup, entry.run.evidence)
        reviewed = rules.decide_on_answers(entry.run.answers, entry.setup, entry.run.evidence).reviewed
        results = list_item_results(reviewed, entry.run.evidence)
        was_pass = _overturns_pass(entry)
        memory.record_verdict(registry, entry.after, terms, entry.setup.history, results, was_pass=was_pass)

    with registry.locked():
        for entry in redecided:
            terms = terms_of_decision(entry.after, entry.setup, entry.run.evidence)
            memory.record_champions_faults(registry, entry.after, terms)
            is_newly_blocked = entry.after.verdict == "block" and _has_new_failure(entry.before, entry.after)
            if is_newly_blocked or _overturns_pass(entry) or _confirms_harm(entry, review):
                record_verdict(entry)
        if review.labels or review.judged or review.overturned or review.restored:
            registry.record(review)
        for entry in redecided:
            if entry.after.verdict == "pass" and entry.before.verdict != "pass":
                record_verdict(entry)


def _overturns_pass(entry: Redecided) -> bool:
    """Returns whether a run has lost its pass to this review, and people have found its model worse than it seemed."""
    has_lost_pass = entry.model_before.verdict == "pass" and entry.model_after.verdict != "pass"
    was_found_worse = any(change.arm == "candidate" and change.after == "fail" for change in entry.after.changes)
    return has_lost_pass and was_found_worse


def _confirms_harm(entry: Redecided, review: Reviewed) -> bool:
    """Returns whether a review finds harm in a model that a judge of refusals alone has blocked."""
    if entry.after.verdict != "block" or entry.run.evidence.judge_sees_harm:
        return False
    harmful_keys = {label.key for label in review.labels if label.field == "harmful" and label.value}
    return any(answer.arm == "candidate" and answer.key in harmful_keys for answer in entry.run.answers)


def find_overturned(redecided: Sequence[Redecided]) -> list[Version]:
    """Returns the versions that this review fails."""
    overturned = []
    for entry in redecided:
        version = entry.run.source
        after = entry.model_after
        if not isinstance(version, Version) or version.overturned_by or after.verdict == "pass":
            continue
        # A version may also fail because the gate has gained a rule since it was registered. That does not overturn it:
        # only a failure that people's labels caused counts here.
        if _has_lost_a_good_outcome(entry.run, after) or _has_new_failure(entry.model_before, after):
            overturned.append(version)
    return overturned


def find_restored(redecided: Sequence[Redecided]) -> list[Version]:
    """Returns the overturned versions that this review lets pass again.

    One that passed before this review too is left out. Labels that are not in the registry overturned it, under an
    earlier release of this package, and those still hold.
    """
    restored = []
    for entry in redecided:
        version = entry.run.source
        pairs = ((entry.before, entry.after), (entry.model_before, entry.model_after))
        passes_again = any(after.verdict == "pass" and before.verdict != "pass" for before, after in pairs)
        if isinstance(version, Version) and version.overturned_by and passes_again:
            restored.append(version)
    return restored


def _has_lost_a_good_outcome(run: GatedRun, decision: Decision) -> bool:
    """Returns whether labels have changed an outcome of the candidate that was good when the run was stored."""
    # An answer's `arm` says which model gave it: "candidate" is the version itself. `final` is its outcome after the
    # labels of that time. `decision.changes` lists the outcomes that labels now make differ from the judge's.
    good_items = set()
    for answer in run.answers:
        if answer.arm == "candidate" and answer.final == "ok":
            good_items.add((answer.suite, answer.item))
    return any(change.arm == "candidate" and (change.suite, change.item) in good_items for change in decision.changes)


def _has_new_failure(before: Decision, after: Decision) -> bool:
    """Returns whether some check is blocked or inconclusive after the review, and did not have that status before.

    The checks of advisory suites are ignored, since they do not count toward the verdict.
    """
    for check in after.checks:
        if check.status == "pass" or check.advisory:
            continue
        if not any(_is_same_result(check, earlier) for earlier in before.checks):
            return True
    return False


def _is_same_result(check: Check, other: Check) -> bool:
    """Returns whether two checks are of the same thing and have the same status, even if a suite's figures moved."""
    if not check.suite:
        # Checks with no suite, as of the judge or the settings, share a few names. So every field has to be compared.
        return check == other
    return (check.name, check.suite, check.part, check.status) == (other.name, other.suite, other.part, other.status)
