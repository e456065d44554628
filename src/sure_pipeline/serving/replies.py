"""Turns a chat request's body into an OpenAI-style reply, whole or streamed.

`app.py` calls `open_reply` on a worker thread that serves only that request, so the code here may block.
"""

import contextlib
import json
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from pydantic import ValidationError

from sure_pipeline.core.errors import BlockedError, RowError, SureError
from sure_pipeline.inference.completions import Piece, Stream
from sure_pipeline.inference.served_checks import SAMPLING_HEADER, describe_sampling
from sure_pipeline.serving.chat_requests import ChatRequest
from sure_pipeline.serving.image_memory import ImageMemory
from sure_pipeline.serving.metrics import ServerMetrics
from sure_pipeline.serving.service import Service

# Parsing a body takes several times its size for a moment.
_PARSING = threading.Lock()
_IMAGE_MEMORY = ImageMemory()


class ApiError(Exception):
    """A failure to report to the client, with an HTTP status and optionally one of OpenAI's error codes."""

    def __init__(self, status: int, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code

    def to_json(self) -> str:
        """Returns the error in OpenAI's format."""
        error_type = "invalid_request_error" if self.status < 500 else "server_error"
        return json.dumps({"error": {"message": str(self), "type": error_type, "code": self.code}})


class Reply(NamedTuple):
    """A reply with status 200. A streamed one is generated as its body is read."""

    headers: dict[str, str]
    body_parts: Iterable[str]


@contextlib.contextmanager
def open_reply(
    service: Service, body: bytearray, cancelled: threading.Event, metrics: ServerMetrics
) -> Iterator[Reply]:
    """Yields the reply to a chat request. The model that answers it stays loaded until the block ends.

    Args:
        service: Holds the model that answers.
        body: The request's JSON. It is emptied, to free its memory.
        cancelled: Stops the generation when it is set.
        metrics: Counts the tokens, and times the wait for the first text that the client can see.

    Raises:
        ApiError: The request is refused, or the model could not answer it.
    """
    started = time.monotonic()
    with _raise_as_api_errors():
        with _PARSING:
            request = ChatRequest.parse(body)
            body.clear()
        # `model` is the loaded version, with its generation settings.
        with _IMAGE_MEMORY.decode(request) as conversation, service.in_use() as model:
            sampling = model.choose_sampling(request)
            stream = model.answer(request, conversation, sampling, cancelled)
            answer = _MeteredAnswer(stream, metrics, started)

            # The model caps the temperature and top_p that a client asks for. This header shows the values used.
            headers = {SAMPLING_HEADER: describe_sampling(sampling)}
            common_fields = {
                "id": f"chatcmpl-{uuid.uuid4().hex}",
                "created": int(time.time()),
                "model": model.name,
            }
            if request.stream:
                headers["content-type"] = "text/event-stream"
                yield Reply(headers, _write_events(request, common_fields, answer))
            else:
                headers["content-type"] = "application/json"
                yield Reply(headers, [_write_completion(common_fields, answer)])


@contextlib.contextmanager
def _raise_as_api_errors() -> Iterator[None]:
    """Gives each kind of failure its HTTP status."""
    try:
        yield
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        field = ".".join(str(part) for part in problem["loc"]) or "the request"
        raise ApiError(400, f"{field}: {problem['msg']}") from None
    except RowError as error:  # The conversation cannot be used: it is too long, say, or has a bad image.
        code = "context_length_exceeded" if error.reason == "too_long" else None
        raise ApiError(400, str(error), code) from None
    except MemoryError:
        raise ApiError(503, "the server is short of memory; try again shortly") from None
    except BlockedError as error:  # The model has been taken out of service.
        raise ApiError(503, str(error)) from None
    except SureError as error:
        raise ApiError(502, str(error)) from None


class _MeteredAnswer:
    """Passes an answer's pieces on, and counts their tokens.

    The model's reasoning has already been removed, and arrives here as pieces with no text. Their tokens
    count too. There is always a last piece, and only that one has a `finish`.
    """

    def __init__(self, stream: Stream, metrics: ServerMetrics, started: float) -> None:
        self._stream = stream
        self._metrics = metrics
        self._started = started
        self._prompt_tokens = stream.prompt_tokens
        self._completion_tokens = 0

    def read_pieces(self) -> Iterator[Piece]:
        """Yields the pieces as the model writes them, and raises `SureError` if the engine fails."""
        self._metrics.tokens.labels("prompt").inc(self._prompt_tokens)
        has_text = False
        for piece in self._stream.pieces:
            if piece.finish == "error":
                raise SureError("the engine ended the reply early")
            if piece.text and not has_text:
                has_text = True
                self._metrics.first_token.observe(time.monotonic() - self._started)
            # For an upstream, the first count lacks the tokens of the images and of the chat template.
            if piece.prompt_tokens and piece.prompt_tokens > self._prompt_tokens:
                self._metrics.tokens.labels("prompt").inc(piece.prompt_tokens - self._prompt_tokens)
                self._prompt_tokens = piece.prompt_tokens
            self._completion_tokens += piece.tokens
            self._metrics.tokens.labels("completion").inc(piece.tokens)
            yield piece

    @property
    def usage(self) -> dict[str, int]:
        """The tokens so far, in OpenAI's format."""
        return {
            "prompt_tokens": self._prompt_tokens,
            "completion_tokens": self._completion_tokens,
            "total_tokens": self._prompt_tokens + self._completion_tokens,
        }


def _write_completion(common_fields: dict[str, Any], answer: _MeteredAnswer) -> str:
    """Waits for the whole answer, and returns it as one JSON object."""
    pieces = list(answer.read_pieces())
    message = {"role": "assistant", "content": "".join(piece.text for piece in pieces)}
    choice = {"index": 0, "message": message, "finish_reason": pieces[-1].finish}
    return json.dumps(common_fields | {"object": "chat.completion", "choices": [choice], "usage": answer.usage})


def _write_events(request: ChatRequest, common_fields: dict[str, Any], answer: _MeteredAnswer) -> Iterator[str]:
    """Yields the answer as server-sent events. The 200 has already been sent, so a failure is reported as an event."""
    chunk = common_fields | {"object": "chat.completion.chunk"}

    def write_delta(delta: dict[str, str], finish: str | None = None) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return _write_event(json.dumps(chunk | {"choices": [choice]}))

    yield write_delta({"role": "assistant", "content": ""})
    try:
        for piece in answer.read_pieces():
            if piece.text or piece.finish:
                yield write_delta({"content": piece.text}, piece.finish)
    except SureError as error:
        yield _write_event(ApiError(502, str(error)).to_json())
        return
    if request.stream_options and request.stream_options.include_usage:
        yield _write_event(json.dumps(chunk | {"choices": [], "usage": answer.usage}))
    yield _write_event("[DONE]")


def _write_event(data: str) -> str:
    return f"data: {data}\n\n"
