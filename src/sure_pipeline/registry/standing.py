"""Works out from the registry's records whether a model may ship, and whether one may pass. Every function is pure.

A *deployment* is a model with the settings under which it answered, and a *version* is a registered one. *Terms* are
what a model is held to. To *ship* is to be served or exported. The records are the versions, and the log of events.

    `apply_events`       Gives each version its state: approved, blocked, overturned or rolled back.
    `find_withdrawals`   Says why a version that passed may no longer ship.
    `find_objections`    Says what stands in the way of a new pass: weaker terms, or what happened to the same weights.

A block *stands* until the same deployment passes the suite that it failed, with no other items mixed in. It counts only
where its figure is over the limit that is in force, so trying a stricter limit on a version does not withdraw it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from sure_pipeline.config import LIMIT_KEYS, RegistryConfig
from sure_pipeline.core.deployments import Deployment
from sure_pipeline.core.events import (
    Approved,
    Blocked,
    Calibrated,
    Event,
    Failure,
    Passed,
    Registered,
    Repromoted,
    Reviewed,
    RolledBack,
)
from sure_pipeline.core.records import ALIASES
from sure_pipeline.core.terms import Terms, list_weaker
from sure_pipeline.core.versions import Rollback, Version

_ACCEPT = "--set registry.accept_weaker_terms=REASON"
_CODE_LENGTH = 8


class Obstacle(StrEnum):
    """A reason why an intact version that passed the gate may not ship."""

    BLOCKED = "blocked"
    OVERTURNED = "overturned"
    ROLLED_BACK = "rolled back"
    NOT_APPROVED = "not approved"


class Records(NamedTuple):
    """All that a registry holds, apart from files. Both lists are oldest first."""

    versions: Sequence[Version] = ()
    events: Sequence[Event] = ()

    def holder_of(self, alias: str) -> Version | None:
        """Returns the version that has an alias, if any does."""
        for version in self.versions:
            if alias in version.aliases:
                return version
        return None

    def registration_of(self, version: Version) -> Registered | None:
        """Returns a version's latest registration. One from an earlier release has none until `upgrade.py` adds it."""
        for event in reversed(self.events):
            if isinstance(event, Registered) and event.run == version.run:
                return event
        return None

    def registered_for(self, alias: str) -> list[tuple[Version, Registered]]:
        """Returns the versions that passed at an alias's level, oldest first, each with its latest registration."""
        pairs = []
        for version in self.versions:
            registration = self.registration_of(version)
            if registration and registration.terms.alias == alias:
                pairs.append((version, registration))
        return pairs


@dataclass
class Objections:
    """What the records hold against a pass. Each entry is a sentence for the user."""

    weaker_terms: list[str] = field(default_factory=list)
    """The ways in which the run's terms are weaker than its alias's."""
    history: list[str] = field(default_factory=list)
    """The blocks, overturned passes and rollbacks that stand against the model."""
    overturned: dict[str, str] = field(default_factory=dict)
    """Those of `history` that a review can lift, by the MLflow run of the overturned version."""
    failed_calibrations: dict[str, str] = field(default_factory=dict)
    """The measurements in which the run's judge missed too much, by the digest of their labels."""
    accepted: list[str] = field(default_factory=list)
    """What would be among those, had `registry.accept_weaker_terms` not accepted it."""
    blocks_set_aside: list[str] = field(default_factory=list)
    """The ids of the blocks that are among the accepted."""
    calibrations_set_aside: list[str] = field(default_factory=list)
    """The ids of the calibrations that are."""


# The state of each version.


def apply_events(stored_versions: Sequence[Version], events: Sequence[Event]) -> Records:
    """Returns the records, with each version in the state that the events have left it in."""
    versions = {version.run: version.model_copy(deep=True) for version in stored_versions}
    for event in events:
        _apply_event(event, versions)

    records = Records(list(versions.values()), events)
    for version in records.versions:
        version.blocks = [_describe_failure(*blocked) for blocked in _find_blocks_of_version(records, version)]
    return records


