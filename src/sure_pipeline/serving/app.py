"""The HTTP side of `sure serve`: routes, the API key, the queue and disconnects. It logs no request or reply.

The server admits as many chat requests as fit in the model's batch and in the queue together. An admitted request holds
one of those *places* until its reply ends, and a worker thread of its own writes that reply with `replies.py`.
"""

import asyncio
import contextlib
import hmac
import threading
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import ThreadPoolExecutor

import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from sure_pipeline.core import machine
from sure_pipeline.core.progress import say
from sure_pipeline.serving.listener import read_api_key
from sure_pipeline.serving.metrics import ServerMetrics
from sure_pipeline.serving.replies import ApiError, open_reply
from sure_pipeline.serving.service import Service

MAX_REQUEST_BYTES = 32 * 2**20
MAX_BYTES_IN_FLIGHT = 512 * 2**20
"""The limit on the bodies of all admitted requests together. A small one is admitted all the same."""
_SMALL_REQUEST_BYTES = 2**19
MAX_UPLOAD_SECONDS = 60
_SHUTDOWN_GRACE_SECONDS = 120
# The status under which the metrics count a client that hung up, as in nginx. It is never sent.
_CLIENT_LEFT = 499


def build_server(service: Service, max_queue: int) -> uvicorn.Server:
    """Builds the HTTP server. On SIGTERM it stops listening, and lets the requests under way finish.

    Args:
        service: Holds the model that answers.
        max_queue: How many chat requests may wait for room in the batch. More get a 429.
    """
    metrics = ServerMetrics()

    async def list_models(request: Request) -> Response:
        _require_key(request)
        # The fields are those of OpenAI's API.
        model = {"id": service.model.name, "object": "model", "created": 0, "owned_by": "sure"}
        return JSONResponse({"object": "list", "data": [model]})

    async def show_health(request: Request) -> Response:
        status = 200 if service.is_healthy else 503
        return Response(status_code=status)

    async def show_metrics(request: Request) -> Response:
        # Drops the label of any version that was served before the current one.
        metrics.model.clear()
        is_in_service = not service.withdrawn  # A version is withdrawn after a rollback, for example.
        metrics.model.labels(service.model.name).set(is_in_service)
        metrics.registry_up.set(service.registry_is_up)
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    async def handle_api_error(request: Request, error: Exception) -> Response:
        assert isinstance(error, ApiError)
        return _build_error_response(error)

    capacity = service.model.settings.batch_size + max_queue
    routes = [
        Route("/v1/chat/completions", _ChatEndpoint(service, metrics, capacity), methods=["POST"]),
        Route("/v1/models", list_models),
        Route("/health", show_health),  # This route and the next need no key.
        Route("/metrics", show_metrics),
    ]
    app = Starlette(routes=routes, exception_handlers={ApiError: handle_api_error})
    config = uvicorn.Config(app, log_level="warning", lifespan="off", timeout_graceful_shutdown=_SHUTDOWN_GRACE_SECONDS)
    return uvicorn.Server(config)


class _ChatEndpoint:
    """Admits chat requests up to a capacity, and counts them by status."""

    def __init__(self, service: Service, metrics: ServerMetrics, capacity: int) -> None:
        self._service = service
        self._metrics = metrics
        self._capacity = capacity
        self._in_flight = 0  # The places that are taken. Only the event loop changes it, so it needs no lock.
        self._bytes_in_flight = 0
        # Each admitted request has a thread of its own, so the event loop never waits for the model.
        self._threads = ThreadPoolExecutor(capacity)
        metrics.in_flight.set_function(lambda: self._in_flight)

    # This is a raw ASGI app because a request must keep its place until its streamed reply ends. An ordinary Starlette
    # endpoint returns before the stream is sent, and so would give the place up too early.
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            _require_key(request)
            with self._take_place():
                async with self._receive_body(request) as body:
                    status = await self._answer(request, body, send)
        except ClientDisconnect:
            status = _CLIENT_LEFT
        except ApiError as error:
            # The app's `handle_api_error` sends the response, so the error is only counted here.
            self._metrics.requests.labels(error.status).inc()
            raise
        self._metrics.requests.labels(status).inc()

    @contextlib.contextmanager
    def _take_place(self) -> Iterator[None]:
        """Holds a place in the batch or the queue, or raises a 429 if there is none."""
        if self._in_flight >= self._capacity:
            raise ApiError(429, "the server's queue is full; try again shortly")
        self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1
            if self._in_flight == 0:
                machine.return_free_memory()

    @contextlib.asynccontextmanager
    async def _receive_body(self, request: Request) -> AsyncIterator[bytearray]:
        """Yields a request's body, whose size counts until the block ends. `request.body()` would have no limits."""
        body = bytearray()
        size = 0
        try:
            try:
                async with asyncio.timeout(MAX_UPLOAD_SECONDS):
                    async for chunk in request.stream():
                        size += len(chunk)
                        self._bytes_in_flight += len(chunk)
                        if size > MAX_REQUEST_BYTES:
                            raise ApiError(413, f"the request has over {MAX_REQUEST_BYTES:,} bytes")
                        if size > _SMALL_REQUEST_BYTES and self._bytes_in_flight > MAX_BYTES_IN_FLIGHT:
                            raise ApiError(429, "the server has too many large requests; try again shortly")
                        body += chunk
            except TimeoutError:
                raise ApiError(408, f"the request took over {MAX_UPLOAD_SECONDS} seconds to arrive") from None
            yield body
        finally:
            self._bytes_in_flight -= size

    async def _answer(self, request: Request, body: bytearray, send: Send) -> int:
        """Sends the reply, and returns the status for the metrics. It returns only once the worker thread is done."""
        job = _ReplyJob(request)
        self._threads.submit(job.run, self._service, body, self._metrics)
        try:
            response = await job.response
            await response(request.scope, request.receive, send)
        finally:
            job.cancel()
        if job.client_left:
            return _CLIENT_LEFT
        return response.status_code


