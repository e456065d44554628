"""Turns a chat request's body into an OpenAI-style reply, whole or streamed. It runs on the request's own thread."""

import json
import threading
import time
import uuid
from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic import ValidationError

from sure_pipeline.core.errors import BlockedError, RowError, SureError
from sure_pipeline.inference.completions import Piece, Stream
from sure_pipeline.serving.chat_requests import ChatRequest
from sure_pipeline.serving.metrics import ServerMetrics
from sure_pipeline.serving.service import Service

# Decoding images and tokenizing take cores and memory, so only a few requests do it at once.
_PREPARING = threading.Semaphore(2)
_JSON = {"content-type": "application/json"}


class Head(NamedTuple):
    status: int
    headers: dict[str, str]


def reply(service: Service, body: bytes, cancelled: threading.Event, metrics: ServerMetrics) -> Iterator[Head | str]:
    """Yields the status and headers, and then the body in parts."""
    started = time.monotonic()
    try:
        request = ChatRequest.model_validate_json(body)
        with service.in_use() as deployment:
            sampling = deployment.sampling_for(request)
            with _PREPARING:
                stream = deployment.answer(request, sampling, cancelled)
            usage: dict[str, int] = {}
            pieces = _counted(stream, usage, metrics, started)
            headers = {"x-sure-sampling": f"temperature={sampling.temperature:g}, top_p={sampling.top_p:g}"}
            common = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": deployment.name}
            if request.stream:
                yield Head(200, headers | {"content-type": "text/event-stream"})
                yield from _events(request, common | {"object": "chat.completion.chunk"}, pieces, usage)
                return
            said = list(pieces)
        message = {"role": "assistant", "content": "".join(piece.text for piece in said)}
        choice = {"index": 0, "message": message, "finish_reason": said[-1].finish}
        yield Head(200, headers | _JSON)
        yield json.dumps(common | {"object": "chat.completion", "choices": [choice], "usage": usage})
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        yield from failure(400, f"{'.'.join(map(str, problem['loc'])) or 'the request'}: {problem['msg']}")
    except RowError as error:
        yield from failure(400, str(error), "context_length_exceeded" if error.reason == "too_long" else None)
    except SureError as error:
        yield from failure(503 if isinstance(error, BlockedError) else 502, str(error))


def failure(status: int, message: str, code: str | None = None) -> tuple[Head, str]:
    headers = _JSON | {"retry-after": "1"} if status == 429 else _JSON
    return Head(status, headers), json.dumps(_error(status, message, code))


def _counted(stream: Stream, usage: dict[str, int], metrics: ServerMetrics, started: float) -> Iterator[Piece]:
    """Fills in `usage` as the pieces pass. The trace's tokens count too."""
    prompt, completion, has_spoken = stream.prompt_tokens, 0, False
    metrics.tokens.labels("prompt").inc(prompt)
    for piece in stream.pieces:
        if piece.finish == "error":
            raise SureError("the engine ended the reply early")
        if piece.text and not has_spoken:
            has_spoken = True
            metrics.first_token.observe(time.monotonic() - started)
        completion += piece.tokens
        metrics.tokens.labels("completion").inc(piece.tokens)
        usage.update(prompt_tokens=prompt, completion_tokens=completion, total_tokens=prompt + completion)
        yield piece


def _events(request: ChatRequest, common: dict[str, Any], pieces: Iterator[Piece], usage: object) -> Iterator[str]:
    def event(delta: dict[str, str], finish: str | None = None) -> str:
        return f"data: {json.dumps(common | {'choices': [{'index': 0, 'delta': delta, 'finish_reason': finish}]})}\n\n"

    yield event({"role": "assistant", "content": ""})
    try:
        yield from (event({"content": piece.text}, piece.finish) for piece in pieces if piece.text or piece.finish)
    except SureError as error:
        yield f"data: {json.dumps(_error(502, str(error)))}\n\n"
        return
    if request.stream_options and request.stream_options.include_usage:
        yield f"data: {json.dumps(common | {'choices': [], 'usage': usage})}\n\n"
    yield "data: [DONE]\n\n"


def _error(status: int, message: str, code: str | None = None) -> dict[str, Any]:
    kind = "invalid_request_error" if status < 500 else "server_error"
    return {"error": {"message": message, "type": kind, "code": code}}
