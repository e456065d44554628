"""The entry point of one process of a `WorkerPool`, which shares out prompts among several copies of a model.

The process reads pickled jobs on standard input, and answers their prompts with transformers (a `LocalModel`). On
standard output it writes pickled batches of completions, or an error. No message marks the end of a job: the parent
counts the completions.
"""

import contextlib
import os
import pickle
import sys
from typing import BinaryIO

from sure_pipeline.core import machine, processes
from sure_pipeline.core.errors import SureError, explain_system_errors
from sure_pipeline.inference.worker_pool import Job, Reply


def main() -> None:
    """Answers jobs until the parent process closes the pipe."""
    machine.collect_garbage_rarely()
    processes.exit_with_parent()
    # Keep the real stdout as `pipe`, and redirect stdout to stderr, so that whatever a library prints cannot corrupt
    # the pickled replies. The import below comes afterwards for the same reason.
    pipe = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    from sure_pipeline.inference.local import LocalModel

    model = None
    loaded_spec = None
    while True:
        job: Job = pickle.load(sys.stdin.buffer)  # Raises EOFError once the pipe is closed, which ends the loop.
        # `job.model` only describes a model. `respond` loads the weights, after it has unloaded any earlier ones.
        if model is None or job.model != loaded_spec:
            model = LocalModel(job.model.checkpoint, job.model.batch_size, job.model.precision)
            loaded_spec = job.model
        try:
            with explain_system_errors():
                for batch in model.respond(job.prompts, job.max_new_tokens, job.sampling):
                    _send(batch, pipe)
        except SureError as error:  # Any other error ends the process, which the parent reports.
            _send(error, pipe)


def _send(reply: Reply, pipe: BinaryIO) -> None:
    pickle.dump(reply, pipe)
    pipe.flush()


if __name__ == "__main__":
    with contextlib.suppress(EOFError, BrokenPipeError):  # The parent process has exited.
        main()
