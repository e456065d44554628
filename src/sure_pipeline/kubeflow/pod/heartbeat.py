"""Lets a TrainJob's nodes notice that their step has died.

To train on several nodes, the pipeline's train step creates a Kubeflow TrainJob and waits for it. The program with
which Kubeflow starts a step does not forward signals, so a terminated step cannot delete its job. The step's pod, which
owns the job, remains, so Kubernetes does not delete the job either. The nodes would hold their GPUs to finish a model
that nobody will collect. So the step calls `send`, and each node calls `watch`, on a folder that they all share.
"""

import contextlib
import math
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
_FILE_NAME = "heartbeat"


def send(folder: Path) -> contextlib.AbstractContextManager[None]:
    """Keeps changing a file in the shared folder while the block runs, to show that the step is alive."""

    def beat() -> None:
        with contextlib.suppress(OSError):  # The next beat tries again.
            artifacts.write_atomically(folder / _FILE_NAME, str(time.time_ns()).encode())

    return _repeat_in_background(beat)


def watch(folder: Path) -> contextlib.AbstractContextManager[None]:
    """Sends this process SIGTERM if the heartbeat stops during the block. Its training workers then save a checkpoint.

    The silence is timed on this node's own clock, because the clocks of different nodes may disagree.
    """
    last_beat = b""
    silent_since = time.monotonic()

    def check() -> None:
        nonlocal last_beat, silent_since
        with contextlib.suppress(OSError):  # A missing or unreadable file counts as silence.
            beat = (folder / _FILE_NAME).read_bytes()
            if beat != last_beat:
                last_beat = beat
                silent_since = time.monotonic()
        if time.monotonic() - silent_since > SECONDS_UNTIL_DEAD:
            say("  The step that started this job is gone. Saving, and freeing the node.")
            silent_since = math.inf  # So that the signal is sent only once.
            os.kill(os.getpid(), signal.SIGTERM)

    return _repeat_in_background(check)


@contextlib.contextmanager
def _repeat_in_background(action: Callable[[], None]) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(SECONDS_BETWEEN_BEATS):
            action()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
