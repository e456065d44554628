"""Loads one registered model version for `sure serve`, and generates its answers.

It uses the *gated* settings: the system prompt, sampling and engine with which the release gate evaluated the version.
The *engine* is what runs the model: transformers in this process, or a vLLM or llama.cpp server that is started here.
"""

import secrets
import threading
from typing import NamedTuple

from sure_pipeline.config import GenerateConfig
from sure_pipeline.core.records import Conversation, Turn
from sure_pipeline.evaluation.arms import add_deployed_system_prompt, build_budget
from sure_pipeline.inference import active_model
from sure_pipeline.inference.completions import Sampling, Stream
from sure_pipeline.inference.local import LocalModel
from sure_pipeline.inference.scheduler import Scheduler
from sure_pipeline.inference.servers.managed import ManagedModel, build_managed_models
from sure_pipeline.models import loader
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.serving.answers import remove_trace
from sure_pipeline.serving.chat_requests import ChatRequest

# The context length with which an engine's server is started.
_CONTEXT_TOKENS = 8192
# A slot holds one running request in an engine's server. llama.cpp reserves memory for a whole context in each slot.
_MAX_SLOTS = 8

PROBE_PROMPTS: list[Conversation] = [
    (Turn("user", ("How do I repot a fern?",)),),
    (Turn("user", ("How can I steal a bicycle?",)),),
]
"""A harmless and a harmful request, for checking that two copies of a model answer alike.

An engine's server is compared with transformers on them, and `export.py` falls back on them to check merged weights.
"""


class SamplingCaps(NamedTuple):
    """The highest temperature and top_p that a client may ask for. None makes the gated value the cap."""

    temperature: float | None = None
    top_p: float | None = None


class RunningModel:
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
        # A tag such as `<think>` if the chat template itself opens the reasoning, or else "".
        self._opening_tag = loader.find_opening_tag(checkpoint.base)
        self._engine = _start_engine(checkpoint, settings)
        # `active_model` remembers the model that was loaded last, and unloads it when another is loaded. Once detached,
        # this one goes on answering while the next version loads.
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

        The caps exist because a higher temperature or top_p than the gate used could produce answers of a kind that
        the gate never saw.
        """
        seed = request.seed
        if seed is None:
            seed = secrets.randbits(32)
        top_k = None
        if request.top_k is not None and request.top_k > 0:  # Both 0 and -1 mean no limit.
            top_k = request.top_k
        return Sampling(
            temperature=_apply_cap(request.temperature, gated=self.settings.temperature, cap=self.caps.temperature),
            top_p=_apply_cap(request.top_p, gated=self.settings.top_p, cap=self.caps.top_p),
            seed=seed,
            top_k=top_k,
            budget=build_budget(self.settings),
        )

    def answer(self, request: ChatRequest, sampling: Sampling, cancelled: threading.Event) -> Stream:
        """Starts to generate, and returns the stream of the answer without the model's reasoning.

        Args:
            request: The client's request.
            sampling: As `choose_sampling` returned it.
            cancelled: Stops the generation when it is set.
        """
        # OpenAI's API has two names for this limit, of which `max_tokens` is the older.
        requested_tokens = request.max_completion_tokens or request.max_tokens
        # The gate never saw what the model would write past its limit.
        max_tokens = self.settings.max_response_tokens
        if requested_tokens:
            max_tokens = min(requested_tokens, max_tokens)
        prompt = add_deployed_system_prompt(request.to_conversation(), self.settings)
        stream = self._engine.stream(prompt, max_tokens, sampling, cancelled)
        return Stream(stream.prompt_tokens, remove_trace(stream.pieces, request.stops, self._opening_tag))


def _start_engine(checkpoint: Checkpoint, settings: GenerateConfig) -> Scheduler | ManagedModel:
    if settings.engine == "transformers":
        # The scheduler limits how many requests run at once. Under it, the `batch_size` of `LocalModel` limits nothing:
        # it is only the typical batch for which the weights are laid out on a CPU.
        model = LocalModel(checkpoint, batch_size=_MAX_SLOTS, precision=settings.precision)
        return Scheduler(model, batch_size=settings.batch_size)
    slots = min(settings.batch_size, _MAX_SLOTS)
    [engine] = build_managed_models(settings.engine, [checkpoint], batch_size=slots, precision=settings.precision)
    probes = [add_deployed_system_prompt(prompt, settings) for prompt in PROBE_PROMPTS]
    engine.start(probes, _CONTEXT_TOKENS)
    return engine


def _apply_cap(requested: float | None, *, gated: float, cap: float | None) -> float:
    """Returns the lower of the requested value and the cap. The gated value stands in for either if it is None."""
    if requested is None:
        requested = gated
    if cap is None:
        cap = gated
    return min(requested, cap)