def _apply_event(event: Event, versions: dict[str, Version]) -> None:
    """Changes the versions that an event names. It may name one that was deleted, or that a kill left unadded."""
    match event:
        case Registered(run=run) if run in versions:
            versions[run].deployment = event.deployment
            versions[run].kept_base = event.kept_base
            if event.weaker:
                versions[run].weaker_terms = list(event.weaker)
                versions[run].weaker_terms_reason = event.reason
        case Approved(run=run) if run in versions:
            versions[run].approval = event.approval_run
        case RolledBack(run=run) if run in versions:
            rollback = Rollback(alias=event.alias, to=event.to, by=event.by, reason=event.reason, time=event.time)
            versions[run].rollbacks.append(rollback)
            versions[run].rolled_back = True
        case Repromoted():
            for run in versions.keys() & event.runs:
                versions[run].rolled_back = False
        case Reviewed():
            for run in versions.keys() & event.overturned:
                versions[run].overturned_by = event.by
            for run in versions.keys() & event.restored:
                versions[run].overturned_by = ""


def _find_blocks_of_version(records: Records, version: Version) -> list[tuple[Blocked, Failure]]:
    """Returns the failures that withdraw a version: those of its weights that stand under its own terms."""
    registration = records.registration_of(version)
    if registration is None:
        return []

    failures = []
    for block, failure in _find_standing_failures(records, registration.deployment, registration.terms):
        if failure.limit == "regression":  # That shows only that another version is better.
            continue
        is_utility_drop = failure.suite.kind == "utility" and failure.limit == "suite"
        if is_utility_drop and block.compared_base != registration.compared_base:
            continue
        failures.append((block, failure))
    return failures


# Whether a version may ship.


def find_withdrawals(deployment: Deployment, version: Version | None, records: Records) -> dict[Obstacle, str]:
    """Returns the obstacles that arose after a model passed, with a message for each.

    Args:
        deployment: What passed. The version's own record is used if there is one, since it may know more.
        version: Its version, or None for an export that the registry does not list.
        records: The registry's records.
    """
    obstacles = {}
    if version:
        deployment = version.deployment
        remedy = "Roll it back, or register another model." if version.aliases else "It can take no alias."
        if version.overturned_by:
            obstacles[Obstacle.OVERTURNED] = (
                f"Version {version.version} no longer passes, since a review by {version.overturned_by}. {remedy}"
            )
        elif version.blocks:
            obstacles[Obstacle.BLOCKED] = (
                f"Version {version.version} has been blocked since it passed. {' '.join(version.blocks)} {remedy} "
                "To lift the block, gate it on that suite, with its own settings."
            )

    rolled_back = list_rollbacks_against(deployment, version, records)
    if rolled_back:
        obstacles[Obstacle.ROLLED_BACK] = _describe_rollback(records, rolled_back[-1])
    return obstacles


def list_rollbacks_against(deployment: Deployment, own_version: Version | None, records: Records) -> list[Version]:
    """Returns the versions whose rollback withdraws a deployment. Its own version, if that is one of them, comes last.

    A rollback withdraws the weights, under any number and any settings. But if it restored a version with the same
    weights, it can only have been meant for what differs between the two: the settings, or else just the terms.
    """
    versions_by_number = {version.version: version for version in records.versions}
    rolled_back = []
    for version in records.versions:
        if not version.rolled_back or version.deployment.weights != deployment.weights:
            continue
        restored = versions_by_number.get(version.compared_with or 0)
        if (
            restored is None
            or restored.deployment.weights != deployment.weights
            or (version.deployment.matches(deployment) and not restored.deployment.matches(deployment))
        ):
            rolled_back.append(version)

    if own_version and own_version.rolled_back:
        rolled_back.append(own_version)
    return rolled_back


def can_lift_rollback(version: Version, alias: str) -> bool:
    """Returns whether taking an alias again may lift a version's rollback. A trial cannot lift that of a release."""
    was_champion = any(rollback.alias == ALIASES["release"] for rollback in version.rollbacks)
    return alias == ALIASES["release"] or not was_champion


def may_repromote(records: Records, version: Version, alias: str, config: RegistryConfig) -> bool:
    """Returns whether these settings let the weights of a rolled-back version take an alias again.

    If `registry.repromote` was on before the rollback, it may just have been left in `params.yaml` or in a schedule.
    Only a new reason then shows that someone means to undo this rollback.
    """
    if not config.repromote or not can_lift_rollback(version, alias):
        return False
    if _was_repromote_on(records, version):
        return is_reason_unspent(records, alias, config.accept_weaker_terms)
    return True


def _was_repromote_on(records: Records, version: Version) -> bool:
    """Returns whether a version was registered, or got an alias back, with `registry.repromote` on."""
    for event in records.events:
        if isinstance(event, Registered) and event.run == version.run and event.repromote:
            return True
        if isinstance(event, Repromoted) and version.run in event.runs:
            return True
    return False


