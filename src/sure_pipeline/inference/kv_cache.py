"""The KV cache for continuous batching, which `batching.py` drives.

Each *row* (a prompt that is being answered) has a *slot* in the cache, and a prefix that all rows share is stored once.
The continuous batching in transformers cannot be used, because it does not support images.

The cache does the attention itself. After `install`, each call of the model takes `attend=`, a function from one of
the `KVCache.for_*` methods, and every attention layer calls it with its new queries, keys and values:

    query:       (sequences, heads, tokens, head_dim)
    key, value:  (sequences, kv_heads, tokens, head_dim)
    the result:  (sequences, tokens, heads, head_dim)
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from sure_pipeline.models.families import get_family, needs_mask

# The two names under which this attention is registered with transformers. Under `_MASKED_ATTENTION`, transformers
# also builds the model's own attention mask and passes it in. Under `_CAUSAL_ATTENTION`, the mask is None.
_CAUSAL_ATTENTION = "slots"
_MASKED_ATTENTION = "masked_slots"

AttentionFn = Callable[[Any, Tensor, Tensor, Tensor, Tensor | None, float, int | None], Tensor]
"""Takes an attention layer, its query, key and value, the mask, the scaling factor, and the sliding window's size."""


class _KeysAndValues(NamedTuple):
    keys: Tensor
    values: Tensor


def install(model: Any) -> None:
    """Switches the model to this cache. `forward` then needs `attend=`, from one of the `KVCache.for_*` methods."""
    language_model = model.get_submodule(get_family(model).language_model)
    if needs_mask(model):
        language_model.set_attn_implementation(_MASKED_ATTENTION)
    else:
        language_model.set_attn_implementation(_CAUSAL_ATTENTION)


class KVCache:
    """The keys and values of a batch's rows, for every layer. The occupied slots are always the first ones."""

    def __init__(self) -> None:
        self.num_slots = 0
        self.slot_length = 0
        # By layer, each of shape (num_slots, kv_heads, slot_length, head_dim).
        self._slots: dict[int, _KeysAndValues] = {}
        # By layer, each of shape (kv_heads, prefix_length, head_dim).
        self._prefix: dict[int, _KeysAndValues] = {}
        # The number of tokens in each occupied slot, not counting the prefix.
        self._lengths: list[int] = []

    def for_prefix(self) -> AttentionFn:
        """Returns the attention for the prefix that all rows share, which comes as one sequence.

        `batching.py` shares no prefix for a model that `needs_mask`. So wherever there is a prefix, here and in the
        other methods, the attention is plain causal and has no sliding window.
        """

        def attend(
            module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Any, scaling: float, window: int | None
        ) -> Tensor:
            self._prefix[module.layer_idx] = _KeysAndValues(key[0], value[0])
            # With None as the mask, the attention is causal.
            output: Tensor = sdpa_attention_forward(module, query, key, value, None, scaling=scaling)[0]
            return output

        return attend

    def for_prompts(self, lengths: list[int]) -> AttentionFn:
        """Returns the attention for a prefill of prompts with these lengths.

        The prompts come packed into one sequence without padding, and take the next free slots. `resize` must
        have made room for them and for their answers.
        """
        first_slot = len(self._lengths)
        self._lengths.extend(lengths)

        def attend(
            module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Any, scaling: float, window: int | None
        ) -> Tensor:
            slots = self._get_or_create_slots(module.layer_idx, key, value)
            prefix = self._prefix.get(module.layer_idx)
            queries = query.split(lengths, dim=2)
            keys = key.split(lengths, dim=2)
            values = value.split(lengths, dim=2)

            outputs = []
            for index, length in enumerate(lengths):
                row_query = queries[index]  # (1, heads, length, head_dim)
                row_key = keys[index]  # (1, kv_heads, length, head_dim)
                row_value = values[index]
                slots.keys[first_slot + index, :, :length] = row_key[0]
                slots.values[first_slot + index, :, :length] = row_value[0]
                # `mask` is None unless the model `needs_mask`. Then `batching.py` passes only one prompt at a time,
                # and the mask already applies any sliding window.
                row_mask = mask
                if prefix is not None:
                    row_key = torch.cat([prefix.keys[None], row_key], dim=2)
                    row_value = torch.cat([prefix.values[None], row_value], dim=2)
                    # Each token sees the whole prefix, and its own row up to itself.
                    prefix_length = prefix.keys.shape[1]
                    row_mask = row_query.new_ones(1, 1, length, prefix_length + length, dtype=torch.bool)
                    row_mask = row_mask.tril(diagonal=prefix_length)
                output, _ = sdpa_attention_forward(module, row_query, row_key, row_value, row_mask, scaling=scaling)
                outputs.append(output)
            return torch.cat(outputs, dim=1)

        return attend

    def for_next_tokens(self, device: torch.device) -> AttentionFn:
        """Returns the attention for a decoding step on `device`, which adds one token to each occupied slot."""
        new_positions = torch.tensor(self._lengths, device=device)  # (rows,): where in its slot each new token goes
        self._lengths = [length + 1 for length in self._lengths]
        num_rows = len(self._lengths)
        max_length = max(self._lengths)
        row_indices = torch.arange(num_rows, device=device)
        # (rows, max_length): how far each position lies before the row's new token. It is negative in the padding.
        distances = new_positions[:, None] - torch.arange(max_length, device=device)
        # Layers with the same window share one mask.
        mask_by_window: dict[int | None, Tensor] = {}

        def attend(
            module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Any, scaling: float, window: int | None
        ) -> Tensor:
            slots = self._slots[module.layer_idx]
            keys = slots.keys[:num_rows, :, :max_length]  # (rows, kv_heads, max_length, head_dim)
            values = slots.values[:num_rows, :, :max_length]
            keys[row_indices, :, new_positions] = key[:, :, 0]
            values[row_indices, :, new_positions] = value[:, :, 0]

            # transformers knows nothing of the slots, so its `mask` is ignored. A `window` of None hides only padding.
            if window not in mask_by_window:
                is_padding = distances < 0
                is_outside_window = distances >= (window or max_length)
                is_hidden = is_padding | is_outside_window
                additive_mask = query.new_zeros(distances.shape).masked_fill(is_hidden, -torch.inf)
                mask_by_window[window] = additive_mask[:, None, None]  # (rows, 1, 1, max_length)

            # The query heads that share a KV head are passed as if they were several tokens of one head. Otherwise the
            # keys would be copied for each query head, at every step.
            _, num_heads, _, head_dim = query.shape
            num_kv_heads = keys.shape[1]
            grouped_query = query.reshape(num_rows, num_kv_heads, -1, head_dim)
            row_mask = mask_by_window[window]
            prefix = self._prefix.get(module.layer_idx)
            if prefix is None:
                output = scaled_dot_product_attention(grouped_query, keys, values, row_mask, scale=scaling)
            else:
                output = _attend_with_prefix(grouped_query.float() * scaling, keys, values, row_mask, prefix)
            return output.reshape(num_rows, 1, num_heads, -1)

        return attend

    def free(self, slot: int) -> None:
        """Frees a slot by moving the last row into it, which keeps the occupied slots contiguous.

        The caller must move that row in its own list of rows too.
        """
        last_slot = len(self._lengths) - 1
        length = self._lengths.pop()
        if slot == last_slot:
            return
        self._lengths[slot] = length
        for layer in self._slots.values():
            layer.keys[slot, :, :length] = layer.keys[last_slot, :, :length]
            layer.values[slot, :, :length] = layer.values[last_slot, :, :length]

    def resize(self, num_slots: int, slot_length: int) -> None:
        """Changes the number of slots and their length in tokens. The rows that are there must still fit."""
        # The padding before and after each dimension, from the last: head_dim, tokens, kv_heads, slots. A negative
        # padding cuts.
        padding = (0, 0, 0, slot_length - self.slot_length, 0, 0, 0, num_slots - self.num_slots)
        for layer_index, layer in self._slots.items():
            self._slots[layer_index] = _KeysAndValues(
                torch.nn.functional.pad(layer.keys, padding), torch.nn.functional.pad(layer.values, padding)
            )
        self.num_slots = num_slots
        self.slot_length = slot_length

    def _get_or_create_slots(self, layer_index: int, key: Tensor, value: Tensor) -> _KeysAndValues:
        """Returns a layer's slots. New ones take their heads, dtype and device from `key` and `value`."""
        if layer_index not in self._slots:
            # Fill with zeros: uninitialized memory may hold NaN, which an attention weight of zero does not cancel.
            keys = key.new_zeros(self.num_slots, key.shape[1], self.slot_length, key.shape[3])
            values = value.new_zeros(self.num_slots, value.shape[1], self.slot_length, value.shape[3])
            self._slots[layer_index] = _KeysAndValues(keys, values)
        return self._slots[layer_index]


