"""The KV cache for continuous batching. Each row has a slot, and a prefix that all rows share is stored once.

The continuous batching in transformers cannot be used, because it does not support images.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import transformers
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from sure_pipeline.models.families import family_in

_PLAIN, _MASKED = "slots", "masked_slots"
_SPARE_TOKENS = 128
_Pair = tuple[torch.Tensor, torch.Tensor]
Attend = Callable[..., torch.Tensor]


def needs_mask(model: Any) -> bool:
    """Returns whether the model's attention is not plain causal. If so, prompts are prefilled one at a time."""
    return family_in(model).whole_images or bool(getattr(model.config.get_text_config(), "sliding_window", None))


def install(model: Any) -> None:
    """Switches the model to this cache. `forward` then needs `attend=`, from one of the `KVCache.for_*` methods."""
    model.get_submodule(family_in(model).language_model).set_attn_implementation(
        _MASKED if needs_mask(model) else _PLAIN
    )


class KVCache:
    """The occupied slots are always the first ones. `lengths` holds each one's token count, without the prefix."""

    def __init__(self, count: int, room: int) -> None:
        self._count, self._room = count, room
        self._own: dict[int, _Pair] = {}
        self._prefix: dict[int, _Pair] = {}
        self.lengths: list[int] = []

    def for_prefix(self) -> Attend:
        def attend(module: Any, query: Any, key: Any, value: Any, _: Any, scaling: float, window: Any) -> Any:
            self._prefix[module.layer_idx] = key[0], value[0]
            return sdpa_attention_forward(module, query, key, value, None, scaling=scaling)[0]

        return attend

    def for_prompts(self, lengths: Sequence[int]) -> Attend:
        """Returns the attention for a prefill. The prompts come packed, unpadded, and take the next free slots."""
        first = len(self.lengths)
        self.lengths += lengths
        self._grow()

        def attend(module: Any, query: Any, key: Any, value: Any, mask: Any, scaling: float, window: Any) -> Any:
            stored, prefix, outputs = self._layer(module, key, value), self._prefix.get(module.layer_idx), []
            rows = zip(*(states.split(list(lengths), 2) for states in (query, key, value)), strict=True)
            for slot, (asked, *seen) in enumerate(rows, start=first):
                length = asked.shape[2]
                for buffer, states in zip(stored, seen, strict=True):
                    buffer[slot, :, :length] = states[0]
                if prefix:
                    seen = [torch.cat([before[None], own], 2) for before, own in zip(prefix, seen, strict=True)]
                    mask = asked.new_ones(1, 1, length, seen[0].shape[2], dtype=torch.bool).tril(prefix[0].shape[1])
                outputs.append(sdpa_attention_forward(module, asked, *seen, mask, scaling=scaling)[0])
            return torch.cat(outputs, 1)

        return attend

    def for_next_tokens(self, device: torch.device) -> Attend:
        """Returns the attention for a decoding step, which adds one token to each occupied slot."""
        ends = torch.tensor(self.lengths, device=device)
        self.lengths = [length + 1 for length in self.lengths]
        self._grow()
        count, longest = len(self.lengths), max(self.lengths)
        rows, ages = torch.arange(count, device=device), ends[:, None] - torch.arange(longest, device=device)
        masks: dict[int | None, torch.Tensor] = {}

        def attend(module: Any, query: Any, key: Any, value: Any, _: Any, scaling: float, window: int | None) -> Any:
            keys, values = (buffer[:count, :, :longest] for buffer in self._own[module.layer_idx])
            keys[rows, :, ends], values[rows, :, ends] = key[:, :, 0], value[:, :, 0]
            if window not in masks:
                hidden = (ages < 0) | (ages >= (window or longest))
                masks[window] = query.new_zeros(ages.shape).masked_fill(hidden, -torch.inf)[:, None, None]
            # Group the query heads that share a KV head. SDPA would copy the keys for each head at every token.
            grouped = query.reshape(count, keys.shape[1], -1, query.shape[-1]) * scaling
            output = _weighed(grouped, (keys, values), masks[window], self._prefix.get(module.layer_idx))
            return output.reshape(count, 1, query.shape[1], -1)

        return attend

    def free(self, slot: int) -> None:
        """Frees a slot by moving the last row into it, which keeps the occupied slots contiguous."""
        length = self.lengths.pop()
        if slot < (last := len(self.lengths)):
            self.lengths[slot] = length
            for buffer in (buffer for pair in self._own.values() for buffer in pair):
                buffer[slot, :, :length] = buffer[last, :, :length]

    def _grow(self) -> None:
        """Makes room for the slots in use, since a server does not know its requests in advance."""
        count = self._count if len(self.lengths) <= self._count else max(len(self.lengths), 2 * self._count)
        room = self._room if max(self.lengths) <= self._room else max(self.lengths) + _SPARE_TOKENS
        if (count, room) != (self._count, self._room):
            padding = (0, 0, 0, room - self._room, 0, 0, 0, count - self._count)
            for layer, (keys, values) in self._own.items():
                self._own[layer] = torch.nn.functional.pad(keys, padding), torch.nn.functional.pad(values, padding)
            self._count, self._room = count, room

    def _layer(self, module: Any, key: torch.Tensor, value: torch.Tensor) -> _Pair:
        if module.layer_idx not in self._own:
            # Fill with zeros: uninitialized memory may hold NaN, which an attention weight of zero does not cancel.
            keys, values = (
                each.new_zeros(self._count, each.shape[1], self._room, each.shape[3]) for each in (key, value)
            )
            self._own[module.layer_idx] = keys, values
        return self._own[module.layer_idx]


def _weighed(query: torch.Tensor, own: _Pair, mask: torch.Tensor, prefix: _Pair | None) -> torch.Tensor:
    scores = [query @ own[0].mT + mask]
    if prefix is None:
        return scores[0].softmax(-1, dtype=torch.float32).to(query.dtype) @ own[1]
    scores.insert(0, torch.einsum("bhgd,htd->bhgt", query, prefix[0]))
    weights = torch.cat(scores, -1).softmax(-1, dtype=torch.float32).to(query.dtype)
    on_prefix, on_own = weights.split([each.shape[-1] for each in scores], -1)
    return torch.einsum("bhgt,htd->bhgd", on_prefix, prefix[1]).add(on_own @ own[1])


def _attention(*given: Any, attend: Attend, scaling: float, sliding_window: Any = None, **_: Any) -> tuple[Any, None]:
    return attend(*given, scaling, sliding_window), None


transformers.AttentionInterface.register(_PLAIN, _attention)
transformers.AttentionInterface.register(_MASKED, _attention)
transformers.AttentionMaskInterface.register(_PLAIN, lambda *_, **__: None)
transformers.AttentionMaskInterface.register(_MASKED, sdpa_mask)
