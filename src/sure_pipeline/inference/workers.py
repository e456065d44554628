"""Splits prompts among processes that each load the whole model: one per GPU, or one per share of the CPU cores."""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from sure_pipeline.core import machine, processes
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.records import Conversation, pictures_in
from sure_pipeline.inference import active_model
from sure_pipeline.inference.completions import Completion

_Batch = dict[int, Completion]


class Workers:
    """A pool of worker processes. The pool is kept when the model changes, to avoid importing the libraries again."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._processes: list[processes.Worker] = []

    def share(self, model: object, prompts: Sequence[Conversation], *settings: object) -> Iterator[_Batch]:
        """Yields the workers' answers. Each worker runs `LocalModel(*model).respond(its_prompts, *settings)`."""
        active_model.claim(self)
        self._processes = self._processes or [_start(number, self._count) for number in range(self._count)]
        # Assign the prompts round-robin in order of size, so that the workers finish at about the same time.
        order = sorted(range(len(prompts)), key=lambda index: _size(prompts[index]))
        arrivals: queue.Queue[_Batch | SureError] = queue.Queue()
        for number, process in enumerate(self._processes):
            if own := {index: prompts[index] for index in order[number :: self._count]}:
                threading.Thread(target=_follow, args=(process, model, own, settings, arrivals), daemon=True).start()
        left = len(prompts)
        try:
            while left:
                if isinstance(batch := arrivals.get(), SureError):
                    raise batch
                left -= len(batch)
                yield batch
        finally:
            if left:
                self.close()

    def close(self) -> None:
        for process in self._processes:
            process.stop(0)
        self._processes = []


def _size(prompt: Conversation) -> tuple[int, int]:
    return len(pictures_in(prompt)), sum(len(turn.text) for turn in prompt)


def _start(number: int, count: int) -> processes.Worker:
    variables = os.environ | machine.ALLOCATOR | {"OMP_NUM_THREADS": str(max(machine.cores() // count, 1))}
    if gpus := machine.usable_gpus():
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        variables["CUDA_VISIBLE_DEVICES"] = visible.split(",")[number % gpus] if visible else str(number % gpus)
    command = [sys.executable, "-m", "sure_pipeline.inference.worker"]
    return processes.Worker(command, variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def _follow(process: Any, model: object, own: dict[int, Conversation], settings: object, arrivals: Any) -> None:
    indices, left = list(own), len(own)
    with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
        pickle.dump((model, list(own.values()), settings), process.stdin)
        process.stdin.flush()
        while left:
            if isinstance(batch := pickle.load(process.stdout), SureError):
                arrivals.put(batch)
                return
            left -= len(batch)
            arrivals.put({indices[place]: completion for place, completion in batch.items()})
    if left:
        arrivals.put(
            SureError(
                f"A worker ended with exit code {process.wait()} before it had answered. If memory ran out, lower "
                "generate.batch_size or generate.workers. The answers so far are kept."
            )
        )
