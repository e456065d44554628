"""Stores the registry's append-only log of events in MLflow. `core/events.py` defines the events.

Each event is a JSON file in an MLflow run of its own, in the experiment `NAME.events`. A tag on the registered model of
that same name lists it, with its position in the log and its hash. Setting that tag is what adds the event, so a kill
leaves no half of one. An event that is listed and cannot be read is an error, since it may have been a block.
"""

import hashlib
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import TypeAdapter, ValidationError

from sure_pipeline.core import artifacts, digests, workspace
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.events import Event
from sure_pipeline.registry.lease import ignore_mlflow_error

if TYPE_CHECKING:
    from sure_pipeline.registry.store import Registry

_TAG_PREFIX = "sure.event."
_FOLDER = "event"
_FILE = "event.json"
_EVENT_PARSER: TypeAdapter[Event] = TypeAdapter(Event)


class EventLog:
    """The events of one registered model. Get it as `Registry.events`."""

    def __init__(self, registry: "Registry") -> None:
        self._registry = registry
        self._name = f"{registry.config.name}.events"
        self._events_by_hash: dict[str, Event] = {}

    def read(self) -> list[Event]:
        """Returns all the events, oldest first."""
        events: list[Event] = []
        for tag, run in sorted(self._list_tags().items()):
            position, file_hash = tag.removeprefix(_TAG_PREFIX).split(".")
            self.require_length(len(events), at_least=int(position))  # That many were there when it was added.
            if file_hash not in self._events_by_hash:
                self._events_by_hash[file_hash] = self._load(run, file_hash)
            events.append(self._events_by_hash[file_hash])
        return events

    def append(self, event: Event) -> None:
        """Adds an event to the end of the log."""
        client = self._registry.client
        data = event.model_dump_json().encode()
        file_hash = hashlib.sha256(data).hexdigest()
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, _FILE).write_bytes(data)
            run = self._registry.upload({_FOLDER: Path(scratch)}, experiment=self._name)
        self._load(run, file_hash)  # A listed event that cannot be read back would stop every client.

        tags = self._list_tags()
        if not tags:
            with ignore_mlflow_error("RESOURCE_ALREADY_EXISTS"):
                client.create_registered_model(self._name)
        # Two clients may take the same position at once. The hash keeps their tags apart, so neither event is lost.
        client.set_registered_model_tag(self._name, f"{_TAG_PREFIX}{len(tags):08}.{file_hash}", run)

    def require_length(self, length: int, *, at_least: int) -> None:
        """Raises if the log has a `length` under the one that it is known to have reached, `at_least`."""
        if length < at_least:
            raise SureError(
                f"Events were deleted from MLflow's registered model {self._name}, so a block or a rollback may have "
                "been lost. Restore it from a backup."
            )

    def _list_tags(self) -> dict[str, str]:
        """Returns the id of each event's MLflow run, by the event's tag."""
        tags = self._registry.tables.find_model(self._name).tags
        return {tag: run for tag, run in tags.items() if tag.startswith(_TAG_PREFIX)}

    def _load(self, run: str, file_hash: str) -> Event:
        """Reads one event. An event never changes, so each workspace downloads it only once."""
        copy = workspace.EVENTS / f"{run}.json"
        if not copy.is_file() or digests.of_file(copy) != file_hash:
            with self._registry.downloaded(run, f"{_FOLDER}/{_FILE}") as file:
                if digests.of_file(file) != file_hash:
                    raise SureError(f"The event in MLflow's run {run} was changed. Restore it from a backup.")
                artifacts.write_atomically(copy, file.read_bytes())
        try:
            return _EVENT_PARSER.validate_json(copy.read_bytes())
        except ValidationError:
            raise InputError("The registry has an event from a later release of sure-pipeline. Upgrade.") from None
