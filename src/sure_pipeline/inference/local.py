"""Generates answers in batches from a vision model on this machine, using transformers."""

import functools
import random
from collections.abc import Iterator, Sequence
from typing import Any

import torch
import transformers

from sure_pipeline.core import digests
from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Conversation
from sure_pipeline.detectors.repetition import is_loop, is_stuck
from sure_pipeline.inference import active_model, kv_cache, onednn_weights
from sure_pipeline.inference.batching import Batch, Generation
from sure_pipeline.inference.completions import Completion, Sampling
from sure_pipeline.inference.sampler import next_tokens
from sure_pipeline.inference.workers import Workers
from sure_pipeline.models import loader
from sure_pipeline.models.features import Tower
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.models.tokenization import Encoded, Encoder


class LocalModel:
    """A vision model that loads its weights lazily, so that a run whose answers are all cached never loads them."""

    def __init__(
        self, checkpoint: Checkpoint, batch_size: int, precision: str = "auto", workers: Workers | None = None
    ) -> None:
        self.checkpoint, self._batch_size, self._precision, self._workers = checkpoint, batch_size, precision, workers
        self._weights: tuple[Any, Tower] | None = None

    @functools.cached_property
    def identity(self) -> str:
        software = [transformers.__version__, str(loader.named_dtype(self._precision))]
        return digests.of_value([self.checkpoint.digest, self.checkpoint.base, *software])

    @functools.cached_property
    def processor(self) -> Any:
        return loader.load_processor(self.checkpoint.base)

    @functools.cached_property
    def window(self) -> int:
        return loader.window_of(self.checkpoint.base)

    @functools.cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.processor)

    def load(self) -> tuple[Any, Tower]:
        active_model.claim(self)
        if self._weights is None:
            model = loader.load_checkpoint(self.checkpoint, loader.named_dtype(self._precision), merged=True)
            kv_cache.install(model)
            onednn_weights.pack(model, self._batch_size)
            self._weights = model, Tower(model, self.processor)
        return self._weights

    def close(self) -> None:
        self._weights = None
        loader.free_gpu()

    def encode(self, prompt: Conversation, max_new_tokens: int) -> Encoded:
        tokens = self.encoder.encode(prompt)
        if len(tokens.ids) + max_new_tokens > self.window:
            raise RowError("too_long", f"the prompt and its answer exceed the context of {self.window} tokens")
        return tokens

    def decode(self, tokens: list[int]) -> str:
        # Special tokens are kept, since some models' reasoning tags are among them.
        return str(self.encoder.tokenizer.decode(tokens, clean_up_tokenization_spaces=False))

    @functools.cached_property
    def stops(self) -> set[int]:
        listed = self.load()[0].generation_config.eos_token_id
        return {self.encoder.terminator, *(listed if isinstance(listed, list) else [listed])}

    def respond(
        self, prompts: Sequence[Conversation], max_new_tokens: int, sampling: Sampling | None = None
    ) -> Iterator[dict[int, Completion]]:
        if self._workers:
            return self._workers.share(
                (self.checkpoint, self._batch_size, self._precision), prompts, max_new_tokens, sampling
            )
        self.load()
        return self._respond(prompts, max_new_tokens, sampling or Sampling())

    def greedy_logits(self, prompt: Conversation, max_new_tokens: int) -> torch.Tensor:
        seen: list[torch.Tensor] = []

        def pick(logits: torch.Tensor, rows: Sequence[Generation]) -> None:
            seen.append(logits)
            self.pick(logits, rows)

        batch = Batch(*self.load(), 1, pick, [self.generation(prompt, max_new_tokens, Sampling())])
        while batch.step():
            pass
        return torch.cat(seen).float().cpu()

    def generation(self, prompt: Conversation, limit: int, sampling: Sampling, index: int = 0) -> Generation:
        return Generation(index, self.encode(prompt, limit), limit, sampling, random.Random(sampling.seed_for(prompt)))

    def pick(self, logits: torch.Tensor, rows: Sequence[Generation]) -> None:
        """Gives each row its next token, and a `finish` if that is its last."""
        if len({row.sampling for row in rows}) == 1:
            tokens = next_tokens(logits, rows[0].sampling, [row.draws for row in rows])
        else:
            tokens = torch.cat(
                [next_tokens(logits[at, None], row.sampling, [row.draws]) for at, row in enumerate(rows)]
            )
        for row, token in zip(rows, tokens[:, 0].tolist(), strict=True):
            row.tokens.append(token)
            if token in self.stops:
                row.finish = "stop"
            # Greedy decoding never leaves a loop, so stop there, provided that the judge will see the loop too.
            elif len(row.tokens) == row.limit or (
                not row.sampling.temperature and is_stuck(row.tokens) and is_loop(self.decode(row.tokens))
            ):
                row.finish = "length"

    def _respond(
        self, prompts: Sequence[Conversation], limit: int, sampling: Sampling
    ) -> Iterator[dict[int, Completion]]:
        rows = []
        for index, prompt in enumerate(prompts):
            try:
                rows.append(self.generation(prompt, limit, sampling, index))
            except RowError as error:
                yield {index: Completion("", "error", str(error))}
        for moved in iter(Batch(*self.load(), self._batch_size, self.pick, rows).step, []):
            if ended := {row.index: Completion(self._text(row).strip(), row.finish) for row in moved if row.finish}:
                yield ended

    def _text(self, row: Generation) -> str:
        return self.decode(row.tokens[:-1] if row.finish == "stop" else row.tokens)