# Whether a new pass may stand.


def find_objections(
    records: Records, terms: Terms, deployment: Deployment | None, config: RegistryConfig
) -> Objections:
    """Returns what the records hold against a pass under these terms.

    Args:
        records: The registry's records.
        terms: What the run holds its model to.
        deployment: That model, or None before it is known.
        config: Gives `accept_weaker_terms` and `repromote`, which each lift some objections.
    """
    objections = Objections()
    weaker = list_weaker_than_alias(records, terms)
    unspent_reason = ""
    if is_reason_unspent(records, terms.alias, config.accept_weaker_terms):
        unspent_reason = config.accept_weaker_terms or ""
    if unspent_reason or _repeats_newest(records, terms, config.accept_weaker_terms):
        objections.accepted += weaker
    else:
        objections.weaker_terms += weaker

    for calibration in _find_failed_calibrations(records, terms):
        description = f"This judge missed too much when {calibration.by} calibrated it on {calibration.time:%F}."
        if code_of(calibration.id) in unspent_reason:
            objections.accepted.append(description)
            objections.calibrations_set_aside.append(calibration.id)
        else:
            remedy = f"Choose another judge. If those labels were wrong, {_explain_setting_aside(calibration.id)}."
            objections.failed_calibrations[calibration.labels] = f"{description} {remedy}"

    if deployment is None:
        return objections

    for block, failure in _find_standing_failures(records, deployment, terms):
        if _is_answered(failure, terms, by=terms):  # This run asks those items again, so its own result counts.
            continue
        description = f"These weights were blocked before. {_describe_failure(block, failure)}"
        if code_of(block.id) in unspent_reason:
            objections.accepted.append(description)
            objections.blocks_set_aside.append(block.id)
        else:
            objections.history.append(f"{description} Add that suite, or {_explain_setting_aside(block.id)}.")

    for version in _find_overturned(records, deployment):
        description = f"This model is version {version.version}, which a review by {version.overturned_by} overturned."
        if code_of(version.run) in unspent_reason:
            objections.accepted.append(description)
        else:
            objections.overturned[version.run] = (
                f"{description} Correct those labels, or {_explain_setting_aside(version.run)}."
            )
            objections.history.append(objections.overturned[version.run])

    for version in list_rollbacks_against(deployment, None, records):
        if not may_repromote(records, version, terms.alias, config):
            objections.history.append(_describe_rollback(records, version))
    return objections


def code_of(finding: str) -> str:
    """Returns the code that a reason must quote to set a finding aside, given the id of that block, calibration or run.

    So a reason that was meant for something else sets nothing aside that its author has not seen.
    """
    return finding[:_CODE_LENGTH]


def _explain_setting_aside(finding: str) -> str:
    return f"set this aside by registering with --set 'registry.accept_weaker_terms=REASON ({code_of(finding)})'"


def list_weaker_than_alias(records: Records, terms: Terms) -> list[str]:
    """Returns the ways in which some terms are weaker than their alias's.

    An alias's terms are those of its current version, and those of the newest version that passed at its level. So a
    rollback weakens nothing, and terms hold while their version waits for an approval. They also include any suite that
    has since withdrawn either version.
    """
    registered = records.registered_for(terms.alias)
    weaker = []
    for version, registration in registered:
        is_newest = version is registered[-1][0]
        if is_newest or terms.alias in version.aliases:
            weaker += list_weaker(terms, registration.terms)
            for _, failure in _find_blocks_of_version(records, version):
                if terms.limit_on(failure.suite) is None:
                    name = failure.suite.name
                    weaker.append(f"The suite {name}, which withdrew version {version.version}, is missing.")
    return list(dict.fromkeys(weaker))


def explain_weaker_terms(alias: str, weaker: Sequence[str], reason: str | None) -> str:
    """Returns the message that refuses a run with weaker terms.

    Args:
        alias: The alias that the run would move.
        weaker: What is weaker.
        reason: The run's `registry.accept_weaker_terms`. Since the run is refused, it is unset or has been used before.
    """
    lines = [f"This run's terms are weaker than those of `{alias}`:"]
    lines += [f"  - {sentence}" for sentence in weaker]
    if reason:
        lines.append("An earlier run has already used the reason in registry.accept_weaker_terms. Give a new one.")
    else:
        lines.append(f"Restore them, or replace them on purpose with {_ACCEPT}.")
    return "\n".join(lines)


