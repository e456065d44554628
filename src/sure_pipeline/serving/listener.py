"""Opens the port for `sure serve`, and refuses to expose it to other machines without an API key or a gateway.

`serve.py` calls this before it loads the model, so that a wrong host or port is reported at once.
"""

import ipaddress
import os
import socket

from sure_pipeline.core import env
from sure_pipeline.core.errors import InputError


def read_api_key() -> str:
    """Returns the key that clients must give, or "" if none is set."""
    return os.environ.get(env.API_KEY, "").strip()


def listen(host: str, port: int, *, trust_gateway: bool) -> socket.socket:
    """Returns a listening socket. An address that other machines can reach needs a key or a trusted gateway.

    Args:
        host: A name or an address. Empty means every IPv4 address.
        port: The port, or 0 for any free one.
        trust_gateway: Whether a gateway checks every request, so that no key is needed.
    """
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        _, _, _, _, address = socket.getaddrinfo(host or "0.0.0.0", port, family)[0]
        is_loopback = ipaddress.ip_address(address[0]).is_loopback
        if not (is_loopback or read_api_key() or trust_gateway):
            raise InputError(
                f"Other machines could use the model on {host}. Put a key in {env.API_KEY}, or pass --trust-gateway "
                "if a gateway checks every request."
            )
        return socket.create_server(address, family=family)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. Change --port or --host.") from None
