"""Runs code in a copy of this process, which is then really killed, so that no clean-up can run."""

import itertools
import multiprocessing
import os
import signal
import sys

FORK = multiprocessing.get_context("fork")


def die():
    """Kills this process."""
    os.kill(os.getpid(), signal.SIGKILL)


def is_killed(function, *arguments):
    """Runs a function in a copy of this process, and returns whether it was killed. Otherwise it must succeed."""
    process = FORK.Process(target=function, args=arguments)
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


def die_after_call(owner, name, call=1):
    """Makes this process die once a function of a class or a module has been called so many times."""
    real_function = getattr(owner, name)
    calls = itertools.count(1)

    def call_and_die(*args, **kwargs):
        result = real_function(*args, **kwargs)
        if next(calls) == call:
            die()
        return result

    setattr(owner, name, call_and_die)


def die_before_write(number, events):
    """Makes this process die when it is about to change the disk for that time, counting these audit events."""
    writes = itertools.count(1)

    def count_write(event, _):
        if event in events and next(writes) == number:
            die()

    sys.addaudithook(count_write)