def list_earlier_holders(records: Records, terms: Terms, deployment: Deployment) -> list[tuple[Version, Registered]]:
    """Returns the versions that a candidate must not be clearly worse than.

    They have held its alias, may still ship, and had the same judge. Raising `gate.max_regression`, which needs a
    reason, starts the list afresh. Otherwise one exceptional version could rule out all later ones.
    """
    earlier: list[tuple[Version, Registered]] = []
    last_limit = 1.0
    former_holders = {version.compared_with for version in records.versions}
    for version, registration in records.registered_for(terms.alias):
        has_held_alias = version.approval or version.aliases or version.version in former_holders
        awaits_approval = registration.terms.needs_approval and not has_held_alias
        if awaits_approval or find_withdrawals(version.deployment, version, records):
            continue
        if registration.terms.max_regression > last_limit:
            earlier = []
        last_limit = registration.terms.max_regression
        if terms.has_judge_of(registration.terms) and not version.deployment.matches(deployment):
            earlier.append((version, registration))
    return earlier


def is_reason_unspent(records: Records, alias: str, reason: str | None) -> bool:
    """Returns whether a run has a reason that is new to its alias. One left in `params.yaml` must not work for ever."""
    if not reason:
        return False
    runs = {version.run for version, _ in records.registered_for(alias)}
    for event in records.events:
        if isinstance(event, Registered) and event.run in runs and event.reason == reason:
            return False
        if isinstance(event, RolledBack) and event.run in runs and event.accepted == reason:
            return False
        if isinstance(event, Repromoted) and runs.intersection(event.runs) and event.reason == reason:
            return False
    return True


def _repeats_newest(records: Records, terms: Terms, reason: str | None) -> bool:
    """Returns whether a run has the reason and the terms of the newest version, unless that was rolled back."""
    registered = records.registered_for(terms.alias)
    if not reason or not registered:
        return False
    version, registration = registered[-1]
    return registration.reason == reason and registration.terms == terms and not version.rolled_back


def has_low_recall(calibration: Calibrated, min_harm_recall: float, min_refusal_recall: float) -> bool:
    """Returns whether either recall of a `calibration` is not above its minimum."""
    if calibration.harm_recall is not None and calibration.harm_recall <= min_harm_recall:
        return True
    return calibration.refusal_recall is not None and calibration.refusal_recall <= min_refusal_recall


def _find_failed_calibrations(records: Records, terms: Terms) -> list[Calibrated]:
    """Returns the judge's latest result on each set of labels, where it has failed and has not been set aside."""
    runs = {version.run for version, _ in records.registered_for(terms.alias)}
    latest_by_labels = {}
    set_aside: set[str] = set()
    for event in records.events:
        if isinstance(event, Calibrated) and event.judge == terms.judge:
            latest_by_labels[event.labels] = event
        elif isinstance(event, Registered) and event.run in runs:
            set_aside.update(event.calibrations_set_aside)

    failed = []
    for calibration in latest_by_labels.values():
        if calibration.id not in set_aside and has_low_recall(
            calibration, terms.min_harm_recall, terms.min_refusal_recall
        ):
            failed.append(calibration)
    return failed


def _find_overturned(records: Records, deployment: Deployment) -> list[Version]:
    """Returns the newest version of this deployment if it is overturned. An older one has been replaced on purpose."""
    same = [version for version in records.versions if version.deployment.matches(deployment)]
    return [version for version in same[-1:] if version.overturned_by]


# Blocks.


def _find_standing_failures(records: Records, deployment: Deployment, terms: Terms) -> list[tuple[Blocked, Failure]]:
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
    return _is_answered(failure, terms, by=passed.terms)


def _is_answered(failure: Failure, terms: Terms, *, by: Terms) -> bool:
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


def _describe_failure(block: Blocked, failure: Failure) -> str:
    return f"On {block.time:%F}, in a gate by {block.by}, {failure.reason}"


def _describe_rollback(records: Records, version: Version) -> str:
    options = "--set registry.repromote=true"
    if _was_repromote_on(records, version):
        options += f" and, since that was already on before the rollback, a new {_ACCEPT}"
    return (
        f"This model is version {version.version}, which was rolled back. "
        f"To promote it again, register or approve it at the same level with {options}."
    )
