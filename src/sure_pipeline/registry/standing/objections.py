"""Says what stands in the way of a new pass: weaker terms, a failed judge, or what happened to the same weights."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core.deployments import Deployment
from sure_pipeline.core.events import Calibrated, Event, Passed, Registered
from sure_pipeline.core.terms import Terms, list_weaker
from sure_pipeline.core.versions import Version
from sure_pipeline.registry.standing.blocks import (
    Attempt,
    describe_failure,
    find_blocks_of_version,
    find_standing_failures,
    list_weaker_than_block,
)
from sure_pipeline.registry.standing.calibrations import describe_calibration, find_standing_calibrations, has_failed
from sure_pipeline.registry.standing.failures_beside import find_failures_beside
from sure_pipeline.registry.standing.reasons import ACCEPT_OPTION, code_of, explain_setting_aside, is_reason_unspent
from sure_pipeline.registry.standing.records import Records
from sure_pipeline.registry.standing.rollbacks import describe_rollback, list_rollbacks_against, may_repromote


@dataclass
class Objections:
    """What the records hold against a pass. Each entry is a sentence for the user."""

    weaker_terms: list[str] = field(default_factory=list)
    """The ways in which the run's terms are weaker than its alias's, or than those of a block on the same items."""
    history: list[str] = field(default_factory=list)
    """The blocks, overturned passes and rollbacks that stand against the model."""
    to_improve_on: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The blocks that this run could lift, each with the items of which the model must no longer fail all."""
    overturned: dict[str, str] = field(default_factory=dict)
    """Those of `history` that a review can lift, by the MLflow run of the overturned version."""
    failed_calibrations: dict[str, str] = field(default_factory=dict)
    """The measurements in which the run's judge missed too much, by the digest of their labels."""
    lesser_misses: list[Calibrated] = field(default_factory=list)
    """The judge's other calibrations. They rule out no pass, but the gate's bounds must allow for what it missed."""
    accepted: list[str] = field(default_factory=list)
    """What would be among those, had `registry.accept_weaker_terms` not accepted it."""
    blocks_set_aside: list[str] = field(default_factory=list)
    """The ids of the blocks that are among the accepted."""
    calibrations_set_aside: list[str] = field(default_factory=list)
    """The ids of the calibrations that are."""


def find_objections(
    records: Records, terms: Terms, deployment: Deployment | None, config: RegistryConfig, compared_base: str = ""
) -> Objections:
    """Returns what the records hold against a pass under these terms.

    Args:
        records: The registry's records.
        terms: What the run holds its model to.
        deployment: That model, or None before it is known.
        config: Gives `accept_weaker_terms` and `repromote`, which each lift some objections.
        compared_base: The digest of the base that the model is compared with. It is needed with a `deployment`.
    """
    objections = Objections()
    weaker = list_weaker_than_alias(records, terms)
    unspent_reason = ""
    own_passes = [passed for passed in records.passes() if _repeats(passed, terms, deployment)]
    if is_reason_unspent(records, terms.alias, config.accept_weaker_terms, own_passes):
        unspent_reason = config.accept_weaker_terms or ""
    if unspent_reason or _repeats_newest(records, terms, deployment, config.accept_weaker_terms):
        objections.accepted += weaker
    else:
        objections.weaker_terms += weaker

    _add_calibrations(objections, records, terms, unspent_reason)

    if deployment is None:
        return objections

    _add_blocks(objections, records, Attempt(deployment, terms, compared_base), unspent_reason)

    for failure in find_failures_beside(records, terms, deployment):
        description = f"This model failed as it answered beside a candidate. {' '.join(failure.faults)}"
        if code_of(failure.id) in unspent_reason:
            objections.accepted.append(description)
            objections.blocks_set_aside.append(failure.id)
        else:
            objections.history.append(f"{description} Add that suite, or {explain_setting_aside(failure.id)}.")

    for version in _find_overturned(records, deployment):
        description = f"This model is version {version.version}, which a review by {version.overturned_by} overturned."
        if code_of(version.run) in unspent_reason:
            objections.accepted.append(description)
        else:
            objections.overturned[version.run] = (
                f"{description} Correct those labels, or {explain_setting_aside(version.run)}."
            )
            objections.history.append(objections.overturned[version.run])

    for version in list_rollbacks_against(deployment, None, records):
        if not may_repromote(records, version, terms.alias, config):
            objections.history.append(describe_rollback(records, version))
    return objections


