"""Computes the weighted loss one chunk of tokens at a time, so that a batch's logits are never all in memory at once.

The loss is the sum, over the target tokens, of each one's weight times the KL divergence from the odds that it is to
learn to the model's own. For a token that is learned as it stands, those odds are certainty, and the divergence is the
usual cross-entropy. `method/targets.py` defines the weights, and `method/distillation.py` says when other odds apply.

torch's `linear_cross_entropy` has no per-token weights. Calling it once per distinct weight is over three times slower
than this module on a CPU in bf16, and rounds the loss to bf16.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

_LOGITS_PER_CHUNK = 2**25
_SMALLEST_PROBABILITY = 1e-30


@dataclass(frozen=True)
class Odds:
    """A distribution over the next token at each position. What probability is left over is that of any other token."""

    ids: torch.Tensor
    """The listed tokens, which all differ at one position. Shape: [positions, listed tokens]."""
    probabilities: torch.Tensor
    """Their probabilities, in the same shape."""

    def to(self, device: torch.device) -> "Odds":
        """Returns these odds on a device."""
        return Odds(self.ids.to(device), self.probabilities.to(device))


def certain_odds(targets: torch.Tensor, listed_tokens: int = 1) -> Odds:
    """Returns odds that give each target a probability of 1.

    Args:
        targets: The token at each position.
        listed_tokens: How many tokens to list at each position, to match the shape of other odds.
    """
    # The lowest ids fill the list, with a probability of 0. A target that is among them gives its place to id 0.
    ids = torch.arange(listed_tokens).repeat(len(targets), 1)
    ids[ids == targets[:, None]] = 0
    ids[:, 0] = targets
    probabilities = torch.zeros(ids.shape)
    probabilities[:, 0] = 1
    return Odds(ids, probabilities)


def tokens_per_chunk(vocabulary_size: int) -> int:
    """Returns how many tokens' logits to hold in fp32 at once."""
    return max(_LOGITS_PER_CHUNK // vocabulary_size, 1)


class ChunkedHead(torch.nn.Module):
    """Replaces the model's `lm_head`, and can return the loss in place of the logits.

    The loss needs the head's whole weight matrix. ZeRO-3 shards that matrix over the ranks, and gathers it only while
    its module's `forward` runs, so the loss has to be computed in there.
    """

    def __init__(self, head: torch.nn.Linear) -> None:
        super().__init__()
        assert head.bias is None, "no supported family has a bias here"  # A family is a model architecture.
        self.weight: torch.Tensor = head.weight
        self._targets: Odds | None = None
        self._token_weights: torch.Tensor | None = None

    @contextlib.contextmanager
    def computing_loss(self, targets: Odds, token_weights: torch.Tensor) -> Iterator[None]:
        """Makes the model's `logits` output, within this context, the weighted sum of the targets' losses.

        Args:
            targets: The odds to learn at each position that the model keeps logits for.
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
        return _WeightedDivergence.apply(hidden.flatten(0, -2), self.weight, self._targets, self._token_weights)


class _WeightedDivergence(torch.autograd.Function):
    """Computes the gradients during the forward pass, while each chunk's logits are still in memory."""

    @staticmethod
    def forward(
        context: Any, hidden: torch.Tensor, head: torch.Tensor, targets: Odds, token_weights: torch.Tensor
    ) -> torch.Tensor:
        # hidden: [tokens, width]. head: [vocabulary, width]. token_weights: [tokens].
        loss = hidden.new_zeros((), dtype=torch.float32)
        hidden_gradient = torch.empty_like(hidden)
        head_gradient = None
        if context.needs_input_grad[1]:  # Input 1 is `head`, which is frozen under LoRA.
            head_gradient = torch.zeros_like(head, dtype=torch.float32)

        chunk_size = tokens_per_chunk(vocabulary_size=len(head))
        for start in range(0, len(hidden), chunk_size):
            chunk = slice(start, start + chunk_size)
            log_probs = (hidden[chunk] @ head.T).float().log_softmax(-1)
            wanted = Odds(targets.ids[chunk], targets.probabilities[chunk])
            divergences, logits_gradient = _compare_odds(log_probs, wanted)

            # This is where the loss weights apply.
            loss += (divergences * token_weights[chunk]).sum()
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


def _compare_odds(log_probs: torch.Tensor, wanted: Odds) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns the KL divergence from the wanted odds to the model's at each position, and its gradient in the logits.

    The tokens that `wanted` does not list count as one outcome, *the rest*. To save memory, the gradient is built in
    the place of `log_probs`, which has the shape [positions, vocabulary].
    """
    listed_log_probs = log_probs.gather(-1, wanted.ids)
    unlisted_probabilities = log_probs.exp_().scatter_(-1, wanted.ids, 0)
    model_rest = unlisted_probabilities.sum(-1).clamp(min=_SMALLEST_PROBABILITY)
    wanted_rest = (1 - wanted.probabilities.sum(-1)).clamp(min=0)
    rest_ratio = wanted_rest / model_rest

    listed_terms = torch.xlogy(wanted.probabilities, wanted.probabilities) - wanted.probabilities * listed_log_probs
    divergences = listed_terms.sum(-1) + torch.xlogy(wanted_rest, rest_ratio)

    # A logit's gradient is the model's probability less the wanted one. For an unlisted token, the wanted one is the
    # model's own, scaled so that the rest adds up to what it should.
    gradient = unlisted_probabilities.mul_(1 - rest_ratio[:, None])
    gradient.scatter_(-1, wanted.ids, listed_log_probs.exp() - wanted.probabilities)
    return divergences, gradient
