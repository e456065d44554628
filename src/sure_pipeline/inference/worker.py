"""The entry point of one process of `Workers`."""

import functools
import os
import pickle
import queue
import signal
import sys
import threading
from typing import Any

from sure_pipeline.core.errors import SureError, machine_faults_named


def _listen(jobs: queue.Queue[Any]) -> None:
    """The pipe closes however the stage ends, a kill included."""
    try:
        with os.fdopen(os.dup(sys.stdin.fileno()), "rb") as requests:
            while True:
                jobs.put(pickle.load(requests))
    finally:
        os._exit(1)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Whatever a library prints must not land among the answers.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    from sure_pipeline.inference.local import LocalModel

    jobs: queue.Queue[Any] = queue.Queue()
    threading.Thread(target=_listen, args=(jobs,), daemon=True).start()
    held, model = None, None
    send = functools.partial(pickle.dump, file=replies)
    while True:
        wanted, prompts, settings = jobs.get()
        if model is None or wanted != held:
            held, model = wanted, LocalModel(*wanted)
        try:
            with machine_faults_named():
                for batch in model.respond(prompts, *settings):
                    send(batch)
                    replies.flush()
        except SureError as error:
            send(error)
            replies.flush()


if __name__ == "__main__":
    main()
