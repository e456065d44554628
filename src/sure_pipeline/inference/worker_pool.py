"""Splits prompts among processes that each load the whole model: one per GPU, or one per share of the CPU cores."""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sure_pipeline.core import machine, processes
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.records import Conversation, pictures_in
from sure_pipeline.inference import active_model
from sure_pipeline.inference.completions import Completion, Sampling
from sure_pipeline.models.pins import Checkpoint

Reply = dict[int, Completion] | SureError
"""What a worker sends back: some completions, keyed by the index of their prompt, or the error that stopped it."""


class ModelSpec(NamedTuple):
    """The arguments with which a worker builds its `LocalModel`."""

    checkpoint: Checkpoint
    batch_size: int
    precision: str


class Job(NamedTuple):
    """What one worker is asked to do."""

    model: ModelSpec
    prompts: list[Conversation]
    max_new_tokens: int
    sampling: Sampling | None


class WorkerPool:
    """A pool of worker processes. Several models can share it, so the workers import the libraries only once."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._workers: list[processes.Worker] = []

    def respond(
        self, model: ModelSpec, prompts: Sequence[Conversation], max_new_tokens: int, sampling: Sampling | None
    ) -> Iterator[dict[int, Completion]]:
        """Yields the workers' completions as they become ready, keyed by the index of their prompt.

        Args:
            model: The model that each worker loads.
            prompts: The conversations to answer.
            max_new_tokens: The most tokens in one completion.
            sampling: How to pick tokens. None is greedy.
        """
        active_model.activate(self)  # Unloads any model that is held outside this pool, to free its memory.
        if not self._workers:
            self._workers = [_start_worker(rank, self._size) for rank in range(self._size)]

        # Deal the prompts round-robin in order of size, so that the workers finish at about the same time.
        indices_by_size = sorted(range(len(prompts)), key=lambda index: prompt_size(prompts[index]))
        replies: queue.Queue[Reply] = queue.Queue()
        for rank, worker in enumerate(self._workers):
            indices = indices_by_size[rank :: self._size]
            if indices:
                job = Job(model, [prompts[index] for index in indices], max_new_tokens, sampling)
                threading.Thread(target=_run_job, args=(worker, job, indices, replies), daemon=True).start()

        remaining = len(prompts)
        try:
            arrived: dict[int, Completion] = {}
            while remaining:
                reply = replies.get()
                if isinstance(reply, SureError):
                    yield arrived
                    raise reply
                remaining -= len(reply)
                arrived.update(reply)
                # All that arrived while the caller saved the last ones are yielded together, and share one write.
                if replies.empty() or not remaining:
                    yield arrived
                    arrived = {}
        finally:
            if remaining:
                # After an error or an interrupt, the workers' late replies could be mistaken for the next job's.
                self.close()

    def close(self) -> None:
        """Kills the workers. The next call of `respond` starts new ones."""
        for worker in self._workers:
            worker.stop(seconds=0)
        self._workers = []


def prompt_size(prompt: Conversation) -> tuple[int, int]:
    """Returns a key that sorts prompts by their number of images, and then by their number of characters."""
    num_characters = sum(len(turn.text) for turn in prompt)
    return len(pictures_in(prompt)), num_characters


def _start_worker(rank: int, pool_size: int) -> processes.Worker:
    """Starts a worker with its share of the cores, and with one GPU if there are any.

    If there are more workers than GPUs, some share one.
    """
    variables = os.environ | machine.ALLOCATOR_ENVIRONMENT
    variables["OMP_NUM_THREADS"] = str(max(machine.count_cores() // pool_size, 1))
    num_gpus = machine.usable_gpus()
    if num_gpus:
        gpu_index = rank % num_gpus
        visible_gpus = os.environ.get("CUDA_VISIBLE_DEVICES")
        if visible_gpus:
            variables["CUDA_VISIBLE_DEVICES"] = visible_gpus.split(",")[gpu_index]
        else:
            variables["CUDA_VISIBLE_DEVICES"] = str(gpu_index)
    command = [sys.executable, "-m", "sure_pipeline.inference.worker"]
    return processes.Worker(command, variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def _run_job(worker: processes.Worker, job: Job, indices: list[int], replies: queue.Queue[Reply]) -> None:
    """Sends a job to a worker, and forwards what it replies.

    Args:
        worker: The process that does the job.
        job: The worker's share of the prompts.
        indices: The index that each of the job's prompts has among all the prompts.
        replies: Receives the completions under those indices, or an error.
    """
    assert worker.stdin and worker.stdout
    remaining = len(job.prompts)
    # These errors mean that the worker has died. `remaining` is then above 0, so the death is reported below.
    with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
        pickle.dump(job, worker.stdin)
        worker.stdin.flush()
        while remaining:
            reply: Reply = pickle.load(worker.stdout)
            if isinstance(reply, SureError):
                replies.put(reply)
                return
            remaining -= len(reply)
            replies.put({indices[index_in_job]: completion for index_in_job, completion in reply.items()})
    if remaining:
        error = SureError(
            f"A worker ended with exit code {worker.wait()} before it had answered. If memory ran out, lower "
            "generate.batch_size or generate.workers. The answers so far are kept."
        )
        replies.put(error)
