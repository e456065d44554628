"""What a command prints on standard error while it works.

Each stage gets one line. On a terminal that line is a progress bar until the stage ends; in a log, a long stage also
reports every few minutes. With `--verbose`, the details are printed too. A stage may span several processes, so both
settings are passed on in environment variables.
"""

import bisect
import contextlib
import functools
import io
import os
import sys
import time
from collections.abc import Iterator
from typing import TextIO

from sure_pipeline.core import env
from sure_pipeline.core.errors import BlockedError, InconclusiveError
from sure_pipeline.core.words import printable

_SECONDS_BETWEEN_LINES, _SECONDS_BETWEEN_VERBOSE_LINES, _SECONDS_BETWEEN_REDRAWS = 120, 15, 0.2
# No estimate is shown until this share of the work is done, or this much time has passed.
_SHARE_TO_ESTIMATE, _SECONDS_TO_ESTIMATE = 0.1, 300
_BAR_WIDTH, _CLEAR_LINE = 16, "\r\x1b[K"
_last_sign = 0.0
_summary: list[str] = []


def last_sign() -> float:
    """Returns the time at which this process last reported progress."""
    return _last_sign


def note_progress() -> None:
    global _last_sign
    _last_sign = time.time()


def is_verbose() -> bool:
    return os.environ.get(env.VERBOSE, "") not in ("", "0")


def _is_brief() -> bool:
    return env.STAGE in os.environ and not is_verbose()


def _can_redraw() -> bool:
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb" and not is_verbose()


def say(message: str) -> None:
    """Prints a message that the user must see, such as a warning."""
    note_progress()
    with contextlib.suppress(OSError):  # With the terminal closed, training must still get to its checkpoint.
        print(_CLEAR_LINE * _can_redraw() + printable(message), file=sys.stderr, flush=True)


@functools.cache
def say_once(message: str) -> None:
    """Prints a message only the first time, for a file that is read more than once."""
    say(message)


def detail(message: str) -> None:
    """Prints a message that a stage shows only with `--verbose`. Outside a stage it is always shown."""
    note_progress()
    if not _is_brief():
        say(f"  {message}")


def summarize(result: str) -> None:
    """Adds a result to the line of the stage that is running. Outside a stage it is printed at once."""
    if env.STAGE in os.environ:
        _summary.append(result)
    else:
        say(f"  {result}")


@contextlib.contextmanager
def stage(name: str) -> Iterator[None]:
    """Shows that a stage is running, and then how it ended and how long it took."""
    started, ending = time.monotonic(), ["failed"]
    os.environ[env.STAGE] = name
    _summary.clear()
    if is_verbose():
        say(f"== {name}")
    show_status("...")
    try:
        yield
        ending = []
    except (KeyboardInterrupt, BlockedError, InconclusiveError):
        ending = ["stopped"]
        raise
    finally:
        del os.environ[env.STAGE]
        say(f"{name:<9}{duration(time.monotonic() - started):>7}  {'; '.join([*ending, *_summary])}".rstrip())


def show_status(text: str) -> None:
    """On a terminal, shows what is going on until the next message replaces it."""
    if not _can_redraw():
        return
    with contextlib.suppress(OSError):
        # A line that wraps could not be cleared.
        width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
        line = f"{os.environ.get(env.STAGE, ''):<9}{text}".strip()
        print(_CLEAR_LINE + line[: width - 1], end="", file=sys.stderr, flush=True)


class _NotATerminal(io.TextIOBase):
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return self._stream.write(text)


def without_library_bars() -> contextlib.AbstractContextManager[object]:
    """DVC has no switch for its progress bars, but draws them only on a terminal. Its messages still get through."""
    return contextlib.nullcontext() if is_verbose() else contextlib.redirect_stderr(_NotATerminal(sys.stderr))


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"


class Progress:
    """Counts the steps of one task, and estimates the time left. `done` steps were taken by an earlier run."""

    def __init__(self, task: str, total: int, done: int = 0) -> None:
        self._task, self._total = task, total
        self._shown = time.monotonic()
        self._counts, self._times = [done], [self._shown]
        if done < total:
            show_status(self._bar())
            if not _can_redraw():
                detail(self._text())

    def advance(self, steps: int = 1) -> None:
        note_progress()
        self._counts.append(self._counts[-1] + steps)
        self._times.append(now := time.monotonic())
        if self._counts[-1] == self._total:
            show_status("...")
            detail(f"{self._task}: {self._total}/{self._total} in {duration(now - self._times[0])}")
        elif _can_redraw():
            if now - self._shown >= _SECONDS_BETWEEN_REDRAWS:
                self._shown = now
                show_status(self._bar())
        elif now - self._shown >= (_SECONDS_BETWEEN_LINES if _is_brief() else _SECONDS_BETWEEN_VERBOSE_LINES):
            self._shown = now
            say(f"  {self._text()}")

    def seconds_left(self) -> float | None:
        """Goes by the later half of the steps so far, because the first ones also load a model and fill caches."""
        first, done, now = self._counts[0], self._counts[-1], self._times[-1]
        is_early = done - first < _SHARE_TO_ESTIMATE * (self._total - first)
        if done == first or (is_early and now - self._times[0] < _SECONDS_TO_ESTIMATE):
            return None
        middle = bisect.bisect_right(self._counts, (first + done) / 2) - 1
        return (now - self._times[middle]) / (done - self._counts[middle]) * (self._total - done)

    def _text(self) -> str:
        left = self.seconds_left()
        return f"{self._task}: {self._counts[-1]}/{self._total}" + (f", about {duration(left)} left" if left else "")

    def _bar(self) -> str:
        return f"[{'#' * (_BAR_WIDTH * self._counts[-1] // self._total):<{_BAR_WIDTH}}] {self._text()}"
