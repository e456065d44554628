"""Answers the requests of `sure serve` with one registered model version, on an engine from `engines.py`.

It uses the *gated* settings: the system prompt, sampling and limits with which the release gate evaluated the version.
"""

import secrets
import threading
from typing import NamedTuple

from sure_pipeline.config import GenerateConfig
from sure_pipeline.core.records import Conversation
from sure_pipeline.evaluation.arms import add_deployed_system_prompt, build_budget
from sure_pipeline.inference.completions import Sampling, Stream
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.serving.answers import remove_trace
from sure_pipeline.serving.chat_requests import ChatRequest
from sure_pipeline.serving.engines import StartEngine, start_local_engine


class SamplingCaps(NamedTuple):
    """The highest temperature and top_p that a client may ask for. None makes the gated value the cap."""

    temperature: float | None = None
    top_p: float | None = None


class RunningModel:
    """A loaded model that answers chat requests, from many threads at once."""

    def __init__(
        self,
        name: str,
        checkpoint: Checkpoint,
        settings: GenerateConfig,
        caps: SamplingCaps,
        start_engine: StartEngine = start_local_engine,
    ) -> None:
        """Starts the engine.

        Args:
            name: What clients see as the model's name.
            checkpoint: The weights.
            settings: The settings that the version was gated with.
            caps: The operator's limits on sampling.
            start_engine: Loads the model here, or connects to a server that has it.
        """
        self.name = name
        self.checkpoint = checkpoint
        self.settings = settings
        self.caps = caps
        self._engine = start_engine(checkpoint, settings)

    @property
    def is_up(self) -> bool:
        """Whether the engine can answer."""
        return self._engine.is_up

    def close(self) -> None:
        """Unloads the model. No request may be under way."""
        self._engine.close()

    def choose_sampling(self, request: ChatRequest) -> Sampling:
        """Returns the sampling that a request asks for, within the caps.

        The caps exist because a higher temperature or top_p than the gate used could produce answers of a kind that
        the gate never saw.
        """
        if request.top_p == 0:  # That leaves only the likeliest token.
            return Sampling(budget=build_budget(self.settings))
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

    def answer(
        self, request: ChatRequest, conversation: Conversation, sampling: Sampling, cancelled: threading.Event
    ) -> Stream:
        """Starts to generate, and returns the stream of the answer without the model's reasoning.

        Args:
            request: The client's request.
            conversation: Its messages, with their images decoded.
            sampling: As `choose_sampling` returned it.
            cancelled: Stops the generation when it is set.
        """
        # OpenAI's API has two names for this limit, of which `max_tokens` is the older.
        requested_tokens = request.max_completion_tokens or request.max_tokens
        # The gate never saw what the model would write past its limit.
        max_tokens = self.settings.max_response_tokens
        if requested_tokens:
            max_tokens = min(requested_tokens, max_tokens)
        prompt = add_deployed_system_prompt(conversation, self.settings)
        stream = self._engine.stream(prompt, max_tokens, sampling, cancelled)
        return Stream(stream.prompt_tokens, remove_trace(stream.pieces, request.stops, self._engine.opening_tag))


def _apply_cap(requested: float | None, *, gated: float, cap: float | None) -> float:
    """Returns the lower of the requested value and the cap. The gated value stands in for either if it is None."""
    if requested is None:
        requested = gated
    if cap is None:
        cap = gated
    return min(requested, cap)
