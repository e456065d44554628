"""Answers prompts through a *managed* server: a vLLM or llama.cpp process that we start and stop ourselves.

The server starts on the first request, and must first answer a few of the prompts (the *probes*) as transformers does.
A server loads the weights of one *main model*. Under vLLM, it can also serve adapters on top of that model.
"""

import functools
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence

from sure_pipeline.core import digests
from sure_pipeline.core.errors import RowError
from sure_pipeline.core.records import Conversation
from sure_pipeline.inference.completions import Completion, Sampling, Stream
from sure_pipeline.inference.endpoint import EndpointModel
from sure_pipeline.inference.local import LocalModel
from sure_pipeline.inference.servers import programs, vllm
from sure_pipeline.inference.servers.agreement import MAX_PROBE_TOKENS
from sure_pipeline.inference.servers.launch import Model
from sure_pipeline.inference.servers.server import Server
from sure_pipeline.models.pins import Checkpoint


class ManagedModel:
    """Answers prompts with one of the models of a `Server`. It implements the protocol `Responder`."""

    def __init__(self, server: Server, model: Model) -> None:
        self._server = server
        self._model = model
        # The same model on transformers. Here it only tokenizes, so its weights are never loaded. It is a `LocalModel`
        # for a vision model, and a `TextModel` for a text-only one, such as a judge.
        self._local_model = server.build_local_model(model)

    @functools.cached_property
    def identity(self) -> str:
        """A digest of the weights and of the engine that runs them, for cache keys."""
        engine = self._server.engine
        version = programs.read_engine_version(engine)
        return digests.of_value([self._local_model.identity, engine, version, list(self._server.vllm_args)])

    @property
    def is_up(self) -> bool:
        """Whether the server's process is running."""
        return self._server.is_up

    @property
    def opening_tag(self) -> str:
        """The tag with which a vision model's chat template opens the reasoning, or ""."""
        assert isinstance(self._local_model, LocalModel), "Only a vision model is served."
        return self._local_model.opening_tag

    def respond(
        self, prompts: Sequence[Conversation], max_new_tokens: int, sampling: Sampling | None = None
    ) -> Iterator[dict[int, Completion]]:
        """Starts the server if needed, and yields completions as they arrive, keyed by the index of their prompt.

        Args:
            prompts: The conversations to answer.
            max_new_tokens: The most tokens in one completion.
            sampling: How to pick tokens. None is greedy.
        """
        sampling = sampling or Sampling()
        # A long prompt leaves less room for reasoning, so the prompts are sent in groups that have the same limit.
        indices_by_limit = defaultdict(list)
        sent_prompts = {}
        failures = {}
        longest_prompt = 0
        for index, prompt in enumerate(prompts):
            try:
                prompt_tokens = len(self._local_model.encode(prompt, sampling.room_needed(max_new_tokens)).ids)
            except RowError as error:  # Such as a prompt that is too long. It fails alone, and is not sent.
                failures[index] = Completion("", "error", str(error))
                continue
            indices_by_limit[min(max_new_tokens, self._local_model.context_length - prompt_tokens)].append(index)
            sent_prompts[index] = self._escape_control_tokens(prompt)
            longest_prompt = max(longest_prompt, prompt_tokens)
        if not sent_prompts:
            return iter([failures])

        # The server starts here and not in the generator, so that this does not count as time spent on the answers.
        probe_tokens = min(sampling.room_needed(max_new_tokens), MAX_PROBE_TOKENS)
        endpoint = self.start(list(sent_prompts.values()), longest_prompt + max_new_tokens, probe_tokens)

        def ask_server() -> Iterator[dict[int, Completion]]:
            if failures:
                yield failures
            for limit, indices in indices_by_limit.items():
                for batch in endpoint.respond([sent_prompts[index] for index in indices], limit, sampling):
                    yield {indices[number]: self._keep_to_budget(reply, sampling) for number, reply in batch.items()}

        return ask_server()

    def start(
        self, prompts: Sequence[Conversation], context_length: int, probe_tokens: int = MAX_PROBE_TOKENS
    ) -> EndpointModel:
        """Starts the server unless it is running with enough context, and returns the client for this model.

        Args:
            prompts: A few of these are used to check a new server.
            context_length: The most tokens that a prompt and its answer will need together.
            probe_tokens: How many tokens of each answer that check compares.
        """
        max_context_length = self._local_model.context_length
        context_length = min(context_length, max_context_length)
        self._server.ensure_running(prompts, context_length, max_context_length, probe_tokens)
        return self._server.get_endpoint(self._model)

    def stream(
        self, prompt: Conversation, max_new_tokens: int, sampling: Sampling, cancelled: threading.Event
    ) -> Stream:
        """Returns the answer to one prompt as a stream. Call `start` first.

        Args:
            prompt: The conversation to answer.
            max_new_tokens: The most tokens in the answer.
            sampling: How to pick tokens.
            cancelled: Set this to end the stream. That closes the connection, which makes the server stop generating.
        """
        assert isinstance(self._local_model, LocalModel), "Only a vision model is served."
        room_needed = sampling.room_needed(max_new_tokens)
        prompt_tokens = len(self._local_model.encode(prompt, room_needed).ids)
        # `encode` has checked the model's own limit. The server may have been started with a shorter context.
        context_length = self._server.context_length
        if prompt_tokens + room_needed > context_length:
            raise RowError("too_long", f"the prompt and its answer exceed the context of {context_length} tokens")
        max_new_tokens = min(max_new_tokens, context_length - prompt_tokens)

        endpoint = self._server.get_endpoint(self._model)
        pieces = endpoint.stream(self._escape_control_tokens(prompt), max_new_tokens, sampling)
        return Stream(prompt_tokens, self._local_model.meter.limit_stream(pieces, sampling.budget, cancelled))

    def close(self) -> None:
        """Stops the server, also for any model that shares it."""
        self._server.close()

    def _keep_to_budget(self, completion: Completion, sampling: Sampling) -> Completion:
        """Returns a completion as it would be if the server had kept to the budget."""
        if sampling.budget is None or completion.finish == "error":
            return completion
        assert isinstance(self._local_model, LocalModel), "Only a model under test has a budget."
        within_budget = self._local_model.meter.cut_to_budget(completion.text, sampling.budget)
        if within_budget is None:
            return completion
        return Completion(within_budget.strip(), "length")

    def _escape_control_tokens(self, prompt: Conversation) -> Conversation:
        """Escapes any text in the prompt that spells a special token or a tag, so that the server reads plain text."""
        if isinstance(self._local_model, LocalModel):
            return self._local_model.encoder.escape_control_tokens(prompt, special=True)
        return prompt  # A text model's prompt is escaped by its template, and sent as token ids.


