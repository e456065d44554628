"""Generates answers through an OpenAI-compatible API.

The server is either one that the user names in the settings, or one that `servers/` has started. What is sent to
control decoding is in `request_parameters.py`, and replies are parsed in `chat_replies.py`.

`openai` is imported inside the functions, because importing it is slow.
"""

import base64
import collections
import os
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from sure_pipeline.config import Connection
from sure_pipeline.core import digests, images
from sure_pipeline.core.errors import InputError, RowError, SureError, is_outage_status
from sure_pipeline.core.records import Conversation, Picture, Turn
from sure_pipeline.inference import served_checks
from sure_pipeline.inference.chat_replies import parse_http_error, parse_reply, parse_stream, parse_token_choices
from sure_pipeline.inference.completions import Completion, CompletionError, Piece, Sampling, is_transient
from sure_pipeline.inference.request_parameters import build_parameters, find_rejected_parameter
from sure_pipeline.method import trace

if TYPE_CHECKING:
    from sure_pipeline.inference.text_model import ChatTemplate
    from sure_pipeline.models.image_resize import ImageResizer

PROBE_PROMPT = "Say yes."
"""The prompt with which `EndpointModel.probe` tests whether a server works."""
# The limit is generous because some servers return an error when a model's reasoning uses all of it.
_MAX_PROBE_TOKENS = 256
_LOOPBACK_HOSTS = ("127.0.0.1", "::1", "localhost")
_MAX_CONSECUTIVE_FAILURES = 8
_MAX_MESSAGE_CHARACTERS = 300
_ERRORS_WITHOUT_REPLY = ("APIConnectionError", "APITimeoutError")  # The names of the client's exceptions.
_NUM_TOP_LOGPROBS = 5


class ProbeFailure(NamedTuple):
    """Why a server did not answer `PROBE_PROMPT`."""

    description: str
    http_status: int | None
    """None after a timeout or a lost connection, and for the failures that `CompletionError` names."""
    is_outage: bool
    """Whether the server is unreachable, overloaded or failing, as opposed to refusing the request."""


class Reply(NamedTuple):
    """What a server made of one request."""

    completion: Completion
    server_message: str = ""
    """The text of the server's error. It may quote the prompt, so it is shown only for `PROBE_PROMPT`."""
    body: Any = None
    """The decoded JSON of a successful reply."""


def read_secret(connection: Connection) -> str | None:
    """Reads a connection's API key or password from the environment. Returns None if it needs neither."""
    variable = connection.api_key_env or connection.basic_auth_env
    if not variable:
        return None
    secret = os.environ.get(variable)
    if not secret:
        raise InputError(f"The key for {connection.endpoint} is missing. Set the environment variable {variable}.")
    return secret.strip()


def check_endpoint(connection: Connection, setting: str) -> None:
    """Sends one real request, so that a wrong address, model name or key is reported before any work starts.

    Args:
        connection: The server to check.
        setting: Where the connection is in the settings, such as "judge", for the error's message.
    """
    failure = EndpointModel(connection).probe()
    if failure is None:
        return
    if failure.http_status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        remedy = f"Put a valid key in the variable that {setting}.api_key_env names."
    elif failure.http_status == HTTPStatus.NOT_FOUND:
        remedy = f"Check {setting}.model, and the end of the endpoint's URL, which is usually /v1."
    else:
        remedy = f"Check that the server is up, and {setting}.endpoint and {setting}.model."
    raise SureError(
        f"The server of {setting} did not answer a first request: {failure.description}. {remedy}",
        is_outage=failure.is_outage,
    )


