"""Turns the signals that ask a process to stop into one orderly KeyboardInterrupt."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator

from sure_pipeline.core.errors import SureError

STOP_SIGNALS: tuple[signal.Signals, ...] = (signal.SIGINT, signal.SIGTERM)
# Closing the terminal sends SIGHUP. Under `nohup` it is ignored, and must stay so.
if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
    STOP_SIGNALS += (signal.SIGHUP,)

_SECONDS_TO_RESEND = 0.1
_interrupted = False


def ignore_stop_signals() -> None:
    """Ignores all further stop signals. It is safe to call in a signal handler."""
    for number in STOP_SIGNALS:
        # Use a handler that does nothing. With SIG_IGN, Python would print a traceback for a signal already waiting.
        signal.signal(number, lambda *_: None)


def interrupt_once() -> None:
    """Installs handlers that raise KeyboardInterrupt on the first stop signal, and ignore any later ones.

    A second interrupt would cut short the clean-up after the first, such as the saving of a checkpoint.
    """
    previous_hook = sys.unraisablehook

    def resend_if_lost(lost: "sys.UnraisableHookArgs") -> None:
        # If the signal arrives while a finalizer such as `__del__` runs, Python discards the KeyboardInterrupt and
        # calls this hook. The process would carry on, so send the signal again a moment later.
        if lost.exc_type is KeyboardInterrupt:
            threading.Timer(_SECONDS_TO_RESEND, _resend_stop_signal).start()
        else:
            previous_hook(lost)

    sys.unraisablehook = resend_if_lost
    for number in STOP_SIGNALS:
        signal.signal(number, _interrupt_if_first)


def _interrupt_if_first(*_: object) -> None:
    global _interrupted
    if not _interrupted:
        _interrupted = True
        raise KeyboardInterrupt


def _resend_stop_signal() -> None:
    """Sends a stop signal that counts as the first again. Any one will do, since they all have the same handler."""
    global _interrupted
    _interrupted = False
    os.kill(os.getpid(), signal.SIGTERM)


@contextlib.contextmanager
def unwrap_interrupt() -> Iterator[None]:
    """After a stop signal, raises KeyboardInterrupt in place of a library's error.

    Some libraries wrap the interrupt in an error of their own, as pydantic does in a SchemaError.
    """
    try:
        yield
    except Exception as error:
        if _interrupted and not isinstance(error, SureError):
            raise KeyboardInterrupt from None
        raise
