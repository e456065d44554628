"""A stop signal becomes exactly one KeyboardInterrupt. Each test sends its signals in a process of its own."""

import subprocess
import sys

import pytest

from sure_pipeline.core import signals


def test_a_second_signal_does_not_interrupt_the_clean_up():
    code = """
import signal
from sure_pipeline.core import signals
signals.interrupt_once()
try:
    signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    signal.raise_signal(signal.SIGTERM)
    print("saved")
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "saved\n"


def test_two_stop_signals_that_arrive_together_print_no_traceback():
    code = """
import signal
from sure_pipeline.core import signals
signals.interrupt_once()
signal.pthread_sigmask(signal.SIG_BLOCK, signals.STOP_SIGNALS)
for number in signals.STOP_SIGNALS:
    signal.raise_signal(number)
try:
    signal.pthread_sigmask(signal.SIG_UNBLOCK, signals.STOP_SIGNALS)
except KeyboardInterrupt:
    print("stopped")
signal.pthread_sigmask(signal.SIG_UNBLOCK, [])  # It runs the handlers that are still due.
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert result.stdout == "stopped\n"
    assert result.stderr == ""


SECONDS_TO_GIVE_UP = 120
# Places in which Python or a library would lose or wrap the KeyboardInterrupt that `stop()` causes.
LANDINGS = {
    "finalizer": "class Lost:\n  def __del__(self): stop()\nLost()",
    "class statement": "class Field:\n  def __set_name__(self, *_): stop()\nclass Model: field = Field()",
    "library": "try: stop()\nexcept BaseException: pass\nraise ValueError('The schema is wrong')",
}


@pytest.mark.parametrize("landing", LANDINGS)
def test_a_stop_signal_interrupts_wherever_it_lands(landing):
    code = f"""
import signal, threading
from sure_pipeline.core import signals
signals.interrupt_once()
stop = lambda: signal.raise_signal(signal.SIGTERM)
try:
    with signals.unwrap_interrupt():
        exec({LANDINGS[landing]!r})
        threading.Event().wait()  # Only the interrupt ends this.
except KeyboardInterrupt:
    print("stopped")
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=SECONDS_TO_GIVE_UP)
    assert result.stdout == "stopped\n"
    assert result.stderr == ""


def test_without_a_stop_signal_an_error_stays_an_error():
    with pytest.raises(ValueError, match="schema"), signals.unwrap_interrupt():
        raise ValueError("The schema is wrong")
