"""Defines what writes the answers of `sure serve`, and starts such an *engine* on this machine.

That is transformers in this process, or a vLLM or llama.cpp server. `upstream/` has the engine for someone else's
server. The imports inside the function are deferred because they load torch, which that one does not need.
"""

import threading
from collections.abc import Callable
from typing import Protocol

from sure_pipeline.config import GenerateConfig
from sure_pipeline.core.records import Conversation, Turn
from sure_pipeline.evaluation.arms import add_deployed_system_prompt
from sure_pipeline.inference import active_model
from sure_pipeline.inference.completions import Sampling, Stream
from sure_pipeline.models.pins import Checkpoint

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


class Engine(Protocol):
    """Writes one model's responses, reasoning included, for many threads at once."""

    @property
    def is_up(self) -> bool:
        """Whether it can answer."""

    @property
    def opening_tag(self) -> str:
        """The tag that the engine's text lacks at the start of the reasoning, such as <think>, or ""."""

    def stream(
        self, prompt: Conversation, max_new_tokens: int, sampling: Sampling, cancelled: threading.Event
    ) -> Stream:
        """Starts to answer a prompt, which has the gated system prompt. Setting `cancelled` ends the stream."""

    def close(self) -> None:
        """Frees what it holds. No request may be under way."""


StartEngine = Callable[[Checkpoint, GenerateConfig], Engine]
"""Takes a model and the settings that it was gated with, and returns an engine that is ready to answer."""


def start_local_engine(checkpoint: Checkpoint, settings: GenerateConfig) -> Engine:
    """Loads a model on the engine that the settings name."""
    from sure_pipeline.inference.local import LocalModel
    from sure_pipeline.inference.scheduler import Scheduler
    from sure_pipeline.inference.servers.managed import build_managed_models

    engine: Engine
    if settings.engine == "transformers":
        # The scheduler limits how many requests run at once. Under it, the `batch_size` of `LocalModel` limits nothing:
        # it is only the typical batch for which the weights are laid out on a CPU.
        model = LocalModel(checkpoint, batch_size=_MAX_SLOTS, precision=settings.precision)
        engine = Scheduler(model, batch_size=settings.batch_size)
    else:
        slots = min(settings.batch_size, _MAX_SLOTS)
        [managed] = build_managed_models(settings.engine, [checkpoint], slots, settings.precision, settings.vllm_args)
        probes = [add_deployed_system_prompt(prompt, settings) for prompt in PROBE_PROMPTS]
        managed.start(probes, _CONTEXT_TOKENS)
        engine = managed
    # `active_model` remembers the model that was loaded last, and unloads it when another is loaded. Once detached,
    # this one goes on answering while the next version loads.
    active_model.detach()
    return engine
