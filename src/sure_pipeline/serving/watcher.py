"""Keeps a running server up to date with its registry.

It follows an *alias* (a movable name for a version) to its new version. It also takes a model out of service for as
long as it is *withdrawn*: blocked by a later gate, overturned by a review, or rolled back. That holds for an *export*
(a version that was written to a folder) too.
"""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from sure_pipeline.config import RegistryConfig
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.progress import say
from sure_pipeline.core.versions import Version
from sure_pipeline.registry.standing.records import Records
from sure_pipeline.registry.standing.withdrawals import find_withdrawals
from sure_pipeline.registry.store import read_known_records
from sure_pipeline.serving.gated import ServableModel

if TYPE_CHECKING:
    from sure_pipeline.serving.service import Service

SECONDS_BETWEEN_CHECKS = 30.0


class RegistryWatcher:
    """Reads the registry at intervals, and changes a service to match."""

    def __init__(
        self,
        service: "Service",
        config: RegistryConfig,
        served: ServableModel,
        *,
        alias: str | None,
        find_model: Callable[[], ServableModel],
    ) -> None:
        """Remembers what to watch.

        Args:
            service: The service to change.
            config: Names the registry.
            served: The model that the service has loaded.
            alias: The alias to follow, or None to stay with that model.
            find_model: Checks and returns the model that has the alias now.
        """
        self._service = service
        self._config = config
        self._served = served
        self._alias = alias
        self._find_model = find_model
        self._was_listed = False  # An export's version need not be in this registry.
        self._stopped = threading.Event()

    def start(self) -> None:
        """Checks the registry now, and then at intervals on a thread of its own. Says so if there is none to follow."""
        if self._config.uri is None and not read_known_records(self._config).versions:
            say(
                "Warning: there is no registry to follow, so a rollback or a block will not stop this server. "
                "Start it in the workspace that has the registry, or set registry.uri."
            )
            return
        self.check()  # Loading the model may have taken minutes.
        if self._service.registry_is_up and not self._was_listed:
            say(
                "Warning: the registry does not list this export's version, so a block or a review will not stop this "
                "server. Check registry.uri and registry.name."
            )
        threading.Thread(target=self._check_until_stopped, daemon=True).start()

    def stop(self) -> None:
        """Prevents further checks. It neither interrupts nor waits for a check that is under way."""
        self._stopped.set()

    def check(self) -> None:
        """Brings the service up to date with the registry.

        If the registry is unreachable, this warns and the service stays as it is. A registry that no longer lists the
        served version counts as unreachable.
        """
        try:
            records = self._read_records()
        except Exception as error:  # A database or a connection may fail in any way, and the server must go on.
            self._service.registry_is_up = False
            say(f"Warning: the registry cannot be reached. Still serving {self._served.name}. {_describe_error(error)}")
            return
        self._service.registry_is_up = True
        # The switch comes first, so that a rollback of an alias fails no request.
        self._follow_alias(records)
        self._update_withdrawal(records)

    def _check_until_stopped(self) -> None:
        while not self._stopped.wait(SECONDS_BETWEEN_CHECKS):
            self.check()

    def _read_records(self) -> Records:
        records = read_known_records(self._config)
        if self._find_served_version(records):
            self._was_listed = True
        elif self._was_listed or (self._config.uri is None and not records.versions):
            raise SureError("It does not list this version.")
        return records

    def _find_served_version(self, records: Records) -> Version | None:
        for version in records.versions:
            if version.contents == self._served.contents:
                return version
        return None

    def _follow_alias(self, records: Records) -> None:
        """Switches to the version that has the alias now. If that fails, it warns, and the old version stays."""
        if self._alias is None:
            return
        holder = records.holder_of(self._alias)
        if holder is None or holder.contents == self._served.contents:
            return
        try:
            model = self._find_model()
            self._service.replace(model)
        except Exception as error:
            reason = _describe_error(error)
            say(f"Warning: `{self._alias}` has moved to version {holder.version}, which cannot be served. {reason}")
            return
        self._served = model
        say(f"`{self._alias}` has moved. Now serving {model.name}.")

    def _update_withdrawal(self, records: Records) -> None:
        """Makes the service refuse all requests for as long as the served model is withdrawn."""
        withdrawals = find_withdrawals(self._served.deployment, self._find_served_version(records), records)
        self._service.withdrawn = bool(withdrawals)
        if withdrawals:
            say(f"Refusing all requests. {' '.join(withdrawals.values())}")


def _describe_error(error: Exception) -> str:
    """Returns the message of one of this package's errors, and only the type of any other."""
    if isinstance(error, SureError):
        return str(error)
    return f"({type(error).__name__})"
