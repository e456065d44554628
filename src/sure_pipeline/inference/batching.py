"""Continuous batching: a finished row leaves the batch at once, and a waiting row takes its slot.

A *row* (a `Generation`) is one prompt that is being answered, and its *slot* is its place in the KV cache. Each step
runs the model once, in one of two ways. A *prefill* reads the prompts of the rows that join the batch, packed into one
sequence. A *decoding step* reads the last token of every active row. Both give each row that they read its next token.
"""

import collections
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from sure_pipeline.core.records import Finish, Picture
from sure_pipeline.inference.batch_limits import count_rows_that_fit
from sure_pipeline.inference.completions import Sampling
from sure_pipeline.inference.kv_cache import AttentionFn, KVCache
from sure_pipeline.models import loader
from sure_pipeline.models.families import needs_mask
from sure_pipeline.models.features import Features, ImageFeaturizer
from sure_pipeline.models.inputs import build_image_inputs, build_position_ids
from sure_pipeline.models.tokenization import Encoded

# A prefill costs about as much for one prompt as for several, so wait until this fraction of the slots is free.
_MIN_FREE_FRACTION = 1 / 8
# The token budget of one prefill, by device. A CPU slows down once the activations no longer fit in its cache.
_PREFILL_TOKEN_BUDGET = {"cpu": 512, "cuda": 16384}
_MIN_SHARED_PREFIX_TOKENS = 16


@dataclass(eq=False)
class Generation:
    """One row of a batch: a prompt, and the tokens that have been generated for it so far."""

    index: int
    """The index of the prompt in the caller's list."""
    prompt: Encoded
    max_new_tokens: int
    sampling: Sampling
    rng: random.Random
    tokens: list[int] = field(default_factory=list)
    finish: Finish | None = None
    next_budget_check: int = 0
    """The length before which the row cannot have used up `sampling.budget`."""
    position: torch.Tensor = field(init=False)
    """The position id of the last token that the model has processed. It is unset until the row's prefill.

    Its shape is (1, 1). For Qwen-VL it is (4, 1, 1), with one id each for sequence, time, height and width.
    """


PickTokens = Callable[[torch.Tensor, Sequence[Generation]], None]
"""Takes logits of shape (rows, vocabulary). Appends each row's next token, and sets `finish` if that is its last."""


