"""Reads the options that name an upstream server, and finds the model on it."""

import os
import time
from typing import NamedTuple
from urllib.parse import urlsplit

from sure_pipeline.config import Connection
from sure_pipeline.core import env
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import say
from sure_pipeline.inference.endpoint import EndpointModel

_MAX_SILENT_SECONDS = 300
_SECONDS_BETWEEN_TRIES = 2
# For a server that lists no models. It holds only one, and is unlikely to look at the name.
_ANY_MODEL = "default"


class Upstream(NamedTuple):
    """A server that holds the model."""

    url: str
    """The base URL of its OpenAI-compatible API."""
    model: str = ""
    """The model's name there. Empty if the server has only one."""
    wait_seconds: int = 0
    """How long it may take to start."""


def parse_upstream(url: str, model: str, wait_seconds: int) -> Upstream | None:
    """Checks the options `--upstream`, `--upstream-model` and `--upstream-wait`. Returns None if none is given."""
    if not url:
        if model or wait_seconds:
            raise InputError("--upstream-model and --upstream-wait need --upstream. Add it, or remove them.")
        return None
    try:
        parts = urlsplit(url.strip())
        is_http = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_http = False
    if not is_http:
        raise InputError("--upstream is not a URL. Write it as in http://127.0.0.1:8001/v1.")
    if parts.username or parts.password or parts.query:
        raise InputError(f"--upstream takes no password or query. Put the server's key in {env.UPSTREAM_API_KEY}.")
    path = parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
    return Upstream(f"{parts.scheme}://{parts.netloc}{path}", model, wait_seconds)


def wait_until_it_answers(upstream: Upstream) -> None:
    """Waits until the server lists a model, or until its time to start is over."""
    deadline = time.monotonic() + upstream.wait_seconds
    if upstream.wait_seconds:
        say(f"Waiting for {upstream.url}")
    while time.monotonic() < deadline and not _list_models(upstream):
        time.sleep(_SECONDS_BETWEEN_TRIES)


def connect(upstream: Upstream) -> Connection:
    """Returns how to ask the upstream for the model."""
    if upstream.model:
        return _build_connection(upstream, upstream.model)
    names = _list_models(upstream)
    if len(names) > 1:
        raise InputError(f"{upstream.url} has the models {', '.join(names)}. Choose one with --upstream-model.")
    return _build_connection(upstream, names[0] if names else _ANY_MODEL)


def _list_models(upstream: Upstream) -> list[str]:
    return EndpointModel(_build_connection(upstream, _ANY_MODEL)).list_models()


def _build_connection(upstream: Upstream, model: str) -> Connection:
    key_variable = env.UPSTREAM_API_KEY if os.environ.get(env.UPSTREAM_API_KEY) else None
    # Whether to try again is for our own client to decide.
    return Connection(
        endpoint=upstream.url, model=model, api_key_env=key_variable, retries=0, timeout=_MAX_SILENT_SECONDS
    )
