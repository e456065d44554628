"""Fits a step's rows into memory: splits them into batches, and decides how many layers recompute their activations.

*Activations* are the values that the forward pass keeps for the backward pass. Their size grows with a batch's tokens.
A layer that *recomputes* keeps only its input, and runs a second time in the backward pass (gradient checkpointing).
That is slow, so it is used only for a row that does not fit even alone. The loss does not depend on either choice.

This module imports no torch. `memory.py` measures the device, and builds the `Budget`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

# What one layer keeps for a token, in multiples of its two widths. The MLP keeps its gate before and after the
# activation function, its up projection, and their product. The norms and the attention keep the rest. These match the
# peak of a 7B model with stock layers. With `fused_layers.py` it takes less.
_VALUES_PER_INTERMEDIATE_UNIT = 4
_VALUES_PER_HIDDEN_UNIT = 12


@dataclass(frozen=True)
class ActivationSize:
    """The shape of a language model, as far as it decides the size of its activations."""

    layers: int
    hidden_size: int
    intermediate_size: int
    """The width of each layer's MLP."""
    bytes_per_value: int

    def bytes_for(self, tokens: float, recomputed_layers: int) -> float:
        """Returns the most bytes that the activations of a batch take at any one time."""
        whole_layer = (
            _VALUES_PER_INTERMEDIATE_UNIT * self.intermediate_size + _VALUES_PER_HIDDEN_UNIT * self.hidden_size
        )
        # One more layer counts as whole: the backward pass holds the gradients of one, or recomputes one.
        whole_layers = self.layers - recomputed_layers + 1
        values_per_token = whole_layers * whole_layer + recomputed_layers * self.hidden_size
        return tokens * values_per_token * self.bytes_per_value


@dataclass(frozen=True)
class Budget:
    """What one batch may take on one device."""

    size: ActivationSize
    max_bytes: float
    """The memory that is left for activations."""
    max_rows: int | None
    """`train.batch_size`. None is no limit."""
    recompute: bool | None
    """`train.gradient_checkpointing`: in all layers, in none, or (None) in as few as a batch needs."""

    @property
    def max_tokens(self) -> int:
        """The most tokens in a batch of several rows."""
        return int(self.max_bytes / self.size.bytes_for(1, self.count_recomputed_layers(tokens=0)))

    @property
    def max_recomputed_layers(self) -> int:
        """The most layers that the settings allow to recompute."""
        if self.recompute is False:
            return 0
        return self.size.layers

    def count_recomputed_layers(self, tokens: int) -> int:
        """Returns the fewest layers that must recompute for a batch to fit, or the most that may if it never fits."""
        if self.recompute is None:
            for layers in range(self.size.layers):
                if self.size.bytes_for(tokens, layers) <= self.max_bytes:
                    return layers
        return self.max_recomputed_layers

    def split(self, lengths: Sequence[int], min_batches: int = 1) -> list[list[int]]:
        """Splits rows into a few batches of about equal size that fit. A row that is too long gets a batch to itself.

        Args:
            lengths: The number of tokens in each row.
            min_batches: The fewest batches to return. If there are fewer rows, some batches are empty.

        Returns:
            Each batch's rows, as indices into `lengths`, in their given order.
        """
        batch_count = min_batches
        if self.max_rows:
            batch_count = max(batch_count, math.ceil(len(lengths) / self.max_rows))
        while True:  # It ends at one row to a batch, if not before.
            batches = self._deal(lengths, batch_count)
            if all(len(batch) <= 1 or _count_tokens(batch, lengths) <= self.max_tokens for batch in batches):
                return [sorted(batch) for batch in batches]
            batch_count += 1

    def _deal(self, lengths: Sequence[int], batch_count: int) -> list[list[int]]:
        """Gives each row, the longest first, to the batch with the fewest tokens among those that may take a row."""
        batches: list[list[int]] = [[] for _ in range(batch_count)]
        for row in sorted(range(len(lengths)), key=lambda row: -lengths[row]):
            open_batches = [batch for batch in batches if len(batch) != self.max_rows]
            smallest = min(open_batches, key=lambda batch: _count_tokens(batch, lengths))
            smallest.append(row)
        return batches


def _count_tokens(batch: list[int], lengths: Sequence[int]) -> int:
    return sum(lengths[row] for row in batch)
