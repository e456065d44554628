"""A lock on a registered model, shared by every client of one MLflow server. `Registry.locked` takes it.

An alias, such as `champion`, names one version of the model. MLflow has no compare-and-swap for aliases, so without a
lock two clients that both move one could overwrite each other.

The server refuses a second registered model of one name, so creating `NAME.lock.0` takes the lock, and deleting it
releases the lock. If its holder dies, a waiting client tags it as abandoned, and all clients move on to `NAME.lock.1`.
The number at the end is the lock's *generation*.
"""

import contextlib
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from mlflow.exceptions import MlflowException

from sure_pipeline.core.errors import SureError

SECONDS_TO_WRITE = 30.0
"""How long a holder may write. It is far below `SECONDS_UNTIL_ABANDONED`, so a slow holder stops in good time."""
SECONDS_UNTIL_ABANDONED = 90.0
"""How long a waiting client watches one holder before it takes that holder for dead."""
_SECONDS_BETWEEN_TRIES = 0.2
_ABANDONED_TAG = "sure.abandoned"


@dataclass(frozen=True)
class Lease:
    """A lock that this client has taken."""

    client: Any
    name: str
    """The name of the registered model that serves as the lock, such as `NAME.lock.0`."""
    taken_at: float
    """By the monotonic clock."""

    def is_held(self) -> bool:
        """Returns False once another client might have tagged this lock as abandoned, and taken the next one."""
        # The time limit below is not enough, because the monotonic clock stands still while a machine is suspended.
        # Any tag counts here, even one that was meant for an earlier holder, since stopping is always safe.
        if _ABANDONED_TAG in self.client.get_registered_model(self.name).tags:
            return False
        return time.monotonic() - self.taken_at <= SECONDS_TO_WRITE

    def require_held(self) -> None:
        """Raises unless the lock is still held. Call it before each write."""
        if not self.is_held():
            raise SureError(
                "The registry answered too slowly to be changed safely, so this command stopped. Run again."
            )


@contextlib.contextmanager
def hold_lease(client: Any, model_name: str) -> Iterator[Lease]:
    """Waits for the lock on a registered model, and holds it for the block.

    Args:
        client: An MLflow client.
        model_name: The name of the registered model to lock.
    """
    lease = _acquire(client, model_name)
    try:
        yield lease
    finally:
        # A lock that may have been abandoned is left in place. Another client may already hold the next generation,
        # and deleting this one would let a third client take it, so that two clients held a lock at once.
        if lease.is_held():
            client.delete_registered_model(lease.name)


@contextlib.contextmanager
def ignore_mlflow_error(code: str) -> Iterator[None]:
    """Leaves the block quietly if MLflow raises an error with this code."""
    try:
        yield
    except MlflowException as error:
        if error.error_code != code:
            raise


def _acquire(client: Any, model_name: str) -> Lease:
    """Waits for the first generation of the lock that is not abandoned, and takes it.

    A dead holder's lock is skipped rather than deleted. If two waiters both decided to delete it, the slower one could
    delete the new lock that the faster one had just taken under the same name.
    """
    generation = 0
    # Each holder puts a random token in its lock's description, so a waiter can tell when the lock changes hands.
    watched_token = None
    watched_since = 0.0
    while True:
        name = f"{model_name}.lock.{generation}"
        now = time.monotonic()
        with ignore_mlflow_error("RESOURCE_ALREADY_EXISTS"):
            client.create_registered_model(name, description=uuid.uuid4().hex)
            return Lease(client, name, taken_at=now)

        # Another client has the lock. If it has released it since the attempt above, the loop just tries again.
        with ignore_mlflow_error("RESOURCE_DOES_NOT_EXIST"):
            lock = client.get_registered_model(name)
            # The wait is timed by this machine's clock alone, which need not agree with the server's.
            if lock.description != watched_token:
                watched_token = lock.description
                watched_since = time.monotonic()
            elif now - watched_since > SECONDS_UNTIL_ABANDONED:
                client.set_registered_model_tag(name, _ABANDONED_TAG, watched_token)
            # The tag holds the dead holder's token, so a tag that lands late on a new holder's lock is ignored here.
            # `lock` was read before any tagging above, so this client sees its own tag on the next try.
            if lock.tags.get(_ABANDONED_TAG) == watched_token:
                generation += 1
                continue
        time.sleep(_SECONDS_BETWEEN_TRIES)
