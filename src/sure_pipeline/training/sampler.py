"""Decides which rows each rank (one training process) sees at each optimizer step."""

import math
import random
from collections.abc import Iterator, Sequence

from sure_pipeline.config import TrainConfig
from sure_pipeline.method.twins import Twins, shuffle_rows


class StepSampler:
    """Yields the row indices of each of one rank's batches, for one epoch.

    Every rank shuffles the rows alike, and takes its own share of each step. So a step of a given size has the same
    rows however it is split into ranks and batches.

    Each row is used once. The stock sampler repeats rows to fill the last step. This one yields short or empty batches
    instead, so that every rank still has the same number of batches.
    """

    def __init__(self, row_count: int, config: TrainConfig, rank: int, ranks: int, twins: Sequence[Twins] = ()) -> None:
        """Works out the size of a step.

        Args:
            row_count: The number of training rows.
            config: Gives the seed, the batch size, and each rank's number of batches in a step (`accumulation`).
            rank: This rank's number.
            ranks: The number of ranks on all nodes.
            twins: Pairs of row indices, each of a harmful request and its harmless look-alike. A pair stays in one
                step if steps have an even number of rows.
        """
        self._row_count = row_count
        self._config = config
        self._rank = rank
        self._ranks = ranks
        self._twins = twins
        self._batches_per_step = config.accumulation * ranks
        self._rows_per_step = config.batch_size * self._batches_per_step
        self.epoch = 0  # A callback in `monitor.py` updates it, so that each epoch has a new order.

    def __len__(self) -> int:
        steps = math.ceil(self._row_count / self._rows_per_step)
        return steps * self._config.accumulation

    def __iter__(self) -> Iterator[list[int]]:
        rng = random.Random(f"{self._config.seed} {self.epoch}")
        order = shuffle_rows(self._row_count, self._twins, rng)
        for start in range(0, self._row_count, self._rows_per_step):
            step_rows = order[start : start + self._rows_per_step]
            # Deal the step's rows out to its batches, and its batches out to the ranks, like cards.
            for batch_number in range(self._rank, self._batches_per_step, self._ranks):
                yield step_rows[batch_number :: self._batches_per_step]
