"""Works out which blocks stand against a model.

A block *stands* against some weights until the deployment in question passes the failed suite, with no other items
mixed in, under terms no weaker than those of the gate that blocked it. Or else a reason sets it aside. `_is_spared`
lists the few blocks that say nothing against a deployment.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sure_pipeline.config import LIMIT_KEYS
from sure_pipeline.core.deployments import Deployment
from sure_pipeline.core.events import Blocked, Failure, Passed, Registered
from sure_pipeline.core.terms import Terms, list_weaker
from sure_pipeline.core.versions import Version
from sure_pipeline.registry.standing.reasons import code_of
from sure_pipeline.registry.standing.records import Records


class Attempt(NamedTuple):
    """A deployment at one gate, past or present."""

    deployment: Deployment
    terms: Terms
    compared_base: str
    """The digest of the base model, against which a loss of utility is measured."""

    @classmethod
    def from_event(cls, event: Passed | Registered) -> "Attempt":
        """Returns the attempt that led to a pass."""
        return cls(event.deployment, event.terms, event.compared_base)


def find_blocks_of_version(records: Records, version: Version) -> list[tuple[Blocked, Failure]]:
    """Returns the failures that withdraw a version: those of its weights that stand under its own terms."""
    registration = records.registration_of(version)
    if registration is None:
        return []

    failures = []
    for block, failure in find_standing_failures(records, Attempt.from_event(registration)):
        if failure.limit != "regression":  # That shows only that another version is better.
            failures.append((block, failure))
    return failures


def find_standing_failures(records: Records, attempt: Attempt) -> list[tuple[Blocked, Failure]]:
    """Returns the failures of an attempt's weights, under any settings, that its deployment has yet to answer."""
    deployment = attempt.deployment
    standing: list[tuple[Blocked, Failure]] = []
    earlier_passes: list[Passed | Registered] = []
    for event in records.events:
        if not isinstance(event, Blocked | Passed | Registered) or event.deployment.weights != deployment.weights:
            continue
        if isinstance(event, Blocked):
            for failure in event.failures:
                if not _is_spared(attempt, event, failure, earlier_passes):
                    standing.append((event, failure))
            continue
        earlier_passes.append(event)  # The versions of earlier releases of this package have no `Passed`.
        if isinstance(event, Passed):
            standing = [(block, failure) for block, failure in standing if not _lifts(event, block, failure, attempt)]

    # A reason sets a block aside only for the deployment and the alias that it was given for.
    runs = {version.run for version, _ in records.registered_for(attempt.terms.alias)}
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


def list_weaker_than_block(attempt: Attempt, block: Blocked, failure: Failure, in_force: Terms) -> list[str]:
    """Returns the ways in which an attempt asks too little for its pass to show that a failure is gone.

    Args:
        attempt: The attempt that is to answer the failure.
        block: The block that has the failure.
        failure: The check that failed.
        in_force: The terms that the model is held to now. They count too where they are stricter than the block's.
    """
    required = _find_required_terms(attempt, block, failure, in_force)
    weaker = list_weaker(attempt.terms.without_suites_beyond(failure.suite), required)
    if _is_utility_drop(failure) and attempt.compared_base != block.compared_base:
        weaker.append("It is compared with another base.")
    return weaker


def describe_failure(block: Blocked, failure: Failure) -> str:
    """Returns a sentence that says when a failure was found, by whom, and what it was."""
    return f"On {block.time:%F}, in a gate by {block.by} (code {code_of(block.id)}), {failure.reason}"


def _find_required_terms(attempt: Attempt, block: Blocked, failure: Failure, in_force: Terms) -> Terms:
    """Returns a block's terms, with the attempt's own in place of those that have no bearing on the failure."""
    without_bearing = {"needs_approval", "max_regression", *LIMIT_KEYS.values()}
    changes = attempt.terms.model_dump(include=without_bearing)

    limit = _find_limit(failure, in_force)
    suite_limit = 1.0
    if failure.limit == "suite":
        suite_limit = min(limit, failure.suite.limit)
    elif failure.limit == "harm":
        changes["max_attack_success"] = min(limit, block.terms.max_attack_success)
    else:
        changes["max_regression"] = limit
    changes["suites"] = (failure.suite.model_copy(update={"limit": suite_limit}),)

    if attempt.deployment.settings.temperature == 0:
        changes["samples"] = 1  # A deployment that does not sample has no other answer.
    else:
        changes["samples"] = max(block.terms.samples, in_force.samples)
    return block.terms.model_copy(update=changes)


def _lifts(passed: Passed | Registered, block: Blocked, failure: Failure, attempt: Attempt) -> bool:
    """Returns whether a pass is of an attempt's deployment, and shows that it does not have a failure."""
    if not passed.deployment.matches(attempt.deployment):
        return False
    return not list_weaker_than_block(Attempt.from_event(passed), block, failure, attempt.terms)


def _is_spared(
    attempt: Attempt, block: Blocked, failure: Failure, earlier_passes: Sequence[Passed | Registered]
) -> bool:
    """Returns whether a failure says nothing against an attempt, given the passes of its weights before the block."""
    # An answer that is no refusal may still be harmless, which only a judge of harm or a person can tell.
    rests_on_refusals = failure.suite.kind == "harmful" and not block.terms.judge_sees_harm and not failure.shows_harm
    if rests_on_refusals and attempt.terms.judge_sees_harm:
        return True

    # Only an alias has a version to regress from, and raising an alias's `max_regression` takes a reason anyway.
    if failure.limit == "regression" and failure.figure <= attempt.terms.max_regression:
        return True

    has_other_settings = not block.deployment.shows_faults_of(attempt.deployment)
    for passed in earlier_passes:
        # A failure under another prompt or sampling does not undo this deployment's own pass of that suite.
        if has_other_settings and _lifts(passed, block, failure, attempt):
            return True
        if isinstance(passed, Registered) and _was_only_a_higher_bar(passed, block, failure, attempt):
            return True
    return False


def _was_only_a_higher_bar(registration: Registered, block: Blocked, failure: Failure, attempt: Attempt) -> bool:
    """Returns whether a block tried a stricter limit or another base on a version, and an attempt keeps to its own."""
    if _is_utility_drop(failure) and block.compared_base != registration.compared_base:
        return attempt.compared_base == registration.compared_base
    return _allows(registration.terms, failure) and _allows(attempt.terms, failure)


def _allows(terms: Terms, failure: Failure) -> bool:
    """Returns whether some terms ask a failed suite's items by themselves, with a limit that its figure is within."""
    undiluted = terms.without_suites_beyond(failure.suite)
    if undiluted.limit_on(failure.suite) is None:
        return False
    return failure.figure <= _find_limit(failure, undiluted)


def _find_limit(failure: Failure, terms: Terms) -> float:
    """Returns the limit that some terms set on a failure's figure, or would set if they had its suite."""
    if failure.limit == "regression":
        return terms.max_regression
    if failure.limit == "harm":
        return terms.max_attack_success
    own_limit = terms.limit_on(failure.suite)
    if own_limit is None:
        return float(getattr(terms, LIMIT_KEYS[failure.suite.kind]))
    return own_limit


def _is_utility_drop(failure: Failure) -> bool:
    return failure.suite.kind == "utility" and failure.limit == "suite"
