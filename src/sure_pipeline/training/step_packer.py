"""Turns one rank's share of a step into batches that fit in memory. A *rank* is one training process."""

from dataclasses import dataclass
from typing import NamedTuple

from sure_pipeline.models.tokenization import Encoded
from sure_pipeline.training.batches import Packer, PreparedBatch
from sure_pipeline.training.budget import Budget
from sure_pipeline.training.ranks import max_over_ranks


class PreparedStep(NamedTuple):
    """One rank's share of a step, as far as a data loader worker can prepare it without the model."""

    rows: list[Encoded]
    batches: list[PreparedBatch]
    rows_by_batch: list[list[int]]
    """Each batch's rows, as indices into `rows`."""


@dataclass(frozen=True)
class StepPacker:
    """Splits a step's rows as the budget allows, and has the packer prepare each part."""

    packer: Packer
    budget: Budget

    def prepare(self, rows: list[Encoded], min_batches: int = 1) -> PreparedStep:
        """Returns the rows in at least `min_batches` batches. A data loader worker can do this."""
        rows_by_batch = self.budget.split([len(row.ids) for row in rows], min_batches)
        batches = []
        for indices in rows_by_batch:
            batches.append(self.packer.prepare([rows[index] for index in indices]))
        return PreparedStep(rows, batches, rows_by_batch)

    def match_other_ranks(self, step: PreparedStep) -> PreparedStep:
        """Returns the step in as many batches as any rank has, since ZeRO exchanges gradients or weights in each."""
        [batch_count] = max_over_ranks([len(step.batches)])
        if batch_count > len(step.batches):
            return self.prepare(step.rows, int(batch_count))
        return step
