"""An attention cache that grows in steps. The stock one copies itself for every token, which on a CPU is slow."""

from typing import Any

import torch
import transformers
from transformers.cache_utils import DynamicLayer

_ROOM = 32


class _RoomyLayer(DynamicLayer):
    keys: Any
    values: Any
    _view: torch.Tensor | None = None
    _buffers: tuple[torch.Tensor, ...] = ()

    def update(self, key_states: torch.Tensor, value_states: torch.Tensor, *_: Any, **__: Any) -> tuple[Any, Any]:
        start = self.get_seq_length()
        end = start + key_states.shape[-2]
        # Selecting or repeating rows replaces `keys`, which leaves the buffers behind.
        if not start or self.keys is not self._view or end > self._buffers[0].shape[-2]:
            joined = super().update(key_states, value_states)
            self._buffers = tuple(torch.nn.functional.pad(states, (0, 0, 0, _ROOM)) for states in joined)
        else:
            for buffer, states in zip(self._buffers, (key_states, value_states), strict=True):
                buffer[..., start:end, :] = states
        self.keys, self.values = (buffer[..., :end, :] for buffer in self._buffers)
        self._view = self.keys
        return self.keys, self.values


def roomy_cache(model: Any) -> Any:
    cache = transformers.DynamicCache(config=model.config)
    cache.layers = [_RoomyLayer() if type(layer) is DynamicLayer else layer for layer in cache.layers]
    return cache
