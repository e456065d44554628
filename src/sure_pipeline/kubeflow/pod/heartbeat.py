"""Lets a TrainJob's nodes notice that their step has died.

Kubeflow's launcher does not forward signals, so a terminated step cannot delete its job. The step's pod remains, so
Kubernetes does not delete the job either. The nodes would hold their GPUs to finish a model that nobody will collect.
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
# The timeout is long because a write can take a minute to appear on a shared volume.
SECONDS_UNTIL_DEAD = 300.0
_FILE = "heartbeat"


def beating(folder: Path) -> contextlib.AbstractContextManager[None]:
    def beat() -> None:
        with contextlib.suppress(OSError):
            artifacts.write_atomically(folder / _FILE, str(time.time_ns()).encode())

    return _repeating(beat)


def listening(folder: Path) -> contextlib.AbstractContextManager[None]:
    """Sends this process SIGTERM when the heartbeat stops, which makes the workers save a checkpoint.

    The silence is timed on this node's own clock, because the clocks of different nodes may disagree.
    """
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
