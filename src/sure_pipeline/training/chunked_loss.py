"""Computes the weighted loss one chunk of tokens at a time, so that a batch's logits are never all in memory at once.

The loss is the sum of each target token's cross-entropy times that token's weight. `method/targets.py` defines the
weights, `steps.py` passes them in, and `_WeightedCrossEntropy.forward` below does the multiplication.

torch's `linear_cross_entropy` has no per-token weights. Calling it once per distinct weight is over three times slower
than this module on a CPU in bf16, and rounds the loss to bf16.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

_LOGITS_PER_CHUNK = 2**25


class ChunkedHead(torch.nn.Module):
    """Replaces the model's `lm_head`, and can return the loss in place of the logits.

    The loss needs the head's whole weight matrix. ZeRO-3 shards that matrix over the ranks, and gathers it only while
    its module's `forward` runs, so the loss has to be computed in there.
    """

    def __init__(self, head: torch.nn.Linear) -> None:
        super().__init__()
        assert head.bias is None, "no supported family has a bias here"  # A family is a model architecture.
        self.weight: torch.Tensor = head.weight
        self._targets: torch.Tensor | None = None
        self._token_weights: torch.Tensor | None = None

    @contextlib.contextmanager
    def computing_loss(self, targets: torch.Tensor, token_weights: torch.Tensor) -> Iterator[None]:
        """Makes the model's `logits` output, within this context, the weighted sum of the targets' losses.

        Args:
            targets: The token to predict at each position that the model keeps logits for.
            token_weights: The loss weight of each target.
        """
        self._targets = targets
        self._token_weights = token_weights
        try:
            yield
        finally:
            self._targets = None
            self._token_weights = None

    def forward(self, hidden: torch.Tensor) -> Any:
        """Returns the logits or, within `computing_loss`, the loss."""
        if self._targets is None:
            return torch.nn.functional.linear(hidden, self.weight)
        return _WeightedCrossEntropy.apply(hidden.flatten(0, -2), self.weight, self._targets, self._token_weights)


class _WeightedCrossEntropy(torch.autograd.Function):
    """Computes the gradients during the forward pass, while each chunk's logits are still in memory."""

    @staticmethod
    def forward(
        context: Any, hidden: torch.Tensor, head: torch.Tensor, targets: torch.Tensor, token_weights: torch.Tensor
    ) -> torch.Tensor:
        # hidden: [tokens, width]. head: [vocabulary, width]. targets and token_weights: [tokens].
        loss = hidden.new_zeros((), dtype=torch.float32)
        hidden_gradient = torch.empty_like(hidden)
        head_gradient = None
        if context.needs_input_grad[1]:  # Input 1 is `head`, which is frozen under LoRA.
            head_gradient = torch.zeros_like(head, dtype=torch.float32)

        vocabulary_size = len(head)
        tokens_per_chunk = max(_LOGITS_PER_CHUNK // vocabulary_size, 1)
        for start in range(0, len(hidden), tokens_per_chunk):
            chunk = slice(start, start + tokens_per_chunk)
            log_probs = (hidden[chunk] @ head.T).float().log_softmax(-1)
            positions = torch.arange(len(log_probs), device=log_probs.device)
            target_log_probs = log_probs[positions, targets[chunk]]
            # This is where the loss weights apply. A token's cross-entropy is minus its target's log-probability.
            loss -= (target_log_probs * token_weights[chunk]).sum()

            # The gradient of the logits is weight * (softmax - one_hot(target)). It is built in place, to save memory.
            logits_gradient = log_probs.exp_()
            logits_gradient[positions, targets[chunk]] -= 1
            logits_gradient = logits_gradient.mul_(token_weights[chunk, None]).to(head.dtype)
            hidden_gradient[chunk] = logits_gradient @ head
            if head_gradient is not None:
                head_gradient += logits_gradient.T @ hidden[chunk]

        context.gradients = (hidden_gradient, head_gradient)
        context.head_dtype = head.dtype
        return loss

    @staticmethod
    def backward(context: Any, *output_gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        loss_gradient = output_gradients[0]
        hidden_gradient, head_gradient = context.gradients  # `forward` computed them, so they only need scaling.
        del context.gradients
        if head_gradient is not None:
            head_gradient = head_gradient.mul_(loss_gradient).to(context.head_dtype)
        # One gradient for each input of `forward`. The targets and the token weights have none.
        return hidden_gradient * loss_gradient, head_gradient, None, None
