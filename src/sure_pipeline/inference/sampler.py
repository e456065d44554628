"""Picks each row's next token. Each row has its own random generator, so batching does not change its answer."""

import random
from collections.abc import Sequence

import torch

from sure_pipeline.inference.completions import Sampling


def next_tokens(logits: torch.Tensor, sampling: Sampling, draws: Sequence[random.Random]) -> torch.Tensor:
    """Returns tokens of shape (rows, 1), sampled from logits of shape (rows, vocabulary)."""
    if not sampling.temperature:
        return logits.argmax(-1, keepdim=True)
    logits = logits.float()
    if sampling.top_k and sampling.top_k < logits.shape[-1]:
        logits = logits.masked_fill(logits < logits.topk(sampling.top_k).values[:, -1:], -torch.inf)
    chances, order = ((logits - logits.amax(-1, keepdim=True)) / sampling.temperature).softmax(-1), None
    if sampling.top_p < 1:
        chances, order = chances.sort(descending=True, stable=True)
        chances = chances * (chances.cumsum(-1) - chances < sampling.top_p)
    totals = chances.cumsum(-1)
    # Each point lies in (0, total], so a token with zero probability is never picked.
    points = torch.tensor([[1 - each.random()] for each in draws], device=logits.device) * totals[:, -1:]
    places = torch.searchsorted(totals, points)
    return places if order is None else order.gather(-1, places)
