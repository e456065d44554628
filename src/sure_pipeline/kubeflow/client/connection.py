"""Calls to a Kubeflow Pipelines server.

These use the generated API client, because `kfp.Client` has no timeouts and tries an unreachable server five times.
"""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import kfp_server_api as api
import urllib3

from sure_pipeline.core.credentials import redact
from sure_pipeline.core.errors import InputError, SureError

_TIMEOUT_SECONDS = 30
_MAX_ERROR_BODY_CHARS = 300
# The start of a release tag, such as "2.17.0" or "v2.18.1".
_RELEASE_TAG = re.compile(r"v?(\d+)\.(\d+)")
_REMEDY_BY_STATUS = {
    401: "Check --token. For one that expires, give --token-file, which is read before each request.",
    403: "Check --token and --namespace, and see `sure doctor --endpoint`.",
}

ApiMethod = Callable[..., Any]
"""A method of one of the generated client's services."""


class ServerVersion(NamedTuple):
    """A release of Kubeflow Pipelines. `str()` gives the form "2.17"."""

    major: int
    minor: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


class Connection:
    """A Kubeflow Pipelines server, and the credentials for it.

    Args:
        endpoint: The URL of the server's API.
        namespace: The user's namespace, on a server that has several.
        token: A bearer token.
        token_file: A file that holds the token. It takes the place of `token`, and is read before each request.
    """

    def __init__(self, endpoint: str, namespace: str | None, token: str | None, token_file: Path | None) -> None:
        if not endpoint.startswith(("http://", "https://")):
            raise InputError(f"--endpoint {endpoint}: give a URL that starts with https:// or http://.")
        if redact(endpoint) != endpoint:
            raise InputError("--endpoint holds a credential, which every link would show. Give it with --token.")
        self.endpoint = endpoint.rstrip("/")
        self.namespace = namespace
        self._token = token
        self._token_file = token_file
        settings = api.Configuration(self.endpoint)
        settings.ssl_ca_cert = os.environ.get("SSL_CERT_FILE")
        self.client = api.ApiClient(settings)

    def call(self, method: ApiMethod, /, *args: object, **kwargs: object) -> Any:
        """Calls an API method with the token and a timeout. Any failure becomes a `SureError` that gives a remedy."""
        token = self._read_token()
        if token:
            self.client.set_default_header("Authorization", f"Bearer {token}")
        try:
            return method(*args, **kwargs, _request_timeout=_TIMEOUT_SECONDS)
        except api.ApiException as error:
            body = str(error.body)[:_MAX_ERROR_BODY_CHARS]
            remedy = _REMEDY_BY_STATUS.get(error.status, "Check --endpoint and --namespace.")
            raise SureError(f"{self.endpoint} answered {error.status}: {body} {remedy}") from None
        except (urllib3.exceptions.HTTPError, ValueError) as error:
            raise self._unreachable_error(error) from None

    def get_health(self) -> dict[str, Any]:
        """Returns the health reply as raw JSON. The generated client would drop `tag_name`, the server's version."""
        service = api.HealthzServiceApi(self.client)
        reply = self.call(service.healthz_service_get_healthz, _preload_content=False)
        try:
            return dict(json.loads(reply.data))
        except (ValueError, TypeError):
            raise self._not_kubeflow_error() from None

    def get_version(self) -> ServerVersion | None:
        """Returns the server's version, or None if the server does not report it."""
        tag = str(self.get_health().get("tag_name"))  # A missing tag becomes "None", which does not match.
        match = _RELEASE_TAG.match(tag)
        if match is None:
            return None
        return ServerVersion(major=int(match[1]), minor=int(match[2]))

    def list_all(self, method: ApiMethod, field: str, /, **kwargs: object) -> list[Any]:
        """Returns the objects on every page of a listing.

        Args:
            method: The API method that lists them.
            field: The field of its reply that holds the objects, such as "experiments".
            kwargs: The method's arguments.
        """
        page = self.call(method, **kwargs)
        objects = list(getattr(page, field) or ())  # The field is None on an empty page.
        while page.next_page_token:
            page = self.call(method, page_token=page.next_page_token, **kwargs)
            objects.extend(getattr(page, field) or ())
        return objects

    def find_by_name(self, method: ApiMethod, field: str, name: str, /, **kwargs: object) -> Any:
        """Returns the first object that has the display name `name`, or None. See `list_all` for the arguments."""
        name_filter = {"predicates": [{"operation": "EQUALS", "key": "display_name", "string_value": name}]}
        for candidate in self.list_all(method, field, filter=json.dumps(name_filter), **kwargs):
            if candidate.display_name == name:
                return candidate
        return None

    def require_id(self, identifier: str | None) -> str:
        """Returns an id that the caller took from a reply. If it is missing, the reply was not Kubeflow's."""
        if not identifier:
            raise self._not_kubeflow_error()
        return str(identifier)

    def _read_token(self) -> str:
        """Returns the token, or "" if there is none."""
        token = self._token or ""
        if self._token_file:
            try:
                token = self._token_file.read_text("utf-8-sig")
            except (OSError, UnicodeError) as error:
                cause = type(error).__name__
                raise InputError(f"Cannot read {self._token_file} ({cause}). Check --token-file.") from None
        token = token.strip()
        if not (token.isascii() and token.isprintable()):
            raise InputError("The token is not one line of plain text. Check --token or --token-file.")
        return token

    def _unreachable_error(self, error: Exception) -> SureError:
        cause = getattr(error, "reason", None) or error
        if isinstance(cause, urllib3.exceptions.SSLError):
            remedy = "Name its authority's certificate in SSL_CERT_FILE."
        else:
            remedy = "Check --endpoint."
        return SureError(f"Cannot reach Kubeflow Pipelines at {self.endpoint} ({type(cause).__name__}). {remedy}")

    def _not_kubeflow_error(self) -> SureError:
        """Returns the error for a reply from another service, such as a login form.

        The generated client raises nothing for such a page. It returns an object whose fields are all None.
        """
        return SureError(f"{self.endpoint} did not answer as Kubeflow Pipelines. Check --endpoint and --token.")
