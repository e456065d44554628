"""Calls to a Kubeflow Pipelines server.

These use the generated API client, because `kfp.Client` has no timeouts and tries an unreachable server five times.
"""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import kfp_server_api as api
import urllib3

from sure_pipeline.core.credentials import redact
from sure_pipeline.core.errors import InputError, SureError

_SECONDS_TO_ANSWER = 30


class Connection:
    def __init__(self, endpoint: str, namespace: str | None, token: str | None, token_file: Path | None) -> None:
        if not endpoint.startswith(("http://", "https://")):
            raise InputError(f"--endpoint {endpoint}: give a URL that starts with https:// or http://.")
        if redact(endpoint) != endpoint:
            raise InputError("--endpoint holds a credential, which every link would show. Give it with --token.")
        self.endpoint, self.namespace = endpoint.rstrip("/"), namespace
        self._token, self._token_file = token, token_file
        settings = api.Configuration(self.endpoint)
        settings.ssl_ca_cert = os.environ.get("SSL_CERT_FILE")
        self.client = api.ApiClient(settings)

    def health(self) -> dict[str, Any]:
        """Returns the raw health reply. The API schema lacks the version field, so the client would drop it."""
        reply = self.call(api.HealthzServiceApi(self.client).healthz_service_get_healthz, _preload_content=False)
        try:
            return dict(json.loads(reply.data))
        except (ValueError, TypeError):
            raise self._stranger() from None

    def version(self) -> tuple[int, ...] | None:
        """Returns the server's (major, minor) version, or None if the server does not report it."""
        found = re.match(r"v?(\d+)\.(\d+)", str(self.health().get("tag_name")))
        return tuple(map(int, found.groups())) if found else None

    def identify(self, found: list[Any], field: str, create: Callable[..., Any], new: object) -> str:
        """Returns the id of the first object in `found`. If there is none, creates `new` and returns its id."""
        if identifier := getattr(found[0] if found else self.call(create, new), field):
            return str(identifier)
        raise self._stranger()

    def listed(self, method: Callable[..., Any], field: str, /, **options: object) -> list[Any]:
        page = self.call(method, **options)
        found = list(getattr(page, field) or ())
        while page.next_page_token:
            page = self.call(method, page_token=page.next_page_token, **options)
            found += getattr(page, field) or ()
        return found

    def named(self, method: Callable[..., Any], field: str, name: str, /, **options: object) -> list[Any]:
        wanted = {"predicates": [{"operation": "EQUALS", "key": "display_name", "string_value": name}]}
        found = self.listed(method, field, filter=json.dumps(wanted), **options)
        return [each for each in found if each.display_name == name]

    def call(self, method: Callable[..., Any], /, *arguments: object, **options: object) -> Any:
        if token := self._read_token():
            self.client.set_default_header("Authorization", f"Bearer {token}")
        try:
            return method(*arguments, **options, _request_timeout=_SECONDS_TO_ANSWER)
        except api.ApiException as error:
            remedy = {
                401: "Check --token. For one that expires, give --token-file, which is read before each request.",
                403: "Check --token and --namespace, and see `sure doctor --endpoint`.",
            }.get(error.status, "Check --endpoint and --namespace.")
            raise SureError(f"{self.endpoint} answered {error.status}: {str(error.body)[:300]} {remedy}") from None
        except (urllib3.exceptions.HTTPError, ValueError) as error:
            cause = getattr(error, "reason", None) or error
            is_untrusted = isinstance(cause, urllib3.exceptions.SSLError)
            remedy = "Name its authority's certificate in SSL_CERT_FILE." if is_untrusted else "Check --endpoint."
            raise SureError(
                f"Cannot reach Kubeflow Pipelines at {self.endpoint} ({type(cause).__name__}). {remedy}"
            ) from None

    def _read_token(self) -> str:
        try:
            token = (self._token_file.read_text("utf-8-sig") if self._token_file else self._token or "").strip()
        except (OSError, UnicodeError) as error:
            raise InputError(f"Cannot read {self._token_file} ({type(error).__name__}). Check --token-file.") from None
        if not (token.isascii() and token.isprintable()):
            raise InputError("The token is not one line of plain text. Check --token or --token-file.")
        return token

    def _stranger(self) -> SureError:
        """Returns the error for a foreign page, such as a login form, which the client reads as an empty success."""
        return SureError(f"{self.endpoint} did not answer as Kubeflow Pipelines. Check --endpoint and --token.")
