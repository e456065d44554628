"""The HTTP side of `sure serve`: routes, the API key, the queue and disconnects. It logs no request or reply."""

import asyncio
import hmac
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from sure_pipeline.core import machine
from sure_pipeline.core.progress import say
from sure_pipeline.serving.listener import api_key
from sure_pipeline.serving.metrics import ServerMetrics
from sure_pipeline.serving.replies import Head, failure, reply
from sure_pipeline.serving.service import Service

MAX_REQUEST_BYTES = 32 * 2**20
_SECONDS_TO_UPLOAD, _SECONDS_TO_DRAIN = 60, 120
_CLIENT_LEFT = 499
_BAD_KEY = failure(401, "give the server's key as a bearer token", "invalid_api_key")


def server_for(service: Service, max_queue: int) -> uvicorn.Server:
    """On SIGTERM it stops listening, and lets the requests under way finish."""
    metrics = ServerMetrics()

    async def models(request: Request) -> Response:
        if not _has_key(request):
            return Response(_BAD_KEY[1], *_BAD_KEY[0])
        model = {"id": service.deployment.name, "object": "model", "created": 0, "owned_by": "sure"}
        return JSONResponse({"object": "list", "data": [model]})

    async def health(_: Request) -> Response:
        return Response(status_code=200 if service.is_healthy else 503)

    async def show_metrics(_: Request) -> Response:
        metrics.model.clear()
        metrics.model.labels(service.deployment.name).set(not service.withdrawn)
        metrics.registry_up.set(service.registry_is_up)
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    chat = _Chat(service, metrics, service.deployment.settings.batch_size + max_queue)
    routes = [Route("/v1/chat/completions", chat, methods=["POST"]), Route("/v1/models", models)]
    routes += [Route("/health", health), Route("/metrics", show_metrics)]
    app = Starlette(routes=routes)
    return uvicorn.Server(
        uvicorn.Config(app, log_level="warning", lifespan="off", timeout_graceful_shutdown=_SECONDS_TO_DRAIN)
    )


def _has_key(request: Request) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    return not api_key() or (scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), api_key().encode()))


class _Chat:
    """Each admitted request has a thread of its own, so the event loop never waits for the model."""

    def __init__(self, service: Service, metrics: ServerMetrics, capacity: int) -> None:
        self._service, self._metrics, self._capacity, self._admitted = service, metrics, capacity, 0
        self._threads = ThreadPoolExecutor(capacity)
        metrics.in_flight.set_function(lambda: self._admitted)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        if not _has_key(request):
            status = await _send(send, _BAD_KEY)
        elif self._admitted >= self._capacity:
            status = await _send(send, failure(429, "the server's queue is full; try again shortly"))
        else:
            self._admitted += 1
            try:
                status = await self._admit(request, send)
            finally:
                self._admitted -= 1
                if not self._admitted:
                    machine.return_free_memory()
        self._metrics.requests.labels(status).inc()

    async def _admit(self, request: Request, send: Send) -> int:
        body = bytearray()
        try:
            async with asyncio.timeout(_SECONDS_TO_UPLOAD):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > MAX_REQUEST_BYTES:
                        return await _send(send, failure(413, f"the request has over {MAX_REQUEST_BYTES:,} bytes"))
        except ClientDisconnect:
            return _CLIENT_LEFT
        except TimeoutError:
            return await _send(send, failure(408, f"the request took over {_SECONDS_TO_UPLOAD} seconds to arrive"))
        return await self._answer(bytes(body), request.receive, send)

    async def _answer(self, body: bytes, receive: Receive, send: Send) -> int:
        loop, cancelled, parts = asyncio.get_running_loop(), threading.Event(), asyncio.Queue[Head | str | None]()

        def work() -> None:
            try:
                for part in reply(self._service, body, cancelled, self._metrics):
                    loop.call_soon_threadsafe(parts.put_nowait, part)
            except Exception as error:  # A traceback could quote the request.
                say(f"A request failed ({type(error).__name__}).")
            finally:
                cancelled.set()  # After a stop sequence the row is still in its batch.
                loop.call_soon_threadsafe(parts.put_nowait, None)

        hang_up, status = asyncio.ensure_future(receive()), None
        hang_up.add_done_callback(lambda _: cancelled.set())
        self._threads.submit(work)
        try:
            while part := await parts.get():
                status = await _send(send, [part], is_last=False) or status
            if hang_up.done():
                return _CLIENT_LEFT
            return await _send(send, [] if status else failure(500, "the request failed")) or status or 500
        finally:
            hang_up.cancel()


async def _send(send: Send, parts: Iterable[Head | str], *, is_last: bool = True) -> int:
    """Returns the status that it sent, or 0."""
    status = 0
    for part in parts:
        if isinstance(part, Head):
            status, headers = part.status, [(name.encode(), value.encode()) for name, value in part.headers.items()]
            await send({"type": "http.response.start", "status": status, "headers": headers})
        else:
            await send({"type": "http.response.body", "body": part.encode(), "more_body": True})
    if is_last:
        await send({"type": "http.response.body"})
    return status
