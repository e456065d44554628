"""Gives each version the state that the events have left it in: approved, blocked, overturned or rolled back."""

from collections.abc import Sequence

from sure_pipeline.core.events import Approved, Event, Registered, Repromoted, Reviewed, RolledBack
from sure_pipeline.core.versions import Rollback, Version
from sure_pipeline.registry.standing.blocks import describe_failure, find_blocks_of_version
from sure_pipeline.registry.standing.records import Records
from sure_pipeline.registry.standing.rollbacks import list_rollbacks_against


def apply_events(stored_versions: Sequence[Version], events: Sequence[Event]) -> Records:
    """Returns the records, with each version in the state that the events have left it in."""
    versions = {version.run: version.model_copy(deep=True) for version in stored_versions}
    for event in events:
        _apply_event(event, versions)

    records = Records(list(versions.values()), events)
    for version in records.versions:
        version.blocks = [describe_failure(*blocked) for blocked in find_blocks_of_version(records, version)]
        for other in list_rollbacks_against(version.deployment, None, records):
            if other is not version:
                version.shares_rollback_of = other.version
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
