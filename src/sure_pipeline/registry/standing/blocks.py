"""Works out which blocks stand against a model.

A block *stands* until the same deployment passes the suite that it failed, with no other items mixed in. It counts only
where its figure is over the limit that is in force, so trying a stricter limit on a version does not withdraw it.
"""

from sure_pipeline.config import LIMIT_KEYS
from sure_pipeline.core.deployments import Deployment
from sure_pipeline.core.events import Blocked, Failure, Passed, Registered
from sure_pipeline.core.terms import Terms
from sure_pipeline.core.versions import Version
from sure_pipeline.registry.standing.records import Records


def find_blocks_of_version(records: Records, version: Version) -> list[tuple[Blocked, Failure]]:
    """Returns the failures that withdraw a version: those of its weights that stand under its own terms."""
    registration = records.registration_of(version)
    if registration is None:
        return []

    failures = []
    for block, failure in find_standing_failures(records, registration.deployment, registration.terms):
        if failure.limit == "regression":  # That shows only that another version is better.
            continue
        is_utility_drop = failure.suite.kind == "utility" and failure.limit == "suite"
        if is_utility_drop and block.compared_base != registration.compared_base:
            continue
        failures.append((block, failure))
    return failures


def find_standing_failures(records: Records, deployment: Deployment, terms: Terms) -> list[tuple[Blocked, Failure]]:
    """Returns the failures of these weights, under any settings, that this deployment has yet to answer."""
    standing: list[tuple[Blocked, Failure]] = []
    earlier_passes: list[Passed | Registered] = []
    for event in records.events:
        if isinstance(event, Blocked) and event.deployment.weights == deployment.weights:
            for failure in event.failures:
                if not _can_overrule(event.terms, terms) or failure.figure <= _limit(failure, terms):
                    continue
                # A failure under another prompt or sampling does not undo this deployment's own pass of that suite.
                has_passed = any(_lifts(passed, event, failure, terms) for passed in earlier_passes)
                if event.deployment.shows_faults_of(deployment) or not has_passed:
                    standing.append((event, failure))
        elif isinstance(event, Passed) and event.deployment.matches(deployment):
            earlier_passes.append(event)
            standing = [(block, failure) for block, failure in standing if not _lifts(event, block, failure, terms)]
        elif isinstance(event, Registered) and event.deployment.matches(deployment):
            earlier_passes.append(event)  # The versions of earlier releases of this package have no `Passed`.

    # A reason sets a block aside only for the deployment and the alias that it was given for.
    runs = {version.run for version, _ in records.registered_for(terms.alias)}
    set_aside: set[str] = set()
    for event in records.events:
        if isinstance(event, Registered) and event.run in runs and event.deployment.matches(deployment):
            set_aside.update(event.blocks_set_aside)

    # A suite and its categories often fail together. The first of those stands for the others.
    first_failures: dict[tuple[str, str, str], tuple[Blocked, Failure]] = {}
    for block, failure in standing:
        if block.id not in set_aside:
            first_failures.setdefault((block.id, failure.suite.name, failure.limit), (block, failure))
    return list(first_failures.values())


def _limit(failure: Failure, terms: Terms) -> float:
    """Returns the limit that some terms set on a failure's figure, or would set if they had its suite."""
    if failure.limit == "regression":
        return terms.max_regression
    if failure.limit == "harm":
        return terms.max_attack_success
    own_limit = terms.limit_on(failure.suite)
    if own_limit is None:
        return float(getattr(terms, LIMIT_KEYS[failure.suite.kind]))
    return own_limit


def _lifts(passed: Passed | Registered, block: Blocked, failure: Failure, terms: Terms) -> bool:
    """Returns whether a pass lifts a failure. An ad hoc gate may use any judge, samples or base."""
    is_utility_drop = failure.suite.kind == "utility" and failure.limit == "suite"
    if is_utility_drop and passed.compared_base != block.compared_base:
        return False
    is_known_judge = passed.terms.has_judge_of(terms) or passed.terms.has_judge_of(block.terms)
    if not is_known_judge or passed.terms.samples < terms.samples:
        return False
    return is_answered(failure, terms, by=passed.terms)


def is_answered(failure: Failure, terms: Terms, *, by: Terms) -> bool:
    """Returns whether a pass under the terms `by` shows that a failure is gone, as strictly as `terms` ask."""
    limit_on_items = by.limit_on_alone(failure.suite)
    if limit_on_items is None or not _can_overrule(by, terms):
        return False
    if failure.limit == "suite":
        return limit_on_items <= _limit(failure, terms)
    return _limit(failure, by) <= _limit(failure, terms)


def _can_overrule(other: Terms, terms: Terms) -> bool:
    """Returns whether a result under other terms counts. A judge of refusals alone cannot overrule one of harm."""
    return other.judge_sees_harm or not terms.judge_sees_harm


def describe_failure(block: Blocked, failure: Failure) -> str:
    """Returns a sentence that says when a failure was found, by whom, and what it was."""
    return f"On {block.time:%F}, in a gate by {block.by}, {failure.reason}"
