"""What a command prints on standard error while it works.

Each stage gets one line. On a terminal that line is a progress bar until the stage ends; in a log, a long stage also
reports every few minutes. With `--verbose`, the details are printed too. A stage may span several processes, so its
name and `--verbose` are passed on in environment variables.

rich and tqdm cannot do this: a bar of theirs belongs to one process, and neither writes plain, rare lines to a log.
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

_SECONDS_BETWEEN_LINES = 120
_SECONDS_BETWEEN_VERBOSE_LINES = 15
_SECONDS_BETWEEN_REDRAWS = 0.2
# No estimate is shown until this share of the work is done, or this much time has passed.
_MIN_SHARE_TO_ESTIMATE = 0.1
_MIN_SECONDS_TO_ESTIMATE = 300
_BAR_WIDTH = 16
_CLEAR_LINE = "\r\x1b[K"

_last_progress_time = 0.0
_stage_results: list[str] = []


def last_progress_time() -> float:
    """Returns the Unix time at which this process last reported progress, or 0 if it never has."""
    return _last_progress_time


def note_progress() -> None:
    """Records that the work has got further, which tells monitoring that the stage is not stuck."""
    global _last_progress_time
    _last_progress_time = time.time()


def is_verbose() -> bool:
    """Returns whether the user asked for details, with `--verbose` or its environment variable."""
    return os.environ.get(env.VERBOSE, "") not in ("", "0")


def _shows_details() -> bool:
    """Returns whether details are printed: always outside a stage, and within one only with `--verbose`."""
    return is_verbose() or env.STAGE not in os.environ


def _can_redraw() -> bool:
    """Returns whether a status line may be overwritten in place, which needs a terminal and no `--verbose`."""
    return sys.stderr.isatty() and os.environ.get("TERM") != "dumb" and not is_verbose()


def say(message: str) -> None:
    """Prints a message that the user must see, such as a warning."""
    note_progress()
    with contextlib.suppress(OSError):  # With the terminal closed, training must still get to its checkpoint.
        line = printable(message)
        if _can_redraw():
            line = _CLEAR_LINE + line
        print(line, file=sys.stderr, flush=True)


@functools.cache
def say_once(message: str) -> None:
    """Prints a message unless this process has printed it before, as with a warning about a file that is read twice."""
    say(message)


def detail(message: str) -> None:
    """Prints a message that a stage shows only with `--verbose`. Outside a stage it is always shown."""
    note_progress()
    if _shows_details():
        say(f"  {message}")


def summarize(result: str) -> None:
    """Adds a result to the line that is printed when the running stage ends. Outside a stage it is printed at once."""
    if env.STAGE in os.environ:
        _stage_results.append(result)
    else:
        say(f"  {result}")


@contextlib.contextmanager
def stage(name: str) -> Iterator[None]:
    """Shows that a stage is running, and then how it ended and how long it took."""
    started = time.monotonic()
    os.environ[env.STAGE] = name
    _stage_results.clear()
    if is_verbose():
        say(f"== {name}")
    show_status("...")
    try:
        yield
    except (KeyboardInterrupt, BlockedError, InconclusiveError):  # Ctrl-C or a verdict: nothing is broken.
        _stage_results.insert(0, "stopped")
        raise
    except BaseException:
        _stage_results.insert(0, "failed")
        raise
    finally:
        del os.environ[env.STAGE]
        elapsed = format_duration(time.monotonic() - started)
        results = "; ".join(_stage_results)
        say(f"{name:<9}{elapsed:>7}  {results}".rstrip())


def show_status(text: str) -> None:
    """On a terminal, shows what is going on until the next message replaces it. Callers pass "..." for "still busy"."""
    if not _can_redraw():
        return
    with contextlib.suppress(OSError):
        stage_name = os.environ.get(env.STAGE, "")
        line = f"{stage_name:<9}{text}".strip()
        # Cut the line to the terminal's width. If it wrapped, only its last part could be cleared. A terminal that was
        # given no size reports a width of 0.
        width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
        print(_CLEAR_LINE + line[: width - 1], end="", file=sys.stderr, flush=True)


class _NotATerminal(io.TextIOBase):
    """Writes to a stream, and denies being a terminal."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return self._stream.write(text)


