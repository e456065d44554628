"""Decides which rows each rank (one training process) sees at each optimizer step."""

import math
import random
from collections.abc import Iterator, Sequence

from sure_pipeline.config import TrainConfig
from sure_pipeline.method.twins import Twins, shuffle_rows


class StepSampler:
    """Yields the row indices of one rank's share of each step, for one epoch.

    Every rank shuffles the rows alike, and takes its own share of each step. So a step of a given size has the same
    rows on any number of ranks.

    Each row is used once. The stock sampler repeats rows to fill the last step. This one yields a short or empty share
    instead.
    """

    def __init__(self, row_count: int, config: TrainConfig, rank: int, ranks: int, twins: Sequence[Twins] = ()) -> None:
        """Works out the size of a step.

        Args:
            row_count: The number of training rows.
            config: Gives the seed, and the rows in a step.
            rank: This rank's number.
            ranks: The number of ranks on all nodes.
            twins: Pairs of row indices, each of a harmful request and its harmless look-alike. A pair stays in one
                step if steps have an even number of rows.
        """
        self._row_count = row_count
        self._seed = config.seed
        self._rank = rank
        self._ranks = ranks
        self._twins = twins
        self._rows_per_step = config.count_step_rows(ranks)
        self.epoch = 0  # A callback in `monitor.py` updates it, so that each epoch has a new order.

    def __len__(self) -> int:
        return math.ceil(self._row_count / self._rows_per_step)

    def __iter__(self) -> Iterator[list[int]]:
        rng = random.Random(f"{self._seed} {self.epoch}")
        order = shuffle_rows(self._row_count, self._twins, rng)
        for start in range(0, self._row_count, self._rows_per_step):
            step_rows = order[start : start + self._rows_per_step]
            yield step_rows[self._rank :: self._ranks]  # The rows are dealt out to the ranks like cards.
