"""Passes the requests of `sure serve` on to an upstream server, for as long as that gives the version's answers."""

import itertools
import threading
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http import HTTPStatus
from typing import NamedTuple

from sure_pipeline.config import GenerateConfig
from sure_pipeline.core import artifacts, env
from sure_pipeline.core.errors import BlockedError, SureError
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Conversation, Turn
from sure_pipeline.evaluation.arms import add_deployed_system_prompt
from sure_pipeline.inference.chat_replies import has_reasoning_field, parse_token_choices
from sure_pipeline.inference.completions import CompletionError, Sampling, Stream
from sure_pipeline.inference.endpoint import EndpointModel, Reply
from sure_pipeline.inference.request_parameters import build_vllm_parameters
from sure_pipeline.inference.token_meter import TokenMeter
from sure_pipeline.method import responses, trace
from sure_pipeline.models import chat_templates, tokenizer_files
from sure_pipeline.models.control_tokens import ControlTokens
from sure_pipeline.models.pins import Checkpoint, without_weights
from sure_pipeline.serving.upstream import address, comparison
from sure_pipeline.serving.upstream.stored_answers import StoredAnswer

SECONDS_BETWEEN_CHECKS = 30.0
_ANSWERS_IN_A_SPOT_CHECK = 3
_CONCURRENT_CHECKS = 8
# How much of an answer is compared, after its reasoning.
_COMPARED_TOKENS = 48
# By rounding, one answer may happen to be another version's.
_MAX_RIVALS_LEAD = 1
_MAX_BUSY_CHECKS_IN_A_ROW = 3


class _BusyError(SureError):
    """The upstream is overloaded, which says nothing about its model."""


class _Findings(NamedTuple):
    """How an upstream's answers compare with some stored ones."""

    differing: list[StoredAnswer]
    rivals_lead: Counter[int]
    """See `comparison.count_rivals_lead`."""


