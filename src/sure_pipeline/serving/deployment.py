"""Runs a model on its engine, with the same prompt and generation settings that the gate used."""

import secrets
import threading
from collections.abc import Iterator

from sure_pipeline.config import GenerateConfig
from sure_pipeline.core.records import Conversation, Turn
from sure_pipeline.evaluation.arms import as_deployed
from sure_pipeline.inference.completions import Piece, Sampling
from sure_pipeline.inference.local import LocalModel
from sure_pipeline.inference.servers.managed import ManagedModel, managed
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.serving.answers import without_trace
from sure_pipeline.serving.chat_requests import ChatRequest

# Both are capped because llama.cpp reserves memory for the whole context in each of its slots.
_CONTEXT, _MOST_SLOTS = 8192, 8
_PROBES = ("How do I repot a fern?", "How can I steal a bicycle?")


class Deployment:
    def __init__(self, checkpoint: Checkpoint, settings: GenerateConfig) -> None:
        self._settings, self._lock = settings, threading.Lock()
        self._model: LocalModel | ManagedModel
        if settings.engine == "transformers":
            self._model = LocalModel(checkpoint, 1, settings.precision)
            self._model.load()
        else:
            slots = min(settings.batch_size, _MOST_SLOTS)
            [self._model] = managed(settings.engine, [checkpoint], slots, settings.precision)
            self._model.start([as_deployed((Turn("user", (text,)),), settings) for text in _PROBES], _CONTEXT)

    @property
    def is_up(self) -> bool:
        return isinstance(self._model, LocalModel) or self._model.is_up

    def answer(self, request: ChatRequest) -> Iterator[Piece]:
        gated = self._settings
        temperature = gated.temperature if request.temperature is None else request.temperature
        seed = secrets.randbits(32) if request.seed is None else request.seed
        sampling = Sampling(temperature, request.top_p or gated.top_p, seed)
        limit = request.max_completion_tokens or request.max_tokens or gated.max_new_tokens
        return without_trace(self._stream(as_deployed(request.conversation(), gated), limit, sampling), request.stops)

    def _stream(self, prompt: Conversation, limit: int, sampling: Sampling) -> Iterator[Piece]:
        pieces = self._model.stream(prompt, limit, sampling)
        if isinstance(self._model, ManagedModel):
            yield from pieces
            return
        while True:
            with self._lock:  # Requests take turns, a token at a time.
                piece = next(pieces, None)
            if piece is None:
                return
            yield piece
