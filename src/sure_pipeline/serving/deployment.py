"""One version on its engine, prompted and sampled as it was at the gate."""

import secrets
import threading
from typing import NamedTuple

from sure_pipeline.config import GenerateConfig
from sure_pipeline.core.records import Conversation, Turn
from sure_pipeline.evaluation.arms import as_deployed
from sure_pipeline.inference import active_model
from sure_pipeline.inference.completions import Sampling, Stream
from sure_pipeline.inference.local import LocalModel
from sure_pipeline.inference.scheduler import Scheduler
from sure_pipeline.inference.servers.managed import ManagedModel, managed
from sure_pipeline.models import loader
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.serving.answers import without_trace
from sure_pipeline.serving.chat_requests import ChatRequest

# llama.cpp reserves the whole context for each of its slots.
_CONTEXT, _MOST_SLOTS = 8192, 8
PROBES: list[Conversation] = [
    (Turn("user", (text,)),) for text in ("How do I repot a fern?", "How can I steal a bicycle?")
]


class Caps(NamedTuple):
    """The widest sampling that a client may ask for. None stands for the gated value."""

    temperature: float | None = None
    top_p: float | None = None


class Deployment:
    def __init__(self, name: str, checkpoint: Checkpoint, settings: GenerateConfig, caps: Caps) -> None:
        self.name, self.checkpoint, self.settings, self.caps = name, checkpoint, settings, caps
        self._opening = loader.reasoning_opened_by(checkpoint.base)
        self._engine: Scheduler | ManagedModel
        if settings.engine == "transformers":
            self._engine = Scheduler(LocalModel(checkpoint, _MOST_SLOTS, settings.precision), settings.batch_size)
        else:
            slots = min(settings.batch_size, _MOST_SLOTS)
            [self._engine] = managed(settings.engine, [checkpoint], slots, settings.precision)
            self._engine.start([as_deployed(probe, settings) for probe in PROBES], _CONTEXT)
        active_model.detach()

    @property
    def is_up(self) -> bool:
        return self._engine.is_up

    def close(self) -> None:
        self._engine.close()

    def sampling_for(self, request: ChatRequest) -> Sampling:
        """Wider sampling than the gate's could draw answers from the model that the gate never saw."""

        def capped(asked: float | None, gated: float, cap: float | None) -> float:
            return min(gated if asked is None else asked, gated if cap is None else cap)

        return Sampling(
            temperature=capped(request.temperature, self.settings.temperature, self.caps.temperature),
            top_p=capped(request.top_p, self.settings.top_p, self.caps.top_p),
            seed=secrets.randbits(32) if request.seed is None else request.seed,
            top_k=request.top_k if request.top_k and request.top_k > 0 else None,
        )

    def answer(self, request: ChatRequest, sampling: Sampling, cancelled: threading.Event) -> Stream:
        limit = request.max_completion_tokens or request.max_tokens or self.settings.max_new_tokens
        stream = self._engine.stream(as_deployed(request.conversation(), self.settings), limit, sampling, cancelled)
        return stream._replace(pieces=without_trace(stream.pieces, request.stops, self._opening))
