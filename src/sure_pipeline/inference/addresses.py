"""Reads the URL of an OpenAI-compatible server as a user types it, and finds the model on that server."""

from urllib.parse import urlsplit

from sure_pipeline.config import Connection
from sure_pipeline.core.errors import InputError
from sure_pipeline.inference.endpoint import EndpointModel

ANY_MODEL = "default"
"""The name to send to a server that lists no models. It holds only one, and is unlikely to look at the name."""


def is_url(text: str) -> bool:
    """Returns whether a text is meant as a server's address, and not as a folder or a name."""
    return text.strip().lower().startswith(("http://", "https://"))


def parse_base_url(text: str, option: str, *, key_remedy: str) -> str:
    """Returns the base URL of a server's API.

    Args:
        text: That URL, the server's bare address, or the URL of its chat completions.
        option: The option that gave it, for errors.
        key_remedy: A sentence on where the server's key belongs.
    """
    try:
        parts = urlsplit(text.strip())
        is_http = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_http = False
    if not is_http:
        raise InputError(f"{option} is not a URL. Write it as in http://127.0.0.1:8001/v1.")
    if parts.username or parts.password or parts.query:
        raise InputError(f"{option} takes no password or query. {key_remedy}")
    path = parts.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
    return f"{parts.scheme}://{parts.netloc}{path}"


def find_only_model(connection: Connection, option: str) -> str:
    """Returns the name of a server's one model. If it has several, the error says to choose with `option`."""
    names = EndpointModel(connection.model_copy(update={"retries": 0})).list_models()
    if len(names) > 1:
        raise InputError(f"{connection.endpoint} has the models {', '.join(names)}. Choose one with {option}.")
    return names[0] if names else ANY_MODEL
