"""How settings name a model."""

import re
from typing import Annotated, Self

from pydantic import Field, JsonValue, model_validator

from sure_pipeline.config.section import Count, Engine, Revision, Section

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
NO_PASSWORD = (
    "settings are stored with each run, so `endpoint` must hold no password; "
    "put user:password in an environment variable, and name that in `basic_auth_env`"
)


class ModelConfig(Section):
    name: str
    revision: Revision = None
    processor: dict[str, JsonValue] = {}

    def renamed(self, name: str, revision: str | None = None) -> "ModelConfig":
        """Another model, at the same image settings."""
        revision = revision or (self.revision if name == self.name else None)
        return ModelConfig(name=name, revision=revision, processor=self.processor)


class Connection(Section):
    """A model run here by `engine` or, with `endpoint`, behind an OpenAI-compatible API."""

    model: str | None = None
    revision: Revision = None
    processor: dict[str, JsonValue] = {}
    engine: Engine = "transformers"
    endpoint: Annotated[str, Field(pattern=r"^https?://")] | None = None
    api_key_env: str | None = None
    basic_auth_env: str | None = None
    extra_body: dict[str, JsonValue] = {}
    concurrency: Count = 8
    retries: Annotated[int, Field(ge=0)] = 6
    timeout: Annotated[float, Field(gt=0)] = 120.0

    @model_validator(mode="after")
    def _is_safe_to_store_and_send(self) -> Self:
        if re.match(r"\w+://[^/]*@|.*:.*:.*@", self.endpoint or ""):
            raise ValueError(NO_PASSWORD)
        if self.api_key_env and self.basic_auth_env:
            raise ValueError("a request has one Authorization header; remove `api_key_env` or `basic_auth_env`")
        if self.endpoint and self.engine != "transformers":
            raise ValueError("`engine` starts a server here, and `endpoint` names one that runs; remove either")
        if self.extra_body and not self.endpoint:
            raise ValueError("`extra_body` is sent to a server; add `endpoint`, or remove it")
        if taken := sorted(self.extra_body.keys() & {"model", "messages", "stream", "n"}):
            raise ValueError(f"`extra_body` cannot set `{taken[0]}`; remove it")
        return self


class ServedModel(Connection):
    """For a model that has no default name."""

    @model_validator(mode="after")
    def _endpoint_names_model(self) -> Self:
        if self.endpoint and not self.model:
            raise ValueError("`endpoint` needs `model`, the name that the server knows")
        return self
