"""Lets a TrainJob's nodes notice that their step has died.

Kubeflow's launcher passes no signal on, so a step that is terminated cannot remove its job. Its pod stays, and so
Kubernetes does not either. The nodes would keep their GPUs to the end of a training that nobody will collect.
"""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from sure_pipeline.core import artifacts
from sure_pipeline.core.progress import say

SECONDS_BETWEEN_BEATS = 10.0
# A shared volume may show a write a minute late.
SECONDS_UNTIL_DEAD = 300.0
_FILE = "heartbeat"


def beating(folder: Path) -> contextlib.AbstractContextManager[None]:
    def beat() -> None:
        with contextlib.suppress(OSError):
            artifacts.write_atomically(folder / _FILE, str(time.time_ns()).encode())

    return _repeating(beat)


def listening(folder: Path) -> contextlib.AbstractContextManager[None]:
    """Sends this process SIGTERM, on which the workers save their step. By its own clock: the nodes' may differ."""
    last, since = b"", time.monotonic()

    def listen() -> None:
        nonlocal last, since
        with contextlib.suppress(OSError):
            if (heard := (folder / _FILE).read_bytes()) != last:
                last, since = heard, time.monotonic()
        if time.monotonic() - since > SECONDS_UNTIL_DEAD:
            say("  The step that started this job is gone. Saving, and freeing the node.")
            since = float("inf")
            os.kill(os.getpid(), signal.SIGTERM)

    return _repeating(listen)


@contextlib.contextmanager
def _repeating(act: Callable[[], None]) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(SECONDS_BETWEEN_BEATS):
            act()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
