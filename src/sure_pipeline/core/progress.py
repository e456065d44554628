"""Progress on standard error, as plain lines that also read well in a pod's log."""

import functools
import sys
import time

from sure_pipeline.core.words import printable

_SECONDS_BETWEEN_LINES = 15
_last_sign = 0.0


def last_sign() -> float:
    """Returns the time at which this process last reported progress."""
    return _last_sign


def note_progress() -> None:
    global _last_sign
    _last_sign = time.time()


def say(message: str) -> None:
    note_progress()
    print(printable(message), file=sys.stderr, flush=True)


@functools.cache
def say_once(message: str) -> None:
    """Prints a message only the first time, for a file that is read more than once."""
    say(message)


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 90 else f"{seconds / 60:.0f} min"


class Progress:
    def __init__(self, task: str, total: int) -> None:
        self._task, self._total, self._done = task, total, 0
        self._start = self._last_line = time.monotonic()
        if total:
            say(f"  {task}: 0/{total}")

    def advance(self, steps: int = 1) -> None:
        note_progress()
        self._done += steps
        now = time.monotonic()
        elapsed = now - self._start
        if self._done == self._total:
            say(f"  {self._task}: {self._done}/{self._total} in {duration(elapsed)}")
        elif now - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = now
            left = elapsed / self._done * (self._total - self._done)
            say(f"  {self._task}: {self._done}/{self._total}, about {duration(left)} left")
