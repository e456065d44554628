"""Which rows each rank sees at each step."""

import math
import random
from collections.abc import Iterator

from sure_pipeline.config import TrainConfig


class Order:
    """A step has the same rows however it is split, and an epoch has each row once.

    The stock sampler repeats rows to fill the last step. Here a batch may be short, or empty.
    """

    def __init__(self, rows: int, config: TrainConfig, rank: int, ranks: int) -> None:
        self._rows, self._config, self._rank, self._ranks = rows, config, rank, ranks
        self._batches = config.accumulation * ranks
        self._per_step = config.batch_size * self._batches
        self.epoch = 0

    def __len__(self) -> int:
        return math.ceil(self._rows / self._per_step) * self._config.accumulation

    def __iter__(self) -> Iterator[list[int]]:
        shuffled = random.Random(f"{self._config.seed} {self.epoch}").sample(range(self._rows), self._rows)
        for start in range(0, self._rows, self._per_step):
            step = shuffled[start : start + self._per_step]
            for batch in range(self._rank, self._batches, self._ranks):
                yield step[batch :: self._batches]
