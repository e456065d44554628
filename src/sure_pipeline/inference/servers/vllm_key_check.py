"""Middleware that makes vLLM ask for its API key on every route. By itself it leaves some open, such as /invocations.

`vllm.py` copies this file to where vLLM imports it. It runs in vLLM's environment, with only the standard library.
"""

import hmac
import os
from typing import Any


class RequireKey:
    """An ASGI application that passes on only the requests that have the key."""

    def __init__(self, app: Any) -> None:
        self._app = app
        self._authorization = f"Bearer {os.environ['VLLM_API_KEY']}".encode()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        given = dict(scope.get("headers", ())).get(b"authorization", b"")
        if scope["type"] == "lifespan" or hmac.compare_digest(given, self._authorization):
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await send({"type": "http.response.start", "status": 401, "headers": []})
            await send({"type": "http.response.body"})