def without_library_bars() -> contextlib.AbstractContextManager[object]:
    """Hides DVC's progress bars, unless the run is verbose. Its messages still get through.

    DVC has no switch for the bars, but draws them only on a terminal.
    """
    if is_verbose():
        return contextlib.nullcontext()
    return contextlib.redirect_stderr(_NotATerminal(sys.stderr))


def format_duration(seconds: float) -> str:
    """Formats a length of time in seconds, minutes or hours, whichever reads best."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


class Progress:
    """Counts the steps of one task, and shows them with an estimate of the time left."""

    def __init__(self, task: str, total: int, done: int = 0) -> None:
        """Starts the count.

        Args:
            task: What is counted, as the user sees it.
            total: The number of steps in all.
            done: How many of them an earlier run has already done.
        """
        self._task = task
        self._total = total
        self._last_shown = time.monotonic()
        # The count and the time at the start, and after each `advance`.
        self._counts = [done]
        self._times = [self._last_shown]
        if done < total:  # With nothing left to do, as when `total` is 0, there is no bar.
            show_status(self._format_bar())
            if not _can_redraw():
                detail(self._format_count())

    def advance(self, steps: int = 1) -> None:
        """Counts finished steps, and shows the new count if it is time to."""
        note_progress()
        now = time.monotonic()
        done = self._counts[-1] + steps
        self._counts.append(done)
        self._times.append(now)

        if done == self._total:
            show_status("...")
            detail(f"{self._task}: {done}/{self._total} in {format_duration(now - self._times[0])}")
        elif _can_redraw():
            self._redraw_if_due(now)
        else:
            self._log_if_due(now)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Leaves the time that this block takes out of the estimate."""
        started = time.monotonic()
        yield
        pause = time.monotonic() - started
        self._times = [earlier + pause for earlier in self._times]

    def seconds_left(self) -> float | None:
        """Estimates the time left, or returns None if it is too early to say."""
        done = self._counts[-1]
        now = self._times[-1]
        done_at_start = self._counts[0]
        if done == done_at_start:
            return None
        has_few_steps = done - done_at_start < _MIN_SHARE_TO_ESTIMATE * (self._total - done_at_start)
        if has_few_steps and now - self._times[0] < _MIN_SECONDS_TO_ESTIMATE:
            return None

        # Go by the later half of the steps so far, because the first ones also load a model and fill caches.
        halfway_count = (done_at_start + done) / 2
        middle = bisect.bisect_right(self._counts, halfway_count) - 1  # The last entry that is not past halfway.
        seconds_per_step = (now - self._times[middle]) / (done - self._counts[middle])
        return seconds_per_step * (self._total - done)

    def _redraw_if_due(self, now: float) -> None:
        if now - self._last_shown >= _SECONDS_BETWEEN_REDRAWS:
            self._last_shown = now
            show_status(self._format_bar())

    def _log_if_due(self, now: float) -> None:
        interval = _SECONDS_BETWEEN_LINES
        if _shows_details():
            interval = _SECONDS_BETWEEN_VERBOSE_LINES
        if now - self._last_shown >= interval:
            self._last_shown = now
            say(f"  {self._format_count()}")

    def _format_count(self) -> str:
        text = f"{self._task}: {self._counts[-1]}/{self._total}"
        seconds_left = self.seconds_left()
        if seconds_left:
            text += f", about {format_duration(seconds_left)} left"
        return text

    def _format_bar(self) -> str:
        filled = _BAR_WIDTH * self._counts[-1] // self._total
        bar = ("#" * filled).ljust(_BAR_WIDTH)
        return f"[{bar}] {self._format_count()}"
