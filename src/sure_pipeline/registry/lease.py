"""A lock that every client of one MLflow server respects, since MLflow moves an alias without comparing.

The server refuses a second registered model of one name, so creating one is taking the lock.
"""

import contextlib
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any

from mlflow.exceptions import MlflowException

from sure_pipeline.core.errors import SureError

SECONDS_TO_WRITE, SECONDS_UNTIL_ABANDONED = 30.0, 90.0
_SECONDS_BETWEEN_TRIES = 0.2


@contextlib.contextmanager
def lease(client: Any, model: str) -> Iterator[Callable[[], None]]:
    """Gives a check to call before each write. It fails once another client might have passed this lock over."""
    name, taken = _take(client, model)

    def is_held() -> bool:
        # The server is asked too, because the monotonic clock stands still while a machine is suspended.
        is_abandoned = "sure.abandoned" in client.get_registered_model(name).tags
        return not is_abandoned and time.monotonic() - taken <= SECONDS_TO_WRITE

    def require_held() -> None:
        if not is_held():
            raise SureError(
                "The registry answered too slowly to be changed safely, so this command stopped. Run again."
            )

    try:
        yield require_held
    finally:
        # Deleting a lock that was passed over would let a third client take it, beside the one that has the next.
        if is_held():
            client.delete_registered_model(name)


def _take(client: Any, model: str) -> tuple[str, float]:
    """Takes the next lock. A dead holder's lock is skipped, not deleted, or two waiters could delete each other's."""
    generation, watched, since = 0, None, 0.0
    while True:
        name, now = f"{model}.lock.{generation}", time.monotonic()
        with unless("RESOURCE_ALREADY_EXISTS"):
            client.create_registered_model(name, description=uuid.uuid4().hex)
            return name, now
        with unless("RESOURCE_DOES_NOT_EXIST"):
            held = client.get_registered_model(name)
            # By this machine's clock alone, which need not agree with the server's.
            if held.description != watched:
                watched, since = held.description, time.monotonic()
            elif now - since > SECONDS_UNTIL_ABANDONED:
                client.set_registered_model_tag(name, "sure.abandoned", watched)
            if held.tags.get("sure.abandoned") == watched:
                generation += 1
                continue
        time.sleep(_SECONDS_BETWEEN_TRIES)


@contextlib.contextmanager
def unless(code: str) -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code != code:
            raise