class _StreamToTheEnd(StreamingResponse):
    """A streamed response that reads its body to the end, even if the client has hung up.

    Starlette's own class returns as soon as the client hangs up. That would free the request's place for a new request
    while the worker thread is still busy.
    """

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.stream_response(send)


class _ReplyJob:
    """Writes one reply on a worker thread, and hands it to the event loop part by part."""

    def __init__(self, request: Request) -> None:
        self._loop = asyncio.get_running_loop()
        self.response: asyncio.Future[Response] = self._loop.create_future()
        """Set as soon as the status is known. The body may follow later."""
        self.client_left = False
        """Whether the client hung up before the thread was done."""
        self._body_parts: asyncio.Queue[str | None] = asyncio.Queue()  # None ends the body.
        self._cancelled = threading.Event()
        # The body has been read, so the only message that can still arrive is the disconnect.
        self._disconnect = asyncio.ensure_future(request.receive())
        self._disconnect.add_done_callback(lambda _: self._cancelled.set())

    def run(self, service: Service, body: bytearray, metrics: ServerMetrics) -> None:
        """Writes the reply. Only this method runs on the worker thread."""
        # `_finish` sends this only if no reply was started, so after a success it goes unused.
        error_response = _build_error_response(ApiError(500, "the request failed"))
        try:
            with open_reply(service, body, self._cancelled, metrics) as reply:
                self._loop.call_soon_threadsafe(self._start_response, reply.headers)
                for part in reply.body_parts:
                    self._loop.call_soon_threadsafe(self._body_parts.put_nowait, part)
        except ApiError as error:
            error_response = _build_error_response(error)
        except Exception as error:  # Only the type is logged, because a traceback could quote the request.
            say(f"A request failed ({type(error).__name__}).")
        finally:
            # A stop sequence ends the reply but not the generation, so the engine must be told to stop.
            self._cancelled.set()
            self._loop.call_soon_threadsafe(self._finish, error_response)

    def cancel(self) -> None:
        """Stops waiting for a disconnect, and cancels any generation that is still under way."""
        self._disconnect.cancel()  # This runs its done callback, which sets `_cancelled`.

    def _start_response(self, headers: dict[str, str]) -> None:
        if not self.response.cancelled():
            self.response.set_result(_StreamToTheEnd(self._stream_body(), headers=headers))

    async def _stream_body(self) -> AsyncIterator[str]:
        while True:
            part = await self._body_parts.get()
            if part is None:
                return
            yield part

    def _finish(self, error_response: Response) -> None:
        """Ends the body, or responds with the error if no response was started."""
        self.client_left = self._disconnect.done()
        if not self.response.done():
            self.response.set_result(error_response)
        self._body_parts.put_nowait(None)


def _require_key(request: Request) -> None:
    """Raises a 401 if the server has a key, and the request does not give it."""
    key = read_api_key()
    if not key:  # `listener.py` allows that only on a loopback address, or behind a trusted gateway.
        return
    scheme, _, given_key = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(given_key.encode(), key.encode()):
        raise ApiError(401, "give the server's key as a bearer token", "invalid_api_key")


def _build_error_response(error: ApiError) -> Response:
    headers = {}
    if error.status == 429:
        headers["retry-after"] = "1"
    return Response(error.to_json(), error.status, headers, media_type="application/json")
