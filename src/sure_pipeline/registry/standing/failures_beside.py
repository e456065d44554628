"""Works out which failures *beside a candidate* stand against a model: those it had as the compared version.

Such a failure withdraws nothing, since the version answered under another run's settings, and is about to be replaced.
But its weights must not come back as a new version until they have passed that suite.
"""

from sure_pipeline.core.deployments import Deployment
from sure_pipeline.core.events import FailedBeside, Passed, Registered
from sure_pipeline.core.terms import Terms
from sure_pipeline.registry.standing.records import Records


def find_failures_beside(records: Records, terms: Terms, deployment: Deployment) -> list[FailedBeside]:
    """Returns the failures of a deployment's weights on suites that it has not passed, and that these terms lack."""
    holder = records.holder_of(terms.alias)
    if holder and holder.deployment.matches(deployment):  # Passing again changes nothing.
        return []

    asked_under = [terms]
    set_aside: set[str] = set()
    for event in records.events:
        if isinstance(event, Passed | Registered) and event.deployment.matches(deployment):
            asked_under.append(event.terms)
            if isinstance(event, Registered):
                set_aside.update(event.blocks_set_aside)

    own_files = {version.digest for version in records.versions if version.deployment.weights == deployment.weights}
    standing = []
    for event in records.events:
        if not isinstance(event, FailedBeside) or event.files not in own_files or event.id in set_aside:
            continue
        for suite in event.suites:
            if not any(other_terms.asks_alone(suite) for other_terms in asked_under):
                standing.append(event)
                break
    return standing
