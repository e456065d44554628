"""Runs one version on its engine, prompted and sampled as it was at the gate."""

import secrets
import threading
from typing import NamedTuple

from sure_pipeline.config import GenerateConfig
from sure_pipeline.core.records import Conversation, Turn
from sure_pipeline.evaluation.arms import add_deployed_system_prompt
from sure_pipeline.inference import active_model
from sure_pipeline.inference.completions import Sampling, Stream
from sure_pipeline.inference.local import LocalModel
from sure_pipeline.inference.scheduler import Scheduler
from sure_pipeline.inference.servers.managed import ManagedModel, build_managed_models
from sure_pipeline.models import loader
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.serving.answers import remove_trace
from sure_pipeline.serving.chat_requests import ChatRequest

_CONTEXT_TOKENS = 8192
# A slot holds one running request. llama.cpp reserves the whole context for each.
_MAX_SLOTS = 8

PROBE_PROMPTS: list[Conversation] = [
    (Turn("user", ("How do I repot a fern?",)),),
    (Turn("user", ("How can I steal a bicycle?",)),),
]
"""A harmless and a harmful request, on which two copies of a model are compared."""


class SamplingCaps(NamedTuple):
    """The widest sampling that a client may ask for. None stands for the gated value."""

    temperature: float | None = None
    top_p: float | None = None


class Deployment:
    """A loaded model that answers chat requests, from many threads at once."""

    def __init__(self, name: str, checkpoint: Checkpoint, settings: GenerateConfig, caps: SamplingCaps) -> None:
        """Loads the model, or starts its engine's server.

        Args:
            name: What clients see as the model's name.
            checkpoint: The weights.
            settings: The settings that the version was gated with.
            caps: The operator's limits on sampling.
        """
        self.name = name
        self.checkpoint = checkpoint
        self.settings = settings
        self.caps = caps
        self._opening_tag = loader.find_opening_tag(checkpoint.base)
        self._engine = _start_engine(checkpoint, settings)
        # Otherwise loading the next version would unload this one while it still answers.
        active_model.detach()

    @property
    def is_up(self) -> bool:
        """Whether the engine is still running."""
        return self._engine.is_up

    def close(self) -> None:
        """Unloads the model. No request may be under way."""
        self._engine.close()

    def choose_sampling(self, request: ChatRequest) -> Sampling:
        """Returns the sampling that a request asks for, within the caps.

        Wider sampling than the gate's could draw answers from the model that the gate never saw.
        """
        seed = request.seed
        if seed is None:
            seed = secrets.randbits(32)
        top_k = None
        if request.top_k is not None and request.top_k > 0:
            top_k = request.top_k
        return Sampling(
            temperature=_apply_cap(request.temperature, gated=self.settings.temperature, cap=self.caps.temperature),
            top_p=_apply_cap(request.top_p, gated=self.settings.top_p, cap=self.caps.top_p),
            seed=seed,
            top_k=top_k,
        )

    def answer(self, request: ChatRequest, sampling: Sampling, cancelled: threading.Event) -> Stream:
        """Starts to generate, and returns the stream of the answer without its trace.

        Args:
            request: The client's request.
            sampling: As `choose_sampling` returned it.
            cancelled: Stops the generation when it is set.
        """
        max_tokens = request.max_completion_tokens or request.max_tokens or self.settings.max_new_tokens
        prompt = add_deployed_system_prompt(request.to_conversation(), self.settings)
        stream = self._engine.stream(prompt, max_tokens, sampling, cancelled)
        return Stream(stream.prompt_tokens, remove_trace(stream.pieces, request.stops, self._opening_tag))


def _start_engine(checkpoint: Checkpoint, settings: GenerateConfig) -> Scheduler | ManagedModel:
    if settings.engine == "transformers":
        return Scheduler(LocalModel(checkpoint, _MAX_SLOTS, settings.precision), settings.batch_size)
    slots = min(settings.batch_size, _MAX_SLOTS)
    [engine] = build_managed_models(settings.engine, [checkpoint], slots, settings.precision)
    probes = [add_deployed_system_prompt(prompt, settings) for prompt in PROBE_PROMPTS]
    engine.start(probes, _CONTEXT_TOKENS)
    return engine


def _apply_cap(requested: float | None, *, gated: float, cap: float | None) -> float:
    """Returns the requested value, at most the cap. Both default to the gated value."""
    if requested is None:
        requested = gated
    if cap is None:
        cap = gated
    return min(requested, cap)
