"""The HTTP side of `sure serve`. It logs no request and no response."""

import itertools
import json
import socket
import time
import uuid
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import uvicorn
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from sure_pipeline.core.errors import InputError, RowError, SureError
from sure_pipeline.inference.completions import Piece
from sure_pipeline.serving.chat_requests import ChatRequest

if TYPE_CHECKING:
    from sure_pipeline.serving.deployment import Deployment

MAX_REQUEST_BYTES = 32 * 2**20
_SECONDS_TO_DRAIN = 20
_ENDED_EARLY = "the engine ended the reply early"


def listen(host: str, port: int) -> socket.socket:
    """Opens the listening socket. Call it before loading the model, so that a port in use is reported at once."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. Change --port or --host.") from None


def serve(deployment: "Deployment", name: str, listener: socket.socket) -> None:
    async def chat(request: Request) -> Response:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_REQUEST_BYTES:
                return _failure(413, f"the request has over {MAX_REQUEST_BYTES:,} bytes; shrink its images")
        return await run_in_threadpool(_complete, deployment, name, bytes(body))

    async def models(_: Request) -> Response:
        return JSONResponse(
            {"object": "list", "data": [{"id": name, "object": "model", "created": 0, "owned_by": "sure"}]}
        )

    async def health(_: Request) -> Response:
        return Response(status_code=200 if deployment.is_up else 503)

    routes = [
        Route("/v1/chat/completions", chat, methods=["POST"]),
        Route("/v1/models", models),
        Route("/health", health),
    ]
    config = uvicorn.Config(
        Starlette(routes=routes), log_level="warning", lifespan="off", timeout_graceful_shutdown=_SECONDS_TO_DRAIN
    )
    uvicorn.Server(config).run([listener])


def _complete(deployment: "Deployment", name: str, body: bytes) -> Response:
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": name}
    try:
        request = ChatRequest.model_validate_json(body)
        pieces = deployment.answer(request)
        if request.stream:  # Fetch the first piece now, so that a bad request can still get an HTTP error status.
            return StreamingResponse(
                _events(head, itertools.chain([next(pieces)], pieces)), media_type="text/event-stream"
            )
        said = list(pieces)
    except ValidationError as error:
        problem = error.errors()[0]
        return _failure(400, f"{'.'.join(map(str, problem['loc'])) or 'the request'}: {problem['msg']}")
    except RowError as error:
        return _failure(400, str(error), "context_length_exceeded" if error.reason == "too_long" else None)
    except SureError as error:
        return _failure(502, str(error))
    if said[-1].finish == "error":
        return _failure(502, _ENDED_EARLY)
    message = {"role": "assistant", "content": "".join(piece.text for piece in said)}
    choice = {"index": 0, "message": message, "finish_reason": said[-1].finish}
    return JSONResponse(head | {"object": "chat.completion", "choices": [choice]})


def _events(head: dict[str, Any], pieces: Iterator[Piece]) -> Iterator[str]:
    def event(delta: dict[str, str], finish: str | None = None) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return f"data: {json.dumps(head | {'object': 'chat.completion.chunk', 'choices': [choice]})}\n\n"

    yield event({"role": "assistant", "content": ""})
    try:
        for piece in pieces:
            if piece.finish == "error":
                raise SureError(_ENDED_EARLY)
            # Yield even for an empty piece, because the server notices a disconnected client only on a yield.
            yield event({"content": piece.text}, piece.finish) if piece.text or piece.finish else ""
    except SureError as error:
        yield f"data: {json.dumps(_error(502, str(error)))}\n\n"
    else:
        yield "data: [DONE]\n\n"


def _error(status: int, message: str, code: str | None = None) -> dict[str, Any]:
    return {
        "error": {"message": message, "type": "invalid_request_error" if status < 500 else "server_error", "code": code}
    }


def _failure(status: int, message: str, code: str | None = None) -> Response:
    return JSONResponse(_error(status, message, code), status)