class Batch:
    """Rows that are decoded together. More may be appended to `waiting` between two steps."""

    @torch.inference_mode()
    def __init__(
        self, model: Any, featurizer: ImageFeaturizer, size: int, pick: PickTokens, rows: Sequence[Generation] = ()
    ) -> None:
        """Queues the rows, and runs the model on any prefix that all their prompts share, such as a system prompt.

        Args:
            model: A transformers model that `kv_cache.install` has switched to this package's own KV cache.
            featurizer: Computes the model's image features.
            size: The most rows that are decoded at once.
            pick: Chooses the next tokens.
            rows: The rows to generate. Give either all the rows here, or none here and append them to `waiting`.
                The prefix that these rows share is cached once, and a row added later might not start with it.
        """
        self._model = model
        self._featurizer = featurizer
        self._size = size
        self._pick = pick
        # The longest prompts go first, so that a lack of memory shows at once, and so that an estimate of the time left
        # is never too low.
        self.waiting = collections.deque(sorted(rows, key=lambda row: -len(row.prompt.ids)))
        # A row's index in this list is its slot in the KV cache.
        self._active: list[Generation] = []

        self._prefix_length = 0
        # The attention over a shared prefix is plain causal. A model that `needs_mask` therefore shares none: it has a
        # sliding window, or attends both ways within an image.
        if len(rows) > 1 and not needs_mask(model):
            self._prefix_length = _shared_prefix_length(rows, model.config.image_token_id)
        self._cache = KVCache()
        if self._prefix_length:
            prefix = rows[0].prompt.ids[: self._prefix_length]
            positions = build_position_ids(model, prefix, features=[])
            # This only fills the cache. To transformers, `logits_to_keep=0` would mean all the logits.
            self._forward(torch.tensor([prefix]), positions, self._cache.for_prefix(), logits_to_keep=1)

    @torch.inference_mode()
    def step(self) -> list[Generation]:
        """Drops the rows that have a `finish`, and runs the model once.

        Returns the rows that got a token. There are none once every row has finished.
        """
        self._drop_finished_rows()
        free_slots = self._size - len(self._active)
        if free_slots >= self._size * _MIN_FREE_FRACTION and self._next_row_fits():
            rows = self._admit_waiting_rows()
            self._make_room()
            logits = self._prefill(rows)
        elif self._active:
            rows = list(self._active)
            logits = self._decode(rows)
        else:
            return []
        self._pick(logits, rows)
        return rows

    def _drop_finished_rows(self) -> None:
        """Frees each finished row's slot by moving the last row into it, both in `_active` and in the KV cache."""
        for slot in reversed(range(len(self._active))):
            if self._active[slot].finish:
                self._cache.free(slot)
                self._active[slot] = self._active[-1]
                self._active.pop()

    def _next_row_fits(self) -> bool:
        """Returns whether a row is waiting, and the batch has room for it."""
        if not self.waiting:
            return False
        rows = [*self._active, self.waiting[0]]
        return len(rows) <= count_rows_that_fit(self._size, self._slot_length_for(rows))

    def _admit_waiting_rows(self) -> list[Generation]:
        """Makes waiting rows active, and returns them: at least one, and more until a prefill's budget is used up."""
        token_budget = _PREFILL_TOKEN_BUDGET[self._model.device.type]
        rows = []
        num_tokens = 0
        while num_tokens < token_budget and self._next_row_fits():
            row = self.waiting.popleft()
            self._active.append(row)
            rows.append(row)
            num_tokens += self._tokens_to_prefill(row)
            if needs_mask(self._model):
                # transformers would build one mask for the whole packed sequence, so such prompts cannot be packed.
                break
        return rows

    def _make_room(self) -> None:
        """Resizes the KV cache, unless it already has room for the active rows and their answers."""
        slot_length = self._slot_length_for(self._active)
        if len(self._active) <= self._cache.num_slots and slot_length <= self._cache.slot_length:
            return
        # Resizing copies the cache, so it gets slots to spare for the rows that are waiting or may still come.
        wanted_slots = 2 * (len(self._active) + len(self.waiting))
        self._cache.resize(min(wanted_slots, count_rows_that_fit(self._size, slot_length)), slot_length)

    def _slot_length_for(self, rows: Sequence[Generation]) -> int:
        return max(self._tokens_to_prefill(row) + row.max_new_tokens for row in rows)

    def _tokens_to_prefill(self, row: Generation) -> int:
        return len(row.prompt.ids) - self._prefix_length

    def _prefill(self, rows: Sequence[Generation]) -> torch.Tensor:
        """Runs the model on the rows' prompts. Returns the logits of their first tokens, as (rows, vocabulary)."""
        model = self._model
        pictures: list[Picture] = []
        for row in rows:
            pictures.extend(row.prompt.pictures)
        features_by_digest = self._featurizer.encode(self._featurizer.fetch(pictures))

        packed_ids: list[int] = []
        packed_features: list[Features] = []
        row_positions = []
        lengths = []
        for row in rows:
            features = [features_by_digest[picture.sha256] for picture in row.prompt.pictures]
            positions = build_position_ids(model, row.prompt.ids, features)[..., self._prefix_length :]
            row.position = positions[..., -1:]
            packed_ids.extend(row.prompt.ids[self._prefix_length :])
            packed_features.extend(features)
            row_positions.append(positions)
            lengths.append(self._tokens_to_prefill(row))

        input_ids = torch.tensor([packed_ids], device=model.device)  # (1, tokens)
        last_token_indices = torch.tensor(lengths, device=model.device).cumsum(0) - 1  # (rows,)
        image_arguments = build_image_inputs(model, input_ids, packed_features)
        position_ids = torch.cat(row_positions, dim=-1)  # (1, tokens), or (4, 1, tokens)
        attend = self._cache.for_prompts(lengths)
        logits = self._forward(input_ids, position_ids, attend, logits_to_keep=last_token_indices, **image_arguments)
        return logits[0]

    def _decode(self, rows: Sequence[Generation]) -> torch.Tensor:
        """Runs the model on each row's last token. Returns the logits of the next ones, as (rows, vocabulary)."""
        for row in rows:
            row.position = row.position + 1
        input_ids = torch.tensor([row.tokens[-1:] for row in rows])  # (rows, 1)
        position_ids = torch.cat([row.position for row in rows], dim=-2)  # (rows, 1), or (4, rows, 1)
        with loader.mkl_matmul():  # On a CPU, MKL is faster for the tiny matrix products of decoding.
            attend = self._cache.for_next_tokens(self._model.device)
            logits = self._forward(input_ids, position_ids, attend, logits_to_keep=1)
        return logits[:, 0]

    def _forward(
        self,
        input_ids: torch.Tensor,
        position_ids: torch.Tensor,
        attend: AttentionFn,
        logits_to_keep: int | torch.Tensor,
        **image_arguments: Any,
    ) -> torch.Tensor:
        """Runs the model, and returns logits of shape (sequences, kept tokens, vocabulary)."""
        logits: torch.Tensor = self._model(
            input_ids=input_ids.to(self._model.device),
            position_ids=position_ids.to(self._model.device),
            use_cache=False,  # This is transformers' own cache. `attend` reads and writes ours.
            attend=attend,
            logits_to_keep=logits_to_keep,
            **image_arguments,
        ).logits
        return logits


def _shared_prefix_length(rows: Sequence[Generation], image_token: int) -> int:
    """Returns the length of the prefix that all the prompts share, or 0 if it is too short to be worth sharing."""
    # The prefix never includes a prompt's last token, because the prefill must read that token to predict the next.
    max_length = min(len(row.prompt.ids) for row in rows) - 1
    length = 0
    while length < max_length:
        token = rows[0].prompt.ids[length]
        # The prefix ends at the first image, since different images have the same token ids.
        if token == image_token or any(row.prompt.ids[length] != token for row in rows):
            break
        length += 1
    if length < _MIN_SHARED_PREFIX_TOKENS:
        return 0
    return length
