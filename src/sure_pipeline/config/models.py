"""How settings name a model."""

from typing import Annotated, Self

from pydantic import Field, JsonValue, model_validator

from sure_pipeline.config.section import Count, Section


class ModelConfig(Section):
    name: str
    revision: str | None = None
    processor: dict[str, JsonValue] = {}

    def renamed(self, name: str, revision: str | None = None) -> "ModelConfig":
        """Another model, at the same image settings."""
        revision = revision or (self.revision if name == self.name else None)
        return ModelConfig(name=name, revision=revision, processor=self.processor)


class Connection(Section):
    """A model run here by transformers or, with `endpoint`, behind an OpenAI-compatible API."""

    model: str | None = None
    revision: str | None = None
    processor: dict[str, JsonValue] = {}
    endpoint: Annotated[str, Field(pattern=r"^https?://")] | None = None
    api_key_env: str | None = None
    concurrency: Count = 8
    retries: Annotated[int, Field(ge=0)] = 6
    timeout: Annotated[float, Field(gt=0)] = 120.0


class ServedModel(Connection):
    """For a model that has no default name."""

    @model_validator(mode="after")
    def _endpoint_names_model(self) -> Self:
        if self.endpoint and not self.model:
            raise ValueError("`endpoint` needs `model`, the name that the server knows")
        return self
