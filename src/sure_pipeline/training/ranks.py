"""Combines numbers over the ranks (training processes). Every rank must make the same calls in the same order."""

from collections.abc import Sequence

import torch

from sure_pipeline.models import loader


def sum_over_ranks(values: Sequence[float]) -> list[float]:
    """Returns the sum of each of this rank's `values` over all ranks."""
    return [sum(column) for column in _gather(values)]


def max_over_ranks(values: Sequence[float]) -> list[float]:
    """Returns the largest of each of this rank's `values` over all ranks."""
    return [max(column) for column in _gather(values)]


def min_over_ranks(value: float) -> float:
    """Returns the smallest `value` of any rank."""
    return min(_gather([value])[0])


def wait_for_all_ranks() -> None:
    """Returns when every rank has called it."""
    _gather([0])


def _gather(values: Sequence[float]) -> list[list[float]]:
    """Returns, for each of this rank's values, those of all ranks."""
    if not torch.distributed.is_initialized() or torch.distributed.get_world_size() == 1:
        return [[value] for value in values]
    own = torch.tensor(values, dtype=torch.float64, device=loader.device())
    by_rank = [torch.empty_like(own) for _ in range(torch.distributed.get_world_size())]
    torch.distributed.all_gather(by_rank, own)
    return torch.stack(by_rank).T.tolist()
