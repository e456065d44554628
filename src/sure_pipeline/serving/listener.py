"""Opens the server's port, and decides whether a key is needed there. It loads no model, so a mistake shows at once."""

import ipaddress
import os
import socket

from sure_pipeline.core import env
from sure_pipeline.core.errors import InputError


def api_key() -> str:
    return os.environ.get(env.API_KEY, "").strip()


def listen(host: str, port: int, *, trust_gateway: bool) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(
            host or "0.0.0.0", port, socket.AF_INET6 if ":" in host else socket.AF_INET
        )[0]
        if not (ipaddress.ip_address(address[0]).is_loopback or api_key() or trust_gateway):
            raise InputError(
                f"Other machines could use the model on {host}. Put a key in {env.API_KEY}, or pass --trust-gateway "
                "if a gateway checks every request."
            )
        return socket.create_server(address, family=family)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. Change --port or --host.") from None
