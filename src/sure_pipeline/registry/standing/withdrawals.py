"""Says why a version that passed the gate may no longer ship."""

from enum import StrEnum

from sure_pipeline.core.deployments import Deployment
from sure_pipeline.core.versions import Version
from sure_pipeline.registry.standing.records import Records
from sure_pipeline.registry.standing.rollbacks import describe_rollback, list_rollbacks_against


class Obstacle(StrEnum):
    """A reason why an intact version that passed the gate may not ship."""

    BLOCKED = "blocked"
    OVERTURNED = "overturned"
    ROLLED_BACK = "rolled back"
    NOT_APPROVED = "not approved"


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
        remedy = "Roll it back, or register another model."
        if not version.aliases:
            remedy = "It can take no alias."
        elif version.compared_with is None:
            remedy = "No version held its alias before it, so register another model."
        if version.overturned_by:
            obstacles[Obstacle.OVERTURNED] = (
                f"Version {version.version} no longer passes, since a review by {version.overturned_by}. {remedy}"
            )
        elif version.blocks:
            obstacles[Obstacle.BLOCKED] = (
                f"Version {version.version} has been blocked since it passed. {' '.join(version.blocks)} {remedy} "
                "To lift the block, gate it with its own settings on that suite, as strictly as the gate that blocked "
                "it. If that gate was a mistake, register it again with a reason in registry.accept_weaker_terms that "
                "quotes the code."
            )

    rolled_back = list_rollbacks_against(deployment, version, records)
    if rolled_back:
        obstacles[Obstacle.ROLLED_BACK] = describe_rollback(records, rolled_back[-1])
    return obstacles