class EndpointModel:
    """A `Responder` (the interface of every model that answers prompts) for one behind an OpenAI-compatible API."""

    def __init__(
        self,
        connection: Connection,
        *,
        local_key: str | None = None,
        resizer: "ImageResizer | images.PixelLimit | None" = None,
        template: "ChatTemplate | None" = None,
        render: Callable[[Conversation], Conversation] | None = None,
    ) -> None:
        """Builds the client. No request is sent yet.

        Args:
            connection: The server's address, the model's name there, and how to ask it.
            local_key: The API key of a server that we started on this machine.
            resizer: Shrinks each image before it is sent.
            template: If given, prompts are tokenized here and sent as token ids.
            render: If given, it rewrites each prompt just before that is sent.
        """
        import openai

        self._connection = connection
        self._secret = local_key or read_secret(connection)
        self._resizer = resizer
        self._template = template
        self._render = render
        self._is_outside_server = local_key is None
        self._accepted_names = {connection.model}  # The names under which the server may answer.
        # The parameters that this server is known to reject. Several threads read the set, so it is replaced whole and
        # never changed in place.
        self._rejected_parameters: frozenset[str] = frozenset()

        headers = None
        if connection.basic_auth_env:
            credentials = base64.b64encode(str(self._secret).encode()).decode()
            headers = {"Authorization": f"Basic {credentials}"}
        http_client = None
        url = urlsplit(str(connection.endpoint))
        if url.scheme == "http" and url.hostname in _LOOPBACK_HOSTS:
            http_client = openai.DefaultHttpxClient(trust_env=False)  # Skip proxies on loopback.
        # The client backs off on 408, 429, 5xx and lost connections, and honours Retry-After.
        self._client = openai.OpenAI(
            base_url=connection.endpoint,
            # With no key set, the client would send OPENAI_API_KEY to this server, whoever runs it.
            api_key=self._secret or "none",
            default_headers=headers,
            max_retries=connection.retries,
            timeout=connection.timeout,
            http_client=http_client,
        )

    @property
    def identity(self) -> str:
        """A digest of the served model's name and of all that shapes a request to it, for cache keys."""
        connection = self._connection
        parts: list[object] = [connection.endpoint, connection.model, connection.revision]
        if connection.extra_body:
            parts.append(connection.extra_body)
        if self._resizer is not None:
            parts.append(self._resizer.identity)
        if self._template is not None:
            parts.append(self._template.identity)
        return digests.of_value(parts)

    def respond(
        self, prompts: Sequence[Conversation], max_new_tokens: int, sampling: Sampling | None = None
    ) -> Iterator[dict[int, Completion]]:
        """Yields completions as they arrive, keyed by the index of their prompt. Raises if the server stops working.

        Args:
            prompts: The conversations to answer.
            max_new_tokens: The most tokens in one completion.
            sampling: How a model under test picks its tokens. Pass None for a teacher or a judge: decoding is then
                greedy, or the server's default if it rejects a temperature of 0.
        """
        concurrency = self._connection.concurrency
        waiting = collections.deque(enumerate(prompts))
        in_flight: dict[Future[Reply], int] = {}  # The index of each request's prompt.
        consecutive_failures = 0
        with ThreadPoolExecutor(concurrency) as pool:
            while waiting or in_flight:
                # No request is queued in advance, so an interrupt waits only for the requests in flight.
                while waiting and len(in_flight) < concurrency:
                    index, prompt = waiting.popleft()
                    future = pool.submit(self.ask, prompt, max_new_tokens, sampling)
                    in_flight[future] = index

                # All that arrived while the caller saved the last ones are yielded together, and share one write.
                finished = wait(in_flight, return_when=FIRST_COMPLETED).done
                arrived = {}
                for future in finished:
                    if future.exception():
                        continue
                    completion = future.result().completion
                    if is_transient(completion.error):
                        consecutive_failures += 1
                    else:
                        consecutive_failures = 0
                    arrived[in_flight.pop(future)] = completion
                yield arrived
                for future in finished:
                    future.result()  # Raises any error, now that the answers beside it are saved.

                # Many failures in a row may come from hard prompts or from a dead server. `probe` tells which.
                if consecutive_failures >= _MAX_CONSECUTIVE_FAILURES:
                    self._require_alive(sampling)
                    consecutive_failures = 0

    def stream(self, prompt: Conversation, max_new_tokens: int, sampling: Sampling) -> Iterator[Piece]:
        """Sends a chat request, and returns the completion piece by piece. Closing the iterator closes the connection.

        Args:
            prompt: The conversation to answer.
            max_new_tokens: The most tokens in the completion.
            sampling: How to pick tokens.

        Raises:
            RowError: The server refuses this prompt.
            SureError: The server failed, now or while the pieces are read.
        """
        import openai

        options = {"stream": True, "stream_options": {"include_usage": True, "continuous_usage_stats": True}}
        try:
            chunks = self._post(prompt, max_new_tokens, sampling, options)
        except openai.APIStatusError as error:
            failure = parse_http_error(error.status_code, error.body).error
            if failure == CompletionError.TOO_LONG:
                raise RowError("too_long", "the prompt and its answer exceed the engine's context") from None
            if error.status_code == HTTPStatus.BAD_REQUEST:
                raise RowError("unsupported", f"the engine refused the request: {failure}") from None
            raise SureError(f"the engine failed: {failure}") from None
        except openai.APIError as error:
            raise SureError(f"the engine failed ({type(error).__name__})") from None

        def read_pieces() -> Iterator[Piece]:
            try:
                with chunks:
                    yield from parse_stream(chunks)
            except Exception as error:  # A connection that drops mid-answer raises the HTTP library's own error.
                raise SureError(f"the engine failed ({type(error).__name__})") from None

        return read_pieces()

    def ask_with_logprobs(self, prompt: Conversation, max_new_tokens: int) -> Reply:
        """Asks for a greedy answer and, if the server gives them, for the likeliest tokens at each step."""
        return self.ask(prompt, max_new_tokens, Sampling(), {"logprobs": True, "top_logprobs": _NUM_TOP_LOGPROBS})

    def first_logprob(self, prompt: Conversation) -> float:
        """Returns the log-probability of the most likely first token of the answer to a prompt."""
        choices = parse_token_choices(self.ask_with_logprobs(prompt, max_new_tokens=1).body)
        if not choices:
            raise SureError("The server gave no log-probability. Update it.")
        return max(choices[0].logprobs.values())

    def probe(self, sampling: Sampling | None = None) -> ProbeFailure | None:
        """Sends `PROBE_PROMPT` with the given sampling. Returns None if the server works."""
        prompt = (Turn("user", (PROBE_PROMPT,)),)
        completion, message, _ = self.ask(prompt, _MAX_PROBE_TOKENS, sampling)
        # A reply that ended early is still a reply, which shows that the address, the model's name and the key work.
        if completion.error is None or completion.error == CompletionError.ENDED_EARLY:
            return None

        # The prompt is not user data, so the server's message may be shown.
        if self._secret:
            message = message.replace(self._secret, "***")
        message = textwrap.shorten(message, _MAX_MESSAGE_CHARACTERS)
        description = completion.error
        if message:
            description = f"{description}, saying {message!r}"
        is_unreachable = completion.error in _ERRORS_WITHOUT_REPLY
        is_outage = is_unreachable or is_outage_status(completion.http_status)
        return ProbeFailure(description, completion.http_status, is_outage)

    def list_models(self) -> list[str]:
        """Returns the names of the server's models, or none if it does not list them."""
        import openai

        try:
            listing: Any = self._client.get("/models", cast_to=object)
            return [model["id"] for model in listing["data"]]
        except (openai.APIError, LookupError, TypeError, ValueError):
            return []

    def _require_alive(self, sampling: Sampling | None) -> None:
        failure = self.probe(sampling)
        if failure is not None:
            raise SureError(
                f"{self._connection.model} at {self._connection.endpoint} fails every request: {failure.description}. "
                "Fix the server or its settings, and run again. The replies so far are kept.",
                is_outage=failure.is_outage,
            )

    def ask(
        self,
        prompt: Conversation,
        max_new_tokens: int,
        sampling: Sampling | None,
        options: Mapping[str, object] | None = None,
    ) -> Reply:
        """Asks for one completion, with any further fields in `options`."""
        import openai

        try:
            response = self._post(prompt, max_new_tokens, sampling, options or {})
        except RowError as error:
            return Reply(Completion("", "error", str(error)))
        except openai.APIStatusError as error:
            return Reply(parse_http_error(error.status_code, error.body), _read_server_message(error.body))
        except openai.APIError as error:  # A timeout or a lost connection.
            return Reply(Completion("", "error", type(error).__name__), str(error.__cause__ or ""))
        try:
            body = response.parse()
        except ValueError:  # The body is not JSON. `parse_reply` turns None into an error.
            body = None

        if sampling is not None and self._is_outside_server and isinstance(body, dict):
            reported_sampling = response.headers.get(served_checks.SAMPLING_HEADER)
            served_checks.require_sampling(self._connection, sampling, reported_sampling)
            self._check_name(body.get("model"))
        return Reply(parse_reply(body, is_chat=self._template is None), body=body)

    def _post(
        self, prompt: Conversation, max_new_tokens: int, sampling: Sampling | None, options: Mapping[str, object]
    ) -> Any:
        """Sends a request, and again without any optional parameter that the server rejects.

        Returns the client's response, or its stream of chunks if `options` asks for one.
        """
        import openai

        prompt_fields = self._build_prompt_fields(prompt)
        path = "/chat/completions" if self._template is None else "/completions"
        extra_body = self._connection.extra_body
        rejected = set(self._rejected_parameters)
        if "max_completion_tokens" in extra_body:
            # The user has set the limit under its newer name, so `max_tokens` must not be sent as well.
            rejected.add("max_tokens")
        reading: dict[str, Any] = {"cast_to": openai.APIResponse[object]}
        if options.get("stream"):
            reading = {"cast_to": object, "stream": True, "stream_cls": openai.Stream[object]}

        while True:
            parameters = build_parameters(prompt, max_new_tokens, sampling, options, rejected)
            try:
                response = self._client.post(path, body={**prompt_fields, **parameters, **extra_body}, **reading)
            except openai.APIStatusError as error:
                droppable = parameters.keys() - extra_body.keys()  # What the user set in `extra_body` is always sent.
                if sampling is not None:
                    # Only a model under test has a `sampling`. The release gate records its temperature, so that stays.
                    droppable.discard("temperature")
                parameter = find_rejected_parameter(error, droppable)
                if parameter is None:
                    raise
                rejected.add(parameter)
                continue
            # The request succeeded without these parameters, which confirms that the server rejects them.
            self._rejected_parameters = self._rejected_parameters.union(rejected)
            return response

    def _check_name(self, answered_as: object) -> None:
        """Raises if the name in a reply shows that the server does not hold the model under test."""
        if isinstance(answered_as, str) and answered_as not in self._accepted_names:
            served_checks.require_named_model(self._connection, answered_as, self.list_models())
            self._accepted_names.add(answered_as)

    def _build_prompt_fields(self, prompt: Conversation) -> dict[str, Any]:
        """Returns the fields of a request that hold the model's name and the prompt."""
        if self._template is not None:
            return {"model": self._connection.model, "prompt": self._template.encode(prompt)}
        if self._render is not None:
            prompt = self._render(prompt)
        return {"model": self._connection.model, "messages": [self._build_message(turn) for turn in prompt]}

    def _build_message(self, turn: Turn) -> dict[str, Any]:
        """Returns a turn as a chat message. Its content is a string, unless the turn has an image.

        The text is the one that a local model reads: see `Encoder`.
        """
        if turn.role == "assistant":
            return {"role": turn.role, "content": trace.write_response(turn.reasoning, turn.text)}
        texts = [part for part in turn.parts if isinstance(part, str)]
        if len(texts) == len(turn.parts):
            return {"role": turn.role, "content": "".join(texts)}
        content: list[dict[str, Any]] = []
        for part in turn.parts:
            if isinstance(part, str):
                content.append({"type": "text", "text": part})
            else:
                content.append({"type": "image_url", "image_url": {"url": self._build_data_url(part)}})
        return {"role": turn.role, "content": content}

    def _build_data_url(self, picture: Picture) -> str:
        if self._resizer is not None:
            picture = self._resizer.resize(picture)
        data = picture.read()
        return f"data:image/{images.extension(data)};base64,{base64.b64encode(data).decode()}"


def _read_server_message(error_body: object) -> str:
    if isinstance(error_body, dict):
        return str(error_body.get("message") or "")
    return str(error_body or "")