class UpstreamEngine:
    """An `Engine` whose model is on another server."""

    def __init__(
        self,
        upstream: address.Upstream,
        stored_answers: Sequence[StoredAnswer],
        checkpoint: Checkpoint,
        settings: GenerateConfig,
    ) -> None:
        """Checks the upstream on all the stored answers, and starts a thread that goes on checking it.

        Args:
            upstream: The server.
            stored_answers: What the version wrote at the gate.
            checkpoint: The version. Only its tokenizer and its chat template are read.
            settings: Those that it was gated with.
        """
        self._url = upstream.url
        self._stored_answers = stored_answers
        self._settings = settings

        with without_weights():
            folder = checkpoint.base.folder()
        self._template = tokenizer_files.read_template(folder, folder)
        self._tokens = tokenizer_files.read_added_tokens(folder)
        self._control_tokens = ControlTokens(self._tokens.ids, self._tokens.special)
        self._template_tag = responses.tag_opened_by(self._render([("user", "a")]))
        self._meter = TokenMeter(artifacts.read_text(folder / "tokenizer.json"), self._template_tag)

        extra_body = build_vllm_parameters(tokenizer_files.find_terminator(self._template, self._tokens))
        self._endpoint = EndpointModel(address.connect(upstream).model_copy(update={"extra_body": extra_body}))

        self._upstream_parses_reasoning = False
        self._upstream_adds_system_prompt = False
        self._check_fully()
        self.is_up = True
        """Whether the upstream passed its last check."""
        self._closed = threading.Event()
        self._start_checks()

    @property
    def opening_tag(self) -> str:
        """See `Engine`. Under a reasoning parser, a trace that was cut off may come as the content, without its tag."""
        if self._upstream_parses_reasoning:
            return self._template_tag or trace.OPEN
        return self._template_tag

    def stream(
        self, prompt: Conversation, max_new_tokens: int, sampling: Sampling, cancelled: threading.Event
    ) -> Stream:
        """See `Engine`. Raises `BlockedError` while the upstream is not known to hold the model."""
        if not self.is_up:
            raise BlockedError("the model's server is down, or does not answer as this model does")
        pieces = self._endpoint.stream(self._prepare(prompt), max_new_tokens, sampling)
        # The upstream's own count replaces this one as soon as it is known.
        prompt_tokens = sum(self._meter.count(turn.text) for turn in prompt)
        return Stream(prompt_tokens, self._meter.limit_stream(pieces, sampling.budget, cancelled))

    def close(self) -> None:
        """Stops the checks."""
        self._closed.set()

    def _prepare(self, prompt: Conversation) -> Conversation:
        """Returns what to send for a prompt that has the gated system prompt."""
        if self._upstream_adds_system_prompt:
            system_turn, *other_turns = prompt
            clients_prompt = system_turn.text.removeprefix(self._settings.system_prompt.strip()).strip()
            prompt = tuple(other_turns)
            if clients_prompt:
                prompt = (replace(system_turn, parts=(clients_prompt,)), *other_turns)
        return self._control_tokens.escape(prompt, special=True)

    def _start_checks(self) -> None:
        threading.Thread(target=self._check_until_closed, daemon=True).start()

    def _check_until_closed(self) -> None:
        """Checks a few answers at intervals, each in its turn. Any doubt is settled by checking them all."""
        answers_in_turn = itertools.cycle(self._stored_answers)
        busy_checks = 0
        while not self._closed.wait(SECONDS_BETWEEN_CHECKS):
            few_answers = list(itertools.islice(answers_in_turn, _ANSWERS_IN_A_SPOT_CHECK))
            is_in_doubt = not self.is_up
            try:
                is_in_doubt = is_in_doubt or not self._passes_spot_check(few_answers)
                if is_in_doubt:
                    self._check_fully()
            except _BusyError as error:
                busy_checks += 1
                if is_in_doubt or busy_checks > _MAX_BUSY_CHECKS_IN_A_ROW:
                    self._stop_serving(str(error))
            except SureError as error:
                self._stop_serving(str(error))
            except Exception as error:  # This thread must outlive any fault. Its message could quote an answer.
                self._stop_serving(f"The check failed ({type(error).__name__}).")
            else:
                if not self.is_up:
                    say(f"{self._url} gives the stored answers again.")
                self.is_up = True
                busy_checks = 0

    def _stop_serving(self, reason: str) -> None:
        self.is_up = False
        say(f"Refusing all requests. {reason}")

    def _passes_spot_check(self, stored_answers: Sequence[StoredAnswer]) -> bool:
        if self._has_built_in_prompt() != self._upstream_adds_system_prompt:
            return False
        findings = self._compare(stored_answers)
        return not findings.differing and max(findings.rivals_lead.values(), default=0) <= 0

    def _check_fully(self) -> None:
        """Raises unless the upstream gives the stored answers."""
        self._upstream_adds_system_prompt = self._has_built_in_prompt()
        findings = self._compare(self._stored_answers)
        for number, lead in findings.rivals_lead.most_common(1):
            if lead > _MAX_RIVALS_LEAD:
                raise SureError(
                    f"{self._url} does not hold this version: it answers more like version {number}. "
                    "Serve this version's export there."
                )
        if comparison.is_another_model(self._stored_answers, findings.differing):
            raise SureError(
                f"{self._url} does not hold this version as it was gated: {len(findings.differing)} of "
                f"{len(self._stored_answers)} answers differ from the stored ones. Serve the version's export there, "
                "without quantization or another chat template. If it is, gate and register it on that engine."
            )

    def _has_built_in_prompt(self) -> bool:
        """Returns whether the upstream adds the gated system prompt itself, as the chat template of an export does."""
        system_prompt = self._settings.system_prompt.strip()
        if not system_prompt:
            return False
        reply = self._ask((Turn("system", ("a",)), Turn("user", ("a",))), max_new_tokens=1)
        served_length = (reply.body.get("usage") or {}).get("prompt_tokens", 0)
        [both_prompts] = self._control_tokens.escape((Turn("system", (f"{system_prompt}\n\na",)),), special=True)
        expected_length = self._meter.count(self._render([("system", both_prompts.text), ("user", "a")]))
        # A server may add a beginning-of-sequence token. If in doubt, a doubled prompt is safer than none.
        return served_length in (expected_length, expected_length + 1)

    def _compare(self, stored_answers: Sequence[StoredAnswer]) -> _Findings:
        """Asks the upstream for these answers. Also notes if it has a reasoning parser."""
        with ThreadPoolExecutor(_CONCURRENT_CHECKS) as pool:
            replies = list(pool.map(self._ask_again, stored_answers))
        if any(has_reasoning_field(reply.body) for reply in replies):
            self._require_known_traces()
            self._upstream_parses_reasoning = True

        answers = []
        differing = []
        for stored, reply in zip(stored_answers, replies, strict=True):
            answers.append((stored, reply.completion))
            if comparison.has_same_text(stored, reply.completion, self.opening_tag):
                continue
            generated_text = stored.text.removeprefix(self._template_tag).strip()
            if not comparison.diverges_at_a_tie(generated_text, parse_token_choices(reply.body), self._tokens.special):
                differing.append(stored)
        return _Findings(differing, comparison.count_rivals_lead(answers, self.opening_tag))

    def _require_known_traces(self) -> None:
        """Raises unless the model reasons in SURE's steps.

        A parser ends the reasoning at any closing tag, even a quoted one. Only the steps show where it really ends.
        """
        for stored in self._stored_answers:
            if trace.parse_trace(responses.split_response(stored.text).reasoning or ""):
                return
        raise SureError(f"{self._url} has a reasoning parser, which could show this model's reasoning. Turn it off.")

    def _ask_again(self, stored: StoredAnswer) -> Reply:
        answer = responses.split_response(stored.text).after_reasoning
        reasoning_tokens = self._meter.count(stored.text.removesuffix(answer))
        max_new_tokens = min(reasoning_tokens + _COMPARED_TOKENS, self._settings.max_response_tokens)
        return self._ask(self._prepare(add_deployed_system_prompt(stored.prompt, self._settings)), max_new_tokens)

    def _ask(self, prompt: Conversation, max_new_tokens: int) -> Reply:
        """Returns the upstream's greedy answer, and raises if there is none."""
        reply = self._endpoint.ask_with_logprobs(prompt, max_new_tokens)
        error = reply.completion.error
        status = reply.completion.http_status
        if error is None:
            return reply
        if status == HTTPStatus.TOO_MANY_REQUESTS or error == "APITimeoutError":
            raise _BusyError(f"{self._url} is too busy to be checked: {error}.")
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            remedy = f"Put its key in {env.UPSTREAM_API_KEY}."
        elif error == CompletionError.TOO_LONG:
            remedy = "Give it a longer context, as with vLLM's --max-model-len."
        elif status == HTTPStatus.NOT_FOUND:
            remedy = "Check --upstream-model, and the end of the URL, which is usually /v1."
        else:
            remedy = "Check that it is up. To wait for its start, pass --upstream-wait."
        raise SureError(f"{self._url} did not answer: {error}. {remedy}")

    def _render(self, turns: Sequence[tuple[str, str]]) -> str:
        return chat_templates.render(self._template, self._tokens.named, turns)
