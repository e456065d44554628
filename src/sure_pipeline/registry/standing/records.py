"""A registry's versions and events, as the rules on them read them."""

from collections.abc import Sequence
from typing import NamedTuple

from sure_pipeline.core.events import Event, FailedBeside, Passed, Registered
from sure_pipeline.core.versions import Version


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

    def passes(self) -> list[Passed]:
        """Returns every pass at a gate, whether or not it was then registered."""
        return [event for event in self.events if isinstance(event, Passed)]

    def faults_beside(self, version: Version) -> list[str]:
        """Describes each limit that a version exceeded as it answered beside a candidate."""
        faults: list[str] = []
        for event in self.events:
            if isinstance(event, FailedBeside) and event.files == version.digest:
                faults += event.faults
        return list(dict.fromkeys(faults))

    def events_after(self, event: Event) -> Sequence[Event]:
        """Returns the events that are newer than this one."""
        return self.events[self.events.index(event) + 1 :]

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
