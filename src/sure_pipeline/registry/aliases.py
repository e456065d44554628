"""Gives a version an alias, which is the step that registering and approving share.

An *alias* (`champion` or `trial`) is a movable name for a version, which is then called the *current version*. A
version is *withdrawn*, and may take no alias, if it has been blocked, overturned or rolled back since it passed.
"""

from sure_pipeline.core.events import Repromoted
from sure_pipeline.core.versions import Version
from sure_pipeline.registry import release
from sure_pipeline.registry.standing.records import Records
from sure_pipeline.registry.standing.rollbacks import can_lift_rollback, list_rollbacks_against, may_repromote
from sure_pipeline.registry.standing.withdrawals import Obstacle, find_withdrawals
from sure_pipeline.registry.store import Registry


def require_not_withdrawn(registry: Registry, records: Records, version: Version, alias: str) -> None:
    """Raises if a version has been blocked or overturned, or was rolled back and may not take this alias again."""
    rolled_back = list_rollbacks_against(version.deployment, version, records)
    waive = []
    if all(may_repromote(records, other, alias, registry.config) for other in rolled_back):
        waive.append(Obstacle.ROLLED_BACK)
    release.require_no_obstacles(find_withdrawals(version.deployment, version, records), waive)


def give_alias(registry: Registry, alias: str, version: Version) -> Version:
    """Moves the alias to a version, lifts any rollback of it, and returns the updated version.

    Callers have checked for rollbacks, so there is one to lift only if `registry.repromote` is on.
    """
    registry.move_alias(alias, version)
    current_version = registry.require(alias)
    rolled_back = list_rollbacks_against(current_version.deployment, current_version, registry.records())
    runs = {other.run for other in rolled_back if can_lift_rollback(other, alias)}
    if not runs:
        return current_version
    registry.record(Repromoted(runs=tuple(sorted(runs)), reason=registry.config.accept_weaker_terms or ""))
    return registry.require(alias)