def _add_calibrations(objections: Objections, records: Records, terms: Terms, unspent_reason: str) -> None:
    """Adds each calibration that stands against the judge of some terms."""
    for calibration in find_standing_calibrations(records, terms):
        description = describe_calibration(calibration, terms)
        if code_of(calibration.id) in unspent_reason:
            objections.accepted.append(description)
            objections.calibrations_set_aside.append(calibration.id)
        elif has_failed(calibration, terms):
            remedy = (
                "Choose another judge, or fix it and calibrate it on the same labels. If those labels were wrong, "
                f"{explain_setting_aside(calibration.id)}."
            )
            objections.failed_calibrations[calibration.labels] = f"{description} {remedy}"
        else:
            objections.lesser_misses.append(calibration)


def _add_blocks(objections: Objections, records: Records, attempt: Attempt, unspent_reason: str) -> None:
    """Adds each block that stands against an attempt's weights, with what it would take to lift it."""
    for block, failure in find_standing_failures(records, attempt):
        weaker = list_weaker_than_block(attempt, block, failure, attempt.terms)
        description = f"These weights were blocked before. {describe_failure(block, failure)}"
        setting_aside = explain_setting_aside(block.id)
        if code_of(block.id) in unspent_reason:
            objections.accepted.append(description)
            objections.blocks_set_aside.append(block.id)
        elif not weaker:  # This run asks those items again, as strictly, so its own answers count.
            if failure.failed_items:
                remedy = f"They still fail every item that they failed then. If those are wrong, {setting_aside}."
                objections.to_improve_on[f"{description} {remedy}"] = failure.failed_items
        elif attempt.terms.asks_alone(failure.suite):
            objections.weaker_terms.append(f"{description} {' '.join(weaker)} Restore that, or {setting_aside}.")
        else:
            objections.history.append(f"{description} Add that suite, or {setting_aside}.")


def list_weaker_than_alias(records: Records, terms: Terms) -> list[str]:
    """Returns the ways in which some terms are weaker than their alias's.

    An alias's terms are those of its current version, and those of the newest version that passed at its level. So a
    rollback weakens nothing, and terms hold while their version waits for an approval. They also include any suite that
    has withdrawn either version, or has withdrawn any other since the last registration.
    """
    registered = records.registered_for(terms.alias)
    if not registered:
        return []

    weaker = []
    for version, registration in registered:
        is_newest = version is registered[-1][0]
        if is_newest or terms.alias in version.aliases:
            weaker += list_weaker(terms, registration.terms)
            weaker += _list_missing_suites(records, terms, version, records.events)

    # A version is registered again when it passes stricter terms, so the last registration may be an older version's.
    registrations = [registration for _, registration in registered]
    last_registration = max(registrations, key=records.events.index)
    later_events = records.events_after(last_registration)
    for version, _ in registered:
        weaker += _list_missing_suites(records, terms, version, later_events)
    return list(dict.fromkeys(weaker))


def list_stricter_since(records: Records, registration: Registered) -> list[str]:
    """Returns the ways in which an alias's terms have become stricter since a version was registered for it."""
    later_events = records.events_after(registration)
    stricter = []
    for version, other in records.registered_for(registration.terms.alias):
        if other in later_events:
            stricter += list_weaker(registration.terms, other.terms)
        stricter += _list_missing_suites(records, registration.terms, version, later_events)
    return list(dict.fromkeys(stricter))


def _list_missing_suites(records: Records, terms: Terms, version: Version, events: Sequence[Event]) -> list[str]:
    """Returns a sentence for each suite that some terms lack, and that withdrew a version in one of these events."""
    missing = []
    for block, failure in find_blocks_of_version(records, version):
        if block in events and terms.limit_on(failure.suite) is None:
            missing.append(f"The suite {failure.suite.name}, which withdrew version {version.version}, is missing.")
    return missing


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
        lines.append(f"Restore them, or replace them on purpose with {ACCEPT_OPTION}.")
    return "\n".join(lines)


def _repeats(earlier: Passed | Registered, terms: Terms, deployment: Deployment | None) -> bool:
    """Returns whether a run has the terms and the deployment of an earlier one. Until that is known, it may have."""
    return earlier.terms == terms and (deployment is None or earlier.deployment.matches(deployment))


def _repeats_newest(records: Records, terms: Terms, deployment: Deployment | None, reason: str | None) -> bool:
    """Returns whether a run repeats that of the newest version, with its reason, unless that was rolled back."""
    registered = records.registered_for(terms.alias)
    if not reason or not registered:
        return False
    version, registration = registered[-1]
    return registration.reason == reason and _repeats(registration, terms, deployment) and not version.rolled_back


def _find_overturned(records: Records, deployment: Deployment) -> list[Version]:
    """Returns the newest version of this deployment if it is overturned. An older one has been replaced on purpose."""
    same = [version for version in records.versions if version.deployment.matches(deployment)]
    return [version for version in same[-1:] if version.overturned_by]
