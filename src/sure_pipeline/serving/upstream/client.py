"""Asks an upstream server in the way that the gate asked the model."""

from collections.abc import Sequence
from dataclasses import replace
from http import HTTPStatus

from sure_pipeline.config import GenerateConfig
from sure_pipeline.core import artifacts, env
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.records import Conversation, Turn
from sure_pipeline.inference.completions import CompletionError
from sure_pipeline.inference.endpoint import EndpointModel, Reply
from sure_pipeline.inference.request_parameters import build_vllm_parameters
from sure_pipeline.inference.token_meter import TokenMeter
from sure_pipeline.method import responses, trace
from sure_pipeline.models import chat_templates, tokenizer_files
from sure_pipeline.models.control_tokens import ControlTokens
from sure_pipeline.models.pins import Checkpoint, without_weights
from sure_pipeline.serving.upstream import address


class BusyError(SureError):
    """The upstream is overloaded, which says nothing about its model."""


class UpstreamClient:
    """One version's connection to an upstream, and what has been learned about that server."""

    def __init__(self, upstream: address.Upstream, checkpoint: Checkpoint, settings: GenerateConfig) -> None:
        """Finds the model on the server.

        Args:
            upstream: The server.
            checkpoint: The version. Only its tokenizer and its chat template are read.
            settings: Those that it was gated with.
        """
        self.url = upstream.url
        self.settings = settings

        with without_weights():
            folder = checkpoint.base.folder()
        self._template = tokenizer_files.read_template(folder, folder)
        self.tokens = tokenizer_files.read_added_tokens(folder)
        self._control_tokens = ControlTokens(self.tokens.ids, self.tokens.special)
        self.template_tag = responses.tag_opened_by(self._render([("user", "a")]))
        self.meter = TokenMeter(artifacts.read_text(folder / "tokenizer.json"), self.template_tag)

        extra_body = build_vllm_parameters(tokenizer_files.find_terminator(self._template, self.tokens))
        self.endpoint = EndpointModel(address.connect(upstream).model_copy(update={"extra_body": extra_body}))

        # `checks.py` finds these out.
        self.parses_reasoning = False
        self.adds_system_prompt = False

    @property
    def opening_tag(self) -> str:
        """See `Engine`. Under a reasoning parser, a trace that was cut off may come as the content, without its tag."""
        if self.parses_reasoning:
            return self.template_tag or trace.OPEN
        return self.template_tag

    def prepare(self, prompt: Conversation) -> Conversation:
        """Returns what to send for a prompt that has the gated system prompt."""
        if self.adds_system_prompt:
            system_turn, *other_turns = prompt
            clients_prompt = system_turn.text.removeprefix(self.settings.system_prompt.strip()).strip()
            prompt = tuple(other_turns)
            if clients_prompt:
                prompt = (replace(system_turn, parts=(clients_prompt,)), *other_turns)
        return self._control_tokens.escape(prompt, special=True)

    def has_built_in_prompt(self) -> bool:
        """Returns whether the upstream adds the gated system prompt itself, as the chat template of an export does."""
        system_prompt = self.settings.system_prompt.strip()
        if not system_prompt:
            return False
        reply = self.ask((Turn("system", ("a",)), Turn("user", ("a",))), max_new_tokens=1)
        served_length = (reply.body.get("usage") or {}).get("prompt_tokens", 0)
        [both_prompts] = self._control_tokens.escape((Turn("system", (f"{system_prompt}\n\na",)),), special=True)
        expected_length = self.meter.count(self._render([("system", both_prompts.text), ("user", "a")]))
        # A server may add a beginning-of-sequence token. If in doubt, a doubled prompt is safer than none.
        return served_length in (expected_length, expected_length + 1)

    def ask(self, prompt: Conversation, max_new_tokens: int) -> Reply:
        """Returns the upstream's greedy answer, and raises if there is none."""
        reply = self.endpoint.ask_with_logprobs(prompt, max_new_tokens)
        error = reply.completion.error
        status = reply.completion.http_status
        if error is None:
            return reply
        if status == HTTPStatus.TOO_MANY_REQUESTS or error == "APITimeoutError":
            raise BusyError(f"{self.url} is too busy to be checked: {error}.")
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            remedy = f"Put its key in {env.UPSTREAM_API_KEY}."
        elif error == CompletionError.TOO_LONG:
            remedy = "Give it a longer context, as with vLLM's --max-model-len."
        elif status == HTTPStatus.NOT_FOUND:
            remedy = "Check --upstream-model, and the end of the URL, which is usually /v1."
        else:
            remedy = "Check that it is up. To wait for its start, pass --upstream-wait."
        raise SureError(f"{self.url} did not answer: {error}. {remedy}")

    def _render(self, turns: Sequence[tuple[str, str]]) -> str:
        return chat_templates.render(self._template, self.tokens.named, turns)
