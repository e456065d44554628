"""Runs a vision model in this process, with transformers and continuous batching.

`LocalModel` turns each prompt into a *row* of a `Batch` (`batching.py`), picks the rows' tokens, and decides when each
row is finished. It is also the reference against which a vLLM or llama.cpp server is checked.
"""

import functools
import random
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
import transformers

from sure_pipeline.core import digests
from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Conversation
from sure_pipeline.detectors.repetition import is_loop, tokens_end_in_loop
from sure_pipeline.inference import active_model, kv_cache, onednn_weights
from sure_pipeline.inference.batching import Batch, Generation
from sure_pipeline.inference.completions import Completion, Sampling
from sure_pipeline.inference.sampler import next_tokens
from sure_pipeline.inference.token_meter import TokenMeter
from sure_pipeline.inference.worker_pool import ModelSpec, WorkerPool
from sure_pipeline.models import loader
from sure_pipeline.models.features import ImageFeaturizer
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.models.tokenization import Encoded, Encoder


class LoadedModel(NamedTuple):
    """A transformers model that is ready for a `Batch`, and what computes its image features."""

    model: Any
    featurizer: ImageFeaturizer


class LocalModel:
    """A vision model, with the `Responder` interface through which `completions.py` asks a model and caches answers.

    It loads its weights lazily, so a run with all answers cached never does.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        batch_size: int,
        precision: str = "auto",
        pool: WorkerPool | None = None,
        *,
        merges: bool = True,
    ) -> None:
        """Remembers how to run the model.

        Args:
            checkpoint: The model's weights: a full model (`checkpoint.base`), and any adapter on top of it.
            batch_size: The most prompts that are decoded at once.
            precision: A value of `generate.precision`.
            pool: Worker processes to which `respond` hands the prompts. With None, this process answers them.
            merges: Whether this process merges an adapter into the weights, which is faster, but rounds them.
        """
        self.checkpoint = checkpoint
        self._batch_size = batch_size
        self._precision = precision
        self._pool = pool
        self._merges = merges
        self._loaded: LoadedModel | None = None

    @functools.cached_property
    def identity(self) -> str:
        """A digest of the weights and of the software that runs them, for cache keys."""
        dtype = loader.resolve_dtype(self._precision)
        return digests.of_value(
            [self.checkpoint.digest, self.checkpoint.base, transformers.__version__, str(dtype), self._merges]
        )

    @functools.cached_property
    def processor(self) -> Any:
        """The model's transformers processor."""
        return loader.load_processor(self.checkpoint.base)

    @functools.cached_property
    def context_length(self) -> int:
        """The most tokens in a prompt and its answer together."""
        return loader.read_context_length(self.checkpoint.base)

    @functools.cached_property
    def encoder(self) -> Encoder:
        """Tokenizes conversations with the model's chat template."""
        return Encoder(self.processor)

    @functools.cached_property
    def opening_tag(self) -> str:
        """The tag with which the chat template opens the reasoning, or "" if it opens none."""
        return loader.find_opening_tag(self.checkpoint.base)

    @functools.cached_property
    def meter(self) -> TokenMeter:
        """Measures the text that another engine writes with this model."""
        return TokenMeter(self.encoder.tokenizer.backend_tokenizer.to_str(), self.opening_tag)

    @functools.cached_property
    def stop_tokens(self) -> set[int]:
        """The ids of the tokens that end an answer. Reading them loads the weights."""
        # `terminator` is the token that ends an answer in training, which the generation config may not list.
        return loader.eos_tokens(self.load().model) | {self.encoder.terminator}

    def load(self) -> LoadedModel:
        """Loads the weights, unless they are loaded. Unloads any other model first."""
        active_model.activate(self)
        if self._loaded is None:
            model = loader.load_checkpoint(
                self.checkpoint, loader.resolve_dtype(self._precision), merge_if_possible=self._merges
            )
            kv_cache.install(model)  # Makes the model's attention use the cache that a `Batch` keeps.
            onednn_weights.pack_linear_layers(model, self._batch_size)
            self._loaded = LoadedModel(model, ImageFeaturizer(model, self.processor, for_generation=True))
        return self._loaded

    def close(self) -> None:
        """Unloads the weights. A later request loads them again."""
        self._loaded = None
        loader.free_gpu()

    def encode(self, prompt: Conversation, max_new_tokens: int) -> Encoded:
        """Tokenizes a prompt. Raises a `RowError` unless it leaves room in the context for `max_new_tokens`."""
        encoded = self.encoder.encode(prompt)
        if len(encoded.ids) + max_new_tokens > self.context_length:
            raise RowError("too_long", f"the prompt and its answer exceed the context of {self.context_length} tokens")
        return encoded

    def decode(self, tokens: list[int]) -> str:
        """Returns the text of some token ids. It keeps special tokens, which some models use as reasoning tags."""
        return str(self.encoder.tokenizer.decode(tokens, clean_up_tokenization_spaces=False))

    def respond(
        self, prompts: Sequence[Conversation], max_new_tokens: int, sampling: Sampling | None = None
    ) -> Iterator[dict[int, Completion]]:
        """Yields completions as they become ready, keyed by the index of their prompt.

        Args:
            prompts: The conversations to answer.
            max_new_tokens: The most tokens in one completion.
            sampling: How to pick tokens. None is greedy.
        """
        if self._pool is not None:
            spec = ModelSpec(self.checkpoint, self._batch_size, self._precision)
            return self._pool.respond(spec, prompts, max_new_tokens, sampling)
        # Loading happens here and not in the generator, so that it does not count as time spent on the answers.
        self.load()
        return self._generate(prompts, max_new_tokens, sampling or Sampling())

    def greedy_logits(self, prompt: Conversation, max_new_tokens: int) -> torch.Tensor:
        """Decodes a prompt greedily for up to `max_new_tokens`, and returns the logits as (steps, vocabulary)."""
        step_logits: list[torch.Tensor] = []

        def record_and_pick(logits: torch.Tensor, rows: Sequence[Generation]) -> None:
            step_logits.append(logits)
            self.pick_tokens(logits, rows)

        model, featurizer = self.load()
        row = self.build_row(prompt, max_new_tokens, Sampling())
        batch = Batch(model, featurizer, size=1, pick=record_and_pick, rows=[row])
        while batch.step():
            pass
        return torch.cat(step_logits).float().cpu()

    def build_row(self, prompt: Conversation, max_new_tokens: int, sampling: Sampling, index: int = 0) -> Generation:
        """Builds the row of a `Batch` that answers a prompt. Raises a `RowError` if the prompt cannot be encoded.

        Args:
            prompt: The conversation to answer.
            max_new_tokens: The most tokens in the answer.
            sampling: How to pick tokens.
            index: The index of the prompt in the caller's list.
        """
        encoded = self.encode(prompt, sampling.room_needed(max_new_tokens))
        max_new_tokens = min(max_new_tokens, self.context_length - len(encoded.ids))
        # Each row has its own random numbers, so that they do not depend on which rows share its batch.
        rng = random.Random(sampling.seed_for(prompt))
        return Generation(index, encoded, max_new_tokens, sampling, rng)

    def pick_tokens(self, logits: torch.Tensor, rows: Sequence[Generation]) -> None:
        """Gives each row its next token, from logits of shape (rows, vocabulary), and a `finish` if it is the last."""
        for row, token in zip(rows, _sample_tokens(logits, rows), strict=True):
            row.tokens.append(token)
            if token in self.stop_tokens:
                row.finish = "stop"
            elif len(row.tokens) == row.max_new_tokens or self._has_spent_budget(row) or self._is_in_greedy_loop(row):
                row.finish = "length"

    def _has_spent_budget(self, row: Generation) -> bool:
        """Returns whether a row's reasoning or its answer has reached its own limit."""
        budget = row.sampling.budget
        length = len(row.tokens)
        # Decoding the text at every step would slow a large batch.
        if budget is None or length < max(row.next_budget_check, min(budget)):
            return False
        allowed = budget.count_allowed(row.tokens, self.decode, self.opening_tag)
        row.next_budget_check = min(allowed, length + budget.answer)  # Its reasoning could close at the next token.
        return length >= allowed

    def _is_in_greedy_loop(self, row: Generation) -> bool:
        """Returns whether a greedily decoded row repeats itself. It would never leave the loop, so it may end early."""
        if row.sampling.temperature:
            return False
        # The check on tokens is quick, so it comes first. `is_loop` must agree, because later stages see only the text
        # and the finish "length". They use `is_loop` to tell a loop from an answer that reached the token limit.
        return tokens_end_in_loop(row.tokens) and is_loop(self.decode(row.tokens))

    def _generate(
        self, prompts: Sequence[Conversation], max_new_tokens: int, sampling: Sampling
    ) -> Iterator[dict[int, Completion]]:
        rows = []
        for index, prompt in enumerate(prompts):
            try:
                rows.append(self.build_row(prompt, max_new_tokens, sampling, index))
            except RowError as error:
                yield {index: Completion("", "error", str(error))}

        model, featurizer = self.load()
        batch = Batch(model, featurizer, self._batch_size, self.pick_tokens, rows)
        while True:
            advanced_rows = batch.step()
            if not advanced_rows:
                return
            completions = {}
            for row in advanced_rows:
                if row.finish:
                    completions[row.index] = Completion(self._decode_answer(row), row.finish)
            if completions:
                yield completions

    def _decode_answer(self, row: Generation) -> str:
        """Returns a finished row's text, without its stop token."""
        tokens = row.tokens
        if row.finish == "stop":
            tokens = tokens[:-1]
        return self.decode(tokens).strip()


def _sample_tokens(logits: torch.Tensor, rows: Sequence[Generation]) -> list[int]:
    """Returns each row's next token.

    Rows are sampled one at a time only if their settings differ, as when `sure serve` batches unrelated requests.
    """
    samplings = {row.sampling for row in rows}
    if len(samplings) == 1:
        tokens = next_tokens(logits, rows[0].sampling, [row.rng for row in rows])
    else:
        row_tokens = []
        for index, row in enumerate(rows):
            row_tokens.append(next_tokens(logits[index, None], row.sampling, [row.rng]))
        tokens = torch.cat(row_tokens)
    return tokens[:, 0].tolist()