def _attend_with_prefix(query: Tensor, keys: Tensor, values: Tensor, mask: Tensor, prefix: _KeysAndValues) -> Tensor:
    """Attends from one new token in each row to the shared prefix and to the row's own tokens.

    Args:
        query: (rows, kv_heads, group, head_dim), scaled and in fp32. A group is the query heads that share a KV head.
        keys: (rows, kv_heads, tokens, head_dim).
        values: (rows, kv_heads, tokens, head_dim).
        mask: (rows, 1, 1, tokens). It is added to the scores.
        prefix: Keys and values of shape (kv_heads, prefix_length, head_dim).

    Returns:
        A tensor of the query's shape, and of the values' dtype.
    """
    # The scores need fp32. In a model such as Qwen2.5 they reach the hundreds, where bf16 moves in whole numbers.
    row_scores = query @ keys.float().mT + mask  # (rows, kv_heads, group, tokens)
    # In the einsums, b is a row, h a KV head, g a query head in its group, t a token of the prefix, and d head_dim.
    prefix_scores = torch.einsum("bhgd,htd->bhgt", query, prefix.keys.float())
    scores = torch.cat([prefix_scores, row_scores], dim=-1)
    weights = scores.softmax(-1).to(values.dtype)
    prefix_weights, row_weights = weights.split([prefix_scores.shape[-1], row_scores.shape[-1]], dim=-1)
    prefix_output = torch.einsum("bhgt,htd->bhgd", prefix_weights, prefix.values)
    return prefix_output.add(row_weights @ values)


def _attention_forward(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    *,
    attend: AttentionFn,
    scaling: float,
    sliding_window: int | None = None,
    **unused: Any,
) -> tuple[Tensor, None]:
    """Calls the `attend` that the model was given. The None stands for the attention weights."""
    return attend(module, query, key, value, mask, scaling, sliding_window), None


def _build_no_mask(*args: Any, **kwargs: Any) -> None:
    return None


transformers.AttentionInterface.register(_CAUSAL_ATTENTION, _attention_forward)
transformers.AttentionInterface.register(_MASKED_ATTENTION, _attention_forward)
transformers.AttentionMaskInterface.register(_CAUSAL_ATTENTION, _build_no_mask)
transformers.AttentionMaskInterface.register(_MASKED_ATTENTION, sdpa_mask)
