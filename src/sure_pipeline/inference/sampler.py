"""Picks the next token for each row of a batch, where a row is one prompt that is being answered.

Each row has its own random generator, so its random draws do not depend on which other rows are in the batch.
"""

import random
from collections.abc import Sequence

import torch

from sure_pipeline.inference.completions import Sampling


def next_tokens(logits: torch.Tensor, sampling: Sampling, rngs: Sequence[random.Random]) -> torch.Tensor:
    """Samples one token for each row, and returns them with the shape (rows, 1).

    Args:
        logits: The model's output, of shape (rows, vocabulary).
        sampling: The temperature, top-k and top-p for all the rows. A temperature of 0 is greedy.
        rngs: A random generator for each row. Unless decoding is greedy, one number is drawn from each.
    """
    if not sampling.temperature:
        return logits.max(-1, keepdim=True).indices  # On a CPU in bf16, `argmax` takes six times as long.

    logits = logits.float()
    vocabulary_size = logits.shape[-1]
    if sampling.top_k and sampling.top_k < vocabulary_size:
        kth_largest = logits.topk(sampling.top_k).values[:, -1:]  # (rows, 1)
        logits = logits.masked_fill(logits < kth_largest, -torch.inf)
    # The maximum is subtracted first, so that dividing by a tiny temperature cannot overflow.
    logits = logits - logits.amax(-1, keepdim=True)
    probabilities = (logits / sampling.temperature).softmax(-1)  # (rows, vocabulary)

    if sampling.top_p < 1:
        probabilities, token_ids = probabilities.sort(descending=True, stable=True)
        # Keep the likeliest tokens, up to and including the one with which their total probability reaches top-p.
        mass_before = probabilities.cumsum(-1) - probabilities
        probabilities = probabilities * (mass_before < sampling.top_p)
        return token_ids.gather(-1, _sample_indices(probabilities, rngs))
    return _sample_indices(probabilities, rngs)


def _sample_indices(probabilities: torch.Tensor, rngs: Sequence[random.Random]) -> torch.Tensor:
    """Draws an index from each row of probabilities, which need not sum to 1. Returns the shape (rows, 1)."""
    cumulative = probabilities.cumsum(-1)
    totals = cumulative[:, -1:]
    # Pick a random point in (0, total], and find the first token whose cumulative probability reaches it. The point
    # is never 0, so a token with zero probability is never picked.
    fractions = torch.tensor([[1 - rng.random()] for rng in rngs], device=probabilities.device)
    return torch.searchsorted(cumulative, fractions * totals)
