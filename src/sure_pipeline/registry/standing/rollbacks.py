"""Works out which rollbacks stand against a model, and what lifts them."""

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core.deployments import Deployment
from sure_pipeline.core.events import Registered, Repromoted, RolledBack
from sure_pipeline.core.records import ALIASES
from sure_pipeline.core.versions import Version
from sure_pipeline.registry.standing.reasons import ACCEPT_OPTION, is_reason_unspent
from sure_pipeline.registry.standing.records import Records


def list_rollbacks_against(deployment: Deployment, own_version: Version | None, records: Records) -> list[Version]:
    """Returns the versions whose rollback withdraws a deployment. Its own version, if that is one of them, comes last.

    A rollback withdraws the weights, under any number and any settings. But if it restored a version with the same
    weights, it can only have been meant for what differs between the two: each changed setting, or else the terms.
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
            or deployment.shares_a_change(before=restored.deployment, after=version.deployment)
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

    If `registry.repromote` was on before the rollback, it may just have been left in a CI job or a schedule.
    Only a new reason then shows that someone means to undo this rollback.
    """
    if not config.repromote or not can_lift_rollback(version, alias):
        return False
    if _was_repromote_on(records, version):
        own_passes = [passed for passed in records.passes() if passed.deployment.weights == version.deployment.weights]
        return is_reason_unspent(records, alias, config.accept_weaker_terms, own_passes)
    return True


def _was_repromote_on(records: Records, version: Version) -> bool:
    """Returns whether any run before a version's latest rollback used `registry.repromote`, even for another model."""
    was_on_so_far = False
    was_on_at_rollback = False
    for event in records.events:
        if isinstance(event, Repromoted) or (isinstance(event, Registered) and event.repromote):
            was_on_so_far = True
        if isinstance(event, RolledBack) and event.run == version.run:
            was_on_at_rollback = was_on_so_far
    return was_on_at_rollback


def describe_rollback(records: Records, version: Version) -> str:
    """Returns the message that a model was rolled back, with the options that promote it again."""
    options = "--set registry.repromote=true"
    if _was_repromote_on(records, version):
        options += f" and, since a run had that on before the rollback, a new {ACCEPT_OPTION}"
    return (
        f"This model is version {version.version}, which was rolled back. "
        f"To promote it again, register or approve it at the level that it had, with {options}."
    )
