"""Reads the options that name an upstream server, and finds the model on it."""

import os
import time
from typing import NamedTuple

from sure_pipeline.config import Connection
from sure_pipeline.core import env
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import say
from sure_pipeline.inference import addresses
from sure_pipeline.inference.endpoint import EndpointModel

_MAX_SILENT_SECONDS = 300
_SECONDS_BETWEEN_TRIES = 2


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
    key_remedy = f"Put the server's key in {env.UPSTREAM_API_KEY}."
    return Upstream(addresses.parse_base_url(url, "--upstream", key_remedy=key_remedy), model, wait_seconds)


def wait_until_it_answers(upstream: Upstream) -> None:
    """Waits until the server lists a model, or until its time to start is over."""
    deadline = time.monotonic() + upstream.wait_seconds
    if upstream.wait_seconds:
        say(f"Waiting for {upstream.url}")
    while time.monotonic() < deadline and not _list_models(upstream):
        time.sleep(_SECONDS_BETWEEN_TRIES)


def connect(upstream: Upstream) -> Connection:
    """Returns how to ask the upstream for the model."""
    model = upstream.model
    if not model:
        model = addresses.find_only_model(_build_connection(upstream, addresses.ANY_MODEL), "--upstream-model")
    return _build_connection(upstream, model)


def _list_models(upstream: Upstream) -> list[str]:
    return EndpointModel(_build_connection(upstream, addresses.ANY_MODEL)).list_models()


def _build_connection(upstream: Upstream, model: str) -> Connection:
    key_variable = env.UPSTREAM_API_KEY if os.environ.get(env.UPSTREAM_API_KEY) else None
    # Whether to try again is for our own client to decide.
    return Connection(
        endpoint=upstream.url, model=model, api_key_env=key_variable, retries=0, timeout=_MAX_SILENT_SECONDS
    )
