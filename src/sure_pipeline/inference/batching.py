"""Continuous batching: a finished row leaves the batch at once, and a waiting row takes its slot."""

import collections
import itertools
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from sure_pipeline.core.records import Finish
from sure_pipeline.inference.completions import Sampling
from sure_pipeline.inference.kv_cache import KVCache, needs_mask
from sure_pipeline.models import loader
from sure_pipeline.models.features import Tower
from sure_pipeline.models.inputs import image_inputs, positions_of
from sure_pipeline.models.tokenization import Encoded

# A prefill pass costs about as much for one prompt as for several, so wait until this share of the slots is free.
_SHARE_FREE_TO_REFILL = 1 / 8
# The token budget of one prefill pass. A CPU slows down once the activations no longer fit in its cache.
_TOKENS_READ_AT_ONCE = {"cpu": 512, "cuda": 16384}
_LEAST_PREFIX = 16


@dataclass(eq=False)
class Generation:
    index: int
    prompt: Encoded
    limit: int
    sampling: Sampling
    draws: random.Random
    tokens: list[int] = field(default_factory=list)
    finish: Finish | None = None
    position: torch.Tensor = field(init=False)
    """The position id of the last token that the model has processed."""


Pick = Callable[[torch.Tensor, Sequence[Generation]], None]
"""Appends each row's next token, chosen from its logits, and sets `finish` if that token is the row's last."""


class Batch:
    """Up to `size` rows that are decoded together. More may be appended to `waiting` between two steps.

    Rows that are given at the start may share a cached prefix, so no others may be added to such a batch.
    """

    @torch.inference_mode()
    def __init__(self, model: Any, tower: Tower, size: int, pick: Pick, rows: Sequence[Generation] = ()) -> None:
        self._model, self._tower, self._size, self._pick = model, tower, size, pick
        # Longest first, so that a lack of memory shows at once and the time left is never understated.
        self.waiting = collections.deque(sorted(rows, key=lambda row: -len(row.prompt.ids)))
        self._active: list[Generation] = []
        self._shared = 0 if needs_mask(model) or len(rows) < 2 else _shared_prefix(rows, model.config.image_token_id)
        room = max((len(row.prompt.ids) - self._shared + row.limit for row in rows), default=0)
        self._cache = KVCache(min(size, len(rows)), room)
        if self._shared:
            prefix = rows[0].prompt.ids[: self._shared]
            _forward(model, torch.tensor([prefix]), positions_of(model, prefix, []), self._cache.for_prefix(), 1)

    @torch.inference_mode()
    def step(self) -> list[Generation]:
        """Drops the rows that have a `finish`, and runs the model once. Returns the rows that got a token, if any."""
        model, active = self._model, self._active
        for slot in reversed(range(len(active))):
            if active[slot].finish:
                self._cache.free(slot)
                active[slot] = active[-1]
                active.pop()
        if self.waiting and (free := self._size - len(active)) >= self._size * _SHARE_FREE_TO_REFILL:
            tokens = 0 if needs_mask(model) else _TOKENS_READ_AT_ONCE[model.device.type]
            moved = _take(self.waiting, free, tokens, self._shared)
            active += moved
            self._pick(_read(model, self._tower, self._cache, moved, self._shared), moved)
        elif moved := list(active):
            self._pick(_step(model, self._cache, moved), moved)
        return moved


def _take(waiting: collections.deque[Generation], most: int, tokens: int, shared: int) -> list[Generation]:
    taken = [waiting.popleft()]
    while waiting and len(taken) < most and sum(len(row.prompt.ids) - shared for row in taken) < tokens:
        taken.append(waiting.popleft())
    return taken


def _read(model: Any, tower: Tower, slots: KVCache, rows: Sequence[Generation], shared: int) -> torch.Tensor:
    encoded = tower.encode(tower.fetch([picture for row in rows for picture in row.prompt.pictures]))
    features = [[encoded[picture.sha256] for picture in row.prompt.pictures] for row in rows]
    positions = [
        positions_of(model, row.prompt.ids, seen)[..., shared:] for row, seen in zip(rows, features, strict=True)
    ]
    for row, own in zip(rows, positions, strict=True):
        row.position = own[..., -1:]
    ids = torch.tensor([[token for row in rows for token in row.prompt.ids[shared:]]], device=model.device)
    lengths = [len(row.prompt.ids) - shared for row in rows]
    last = torch.tensor(lengths, device=model.device).cumsum(0) - 1
    seen = image_inputs(model, ids, [each for own in features for each in own])
    return _forward(model, ids, torch.cat(positions, -1), slots.for_prompts(lengths), last, **seen)[0]


def _step(model: Any, slots: KVCache, rows: Sequence[Generation]) -> torch.Tensor:
    for row in rows:
        row.position = row.position + 1
    ids, positions = torch.tensor([row.tokens[-1:] for row in rows]), torch.cat([row.position for row in rows], -2)
    with loader.small_products():
        return _forward(model, ids, positions, slots.for_next_tokens(model.device), 1)[:, 0]


def _forward(model: Any, ids: Any, positions: Any, attend: Any, keep: Any, **more: Any) -> torch.Tensor:
    placed = {"input_ids": ids.to(model.device), "position_ids": positions.to(model.device)}
    return torch.as_tensor(model(**placed, use_cache=False, attend=attend, logits_to_keep=keep, **more).logits)


def _shared_prefix(rows: Sequence[Generation], image_token: int) -> int:
    """Returns the common prefix's length, up to the first image: different images have the same token ids."""
    columns = zip(*(row.prompt.ids[:-1] for row in rows), strict=False)
    alike = itertools.takewhile(lambda tokens: len(set(tokens)) == 1 and tokens[0] != image_token, columns)
    return length if (length := len(list(alike))) >= _LEAST_PREFIX else 0
