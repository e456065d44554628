"""A lock on a registered model, shared by every client of one MLflow server. `Registry.locked` takes it.

An alias, such as `champion`, names one version of the model. MLflow has no compare-and-swap for aliases, so without a
lock two clients that both move one could overwrite each other.

The server refuses a second registered model of one name, so creating `NAME.lock.0` takes the lock, and deleting it
releases the lock. If its holder dies, a waiting client tags it as abandoned, and all clients move on to `NAME.lock.1`.
The number at the end is the lock's *generation*.

An embedded registry needs none of this. Its clients are on one machine, and a file lock keeps them apart.
"""

import contextlib
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sure_pipeline.core.errors import SureError
from sure_pipeline.core.progress import say

SECONDS_TO_WRITE = 30.0
"""How long a holder may write. It is far below `SECONDS_UNTIL_ABANDONED`, so a slow holder stops in good time."""
SECONDS_UNTIL_ABANDONED = 90.0
"""How long a waiting client watches one holder before it takes that holder for dead."""
_SECONDS_BETWEEN_TRIES = 0.2
_ABANDONED_TAG_PREFIX = "sure.abandoned."


class Lease:
    """The right to change the registry. This kind rests on a file lock, and so never expires."""

    def require_held(self) -> None:
        """Raises unless the lock is still held. Call it before each write."""


@dataclass(frozen=True)
class _ServerLease(Lease):
    """A lock that this client has taken on a server."""

    client: Any
    name: str
    """The name of the registered model that serves as the lock, such as `NAME.lock.0`."""
    token: str
    """A random text in the lock's description, which tells this holder from the others."""
    taken_at: float
    """By the monotonic clock."""

    def is_held(self) -> bool:
        """Returns False once another client might have tagged this lock as abandoned, and taken the next one."""
        # The time limit below is not enough, because the monotonic clock stands still while a machine is suspended.
        if _is_abandoned(self.client.get_registered_model(self.name), self.token):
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
        else:
            _tag_as_abandoned(client, lease.name, lease.token)  # So that nobody waits for it.


@contextlib.contextmanager
def ignore_mlflow_error(code: str) -> Iterator[None]:
    """Leaves the block quietly if MLflow raises an error with this code."""
    try:
        yield
    except Exception as error:  # Naming MLflow's own type would import it.
        if getattr(error, "error_code", None) != code:
            raise


def _acquire(client: Any, model_name: str) -> _ServerLease:
    """Waits for the first generation of the lock that is not abandoned, and takes it.

    A dead holder's lock is skipped rather than deleted. If two waiters both decided to delete it, the slower one could
    delete the new lock that the faster one had just taken under the same name.
    """
    generation = 0
    # Each holder puts a random token in its lock's description, so a waiter can tell when the lock changes hands.
    watched_token = None
    watched_since = 0.0
    has_announced_wait = False
    token = uuid.uuid4().hex
    while True:
        name = f"{model_name}.lock.{generation}"
        now = time.monotonic()
        # When the name is taken, MLflow looks up the model that has it, to word its error. If the lock is released just
        # then, the error says that it does not exist.
        with ignore_mlflow_error("RESOURCE_ALREADY_EXISTS"), ignore_mlflow_error("RESOURCE_DOES_NOT_EXIST"):
            client.create_registered_model(name, description=token)
            return _ServerLease(client, name, token, taken_at=now)

        # Another client has the lock. If it has released it since the attempt above, the loop just tries again.
        with ignore_mlflow_error("RESOURCE_DOES_NOT_EXIST"):
            lock = client.get_registered_model(name)
            if _is_abandoned(lock, lock.description):
                generation += 1
                continue
            if not has_announced_wait:
                has_announced_wait = True
                say(
                    "  Another command holds the registry's lock. Waiting for it. If that command was killed, this "
                    f"takes {SECONDS_UNTIL_ABANDONED:.0f} seconds."
                )
            # The wait is timed by this machine's clock alone, which need not agree with the server's.
            if lock.description != watched_token:
                watched_token = lock.description
                watched_since = time.monotonic()
            elif now - watched_since > SECONDS_UNTIL_ABANDONED:
                _tag_as_abandoned(client, name, lock.description)  # The next try sees the tag.
        time.sleep(_SECONDS_BETWEEN_TRIES)


def _tag_as_abandoned(client: Any, name: str, token: str) -> None:
    """Records that the holder with this token has lost a lock.

    The tag may land late, when the lock has a new holder. It names the token, so it then counts for nothing. Its key is
    the token's own too, so it cannot overwrite a tag that is meant for the new holder.
    """
    client.set_registered_model_tag(name, f"{_ABANDONED_TAG_PREFIX}{token}", token)


def _is_abandoned(lock: Any, token: str) -> bool:
    return token in lock.tags.values()
