"""Decides which rows each rank sees at each step."""

import math
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from sure_pipeline.config import TrainConfig


def twins_among(labels: Iterable[tuple[str, str, str | None]]) -> list[tuple[int, int]]:
    """Returns index pairs (row to refuse, row to help with) in each group, given (source, group, expect) per row."""
    groups: dict[tuple[str, str], dict[str | None, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, (source, group, expect) in enumerate(labels):
        if group:
            groups[source, group][expect].append(index)
    return [pair for sides in groups.values() for pair in zip(sides["refuse"], sides["help"], strict=False)]


class StepSampler:
    """Gives a step the same rows however it is split into ranks and batches, and uses each row once per epoch.

    The stock sampler repeats rows to fill the last step. This sampler yields short or empty batches instead.
    """

    def __init__(
        self, rows: int, config: TrainConfig, rank: int, ranks: int, twins: Sequence[tuple[int, int]] = ()
    ) -> None:
        self._rows, self._config, self._rank, self._ranks, self._twins = rows, config, rank, ranks, twins
        self._batches = config.accumulation * ranks
        self._per_step = config.batch_size * self._batches
        self.epoch = 0

    def __len__(self) -> int:
        return math.ceil(self._rows / self._per_step) * self._config.accumulation

    def __iter__(self) -> Iterator[list[int]]:
        shuffled = self._shuffled()
        for start in range(0, self._rows, self._per_step):
            step = shuffled[start : start + self._per_step]
            for batch in range(self._rank, self._batches, self._ranks):
                yield step[batch :: self._batches]

    def _shuffled(self) -> list[int]:
        """Shuffles the rows but keeps twins in one step, so that what they share cancels out of the gradient."""
        chance = random.Random(f"{self._config.seed} {self.epoch}")
        shuffled = chance.sample(range(self._rows), self._rows)
        if not self._twins:
            return shuffled
        paired = {row for pair in self._twins for row in pair}
        others = [row for row in shuffled if row not in paired]
        # Pair up the other rows too, so that no pair of twins is split across two steps.
        pairs = [*self._twins, *zip(others[::2], others[1::2], strict=False)]
        chance.shuffle(pairs)
        return [row for pair in pairs for row in pair] + others[len(others) // 2 * 2 :]