def build_managed_models(
    engine: str, models: Sequence[Model], batch_size: int, precision: str, vllm_args: Sequence[str]
) -> list[ManagedModel]:
    """Returns a `ManagedModel` for each model. Under vLLM, adapters share a server with their base model.

    Args:
        engine: "vllm" or "llama.cpp".
        models: The models to serve.
        batch_size: The most requests that each copy of a model is sent at once.
        precision: A value of `generate.precision`.
        vllm_args: Extra arguments for vLLM.
    """
    servers: list[Server] = []
    managed_models = []
    for model in models:
        main_model = _choose_main_model(engine, model)
        server = _find_server(servers, main_model)
        if server is None:
            server = Server(engine, main_model, batch_size, precision, vllm_args)
            servers.append(server)
        server.add_model(model)
        managed_models.append(ManagedModel(server, model))
    return managed_models


def _choose_main_model(engine: str, model: Model) -> Model:
    """Returns the model whose weights a server must load in order to serve `model`.

    That is the base model if vLLM can apply the adapter on top of it, and otherwise `model` itself.
    """
    # Only a vision model is a `Checkpoint`, and only that can have an adapter.
    if engine == "vllm" and isinstance(model, Checkpoint) and model.adapter and vllm.can_serve_unmerged(model.adapter):
        return Checkpoint(model.base)
    return model


def _find_server(servers: Sequence[Server], main_model: Model) -> Server | None:
    for server in servers:
        if server.main_model == main_model:
            return server
    return None
