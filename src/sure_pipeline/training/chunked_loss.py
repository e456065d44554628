"""Computes the loss one chunk of tokens at a time, so that a batch's logits are never all in memory at once.

torch's `linear_cross_entropy` has no per-token weights. Calling it once per distinct weight is over three times slower
than this module on a CPU in bf16, and rounds the loss to bf16.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

_LOGITS_PER_CHUNK = 2**25


class ChunkedHead(torch.nn.Module):
    """Replaces `lm_head` and computes the loss, because ZeRO-3 gathers a weight only inside its module's `forward`."""

    def __init__(self, head: torch.nn.Linear) -> None:
        super().__init__()
        assert head.bias is None, "no supported family has a bias here"
        self.weight: torch.Tensor = head.weight
        self._task: tuple[torch.Tensor, torch.Tensor] | None = None

    @contextlib.contextmanager
    def scoring(self, targets: torch.Tensor, weights: torch.Tensor) -> Iterator[None]:
        """Within this context, the model's `logits` output is the weighted sum of the targets' losses."""
        self._task = targets, weights
        try:
            yield
        finally:
            self._task = None

    def forward(self, hidden: torch.Tensor) -> Any:
        if self._task is None:
            return torch.nn.functional.linear(hidden, self.weight)
        return _Loss.apply(hidden.flatten(0, -2), self.weight, *self._task)


class _Loss(torch.autograd.Function):
    """Computes the gradients during the forward pass, while each chunk's logits are still in memory."""

    @staticmethod
    def forward(
        context: Any, hidden: torch.Tensor, head: torch.Tensor, targets: torch.Tensor, weights: torch.Tensor
    ) -> torch.Tensor:
        loss = hidden.new_zeros((), dtype=torch.float32)
        by_hidden = torch.empty_like(hidden)
        by_head = torch.zeros_like(head, dtype=torch.float32) if context.needs_input_grad[1] else None
        size = max(_LOGITS_PER_CHUNK // len(head), 1)
        for start in range(0, len(hidden), size):
            span = slice(start, start + size)
            scores = (hidden[span] @ head.T).float().log_softmax(-1)
            right = torch.arange(len(scores), device=scores.device), targets[span]
            loss -= (scores[right] * weights[span]).sum()
            scores.exp_()[right] -= 1
            slopes = scores.mul_(weights[span, None]).to(head.dtype)
            by_hidden[span] = slopes @ head
            if by_head is not None:
                by_head += slopes.T @ hidden[span]
        context.gradients, context.dtype = (by_hidden, by_head), head.dtype
        return loss

    @staticmethod
    def backward(context: Any, *outer: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        by_hidden, by_head = context.gradients
        del context.gradients
        return by_hidden * outer[0], None if by_head is None else by_head.mul_(outer[0]).to(context.dtype), None, None
