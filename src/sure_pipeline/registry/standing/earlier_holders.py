"""Chooses the earlier versions that a candidate is compared with."""

from sure_pipeline.core.deployments import Deployment
from sure_pipeline.core.events import Registered
from sure_pipeline.core.terms import Terms
from sure_pipeline.core.versions import Version
from sure_pipeline.registry.standing.records import Records
from sure_pipeline.registry.standing.withdrawals import find_withdrawals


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
