"""How the settings name a model: the base model that is tuned, and the helper models that run here or on a server.

- The *teacher* writes the reasoning for training rows.
- The *judge* labels an answer as refused or harmful. A *guard* is a judge that was trained for that, like Llama Guard.
- A *grader* says which of two answers is better.
"""

from typing import Annotated, Self

from pydantic import Field, JsonValue, model_validator

from sure_pipeline.config.section import Count, Engine, Revision, Section
from sure_pipeline.config.vllm_args import VllmArgs

DEFAULT_EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
"""The default text encoder."""
UNKNOWN_REVISION = "unknown"
"""The `revision` of a server that was named only by its URL. Its answers are never reused."""
# The pipeline sets these fields of a request itself.
_RESERVED_FIELDS = {"model", "messages", "stream", "n"}


class ModelConfig(Section):
    """The section `model`: the base model that is tuned."""

    name: str
    """A Hugging Face id, or a folder."""
    revision: Revision = None
    """A branch, tag or commit on the Hub. Each run looks up its commit once, and uses that throughout."""
    processor: dict[str, JsonValue] = {}
    """Options of the image processor, such as `max_pixels`. Every compared model gets the same."""

    def with_name(self, name: str, revision: str | None = None) -> "ModelConfig":
        """Returns the settings of another model, with the same image options.

        Args:
            name: Its Hugging Face id or folder.
            revision: Its revision. By default it has none, unless it is this same model.
        """
        if not revision and name == self.name:
            return ModelConfig(name=name, revision=self.revision, processor=self.processor)
        return ModelConfig(name=name, revision=revision or None, processor=self.processor)


class Connection(Section):
    """A model run here by `engine` or, with `endpoint`, behind an OpenAI-compatible API."""

    model: str | None = None
    """A Hugging Face id, a folder, or the name that the server knows."""
    revision: Revision = None
    """Its version. For a server, change it whenever the weights do, which discards the stored replies."""
    processor: dict[str, JsonValue] = {}
    """Image processor options of a local teacher other than the base model."""
    engine: Engine | None = None
    """What runs a local teacher or guard. By default `generate.engine`. Leave it unset with `endpoint`."""
    vllm_args: VllmArgs | None = None
    """Extra arguments for its vLLM. By default `generate.vllm_args`."""
    endpoint: Annotated[str, Field(pattern=r"^https?://")] | None = None
    """The base URL of an OpenAI-compatible API, usually ending in `/v1`."""
    api_key_env: str | None = None
    """The environment variable that holds the API key. Without it, no key is sent."""
    basic_auth_env: str | None = None
    """The environment variable that holds `user:password`, for HTTP Basic authentication in place of an API key."""
    extra_body: dict[str, JsonValue] = {}
    """Fields to add to each request. After changing a judge's, run `sure judge calibrate` again."""
    concurrency: Count = 8
    """How many requests are sent at once."""
    retries: Annotated[int, Field(ge=0)] = 6
    """How often a failed request is repeated, with a back-off that honours Retry-After."""
    timeout: Annotated[float, Field(gt=0)] = 120.0
    """Seconds to wait for a reply."""

    @property
    def starts_a_server(self) -> bool:
        """Whether `engine` names one that runs as a server."""
        return self.engine not in (None, "transformers")

    def with_defaults(self, engine: Engine, vllm_args: tuple[str, ...]) -> Self:
        """Returns a local model's settings with these values where it has none. A served model's stay as they are."""
        if self.endpoint:
            return self
        if self.vllm_args is not None:
            vllm_args = self.vllm_args
        return self.model_copy(update={"engine": self.engine or engine, "vllm_args": vllm_args})

    @model_validator(mode="after")
    def _check_server_settings(self) -> Self:
        if self.api_key_env and self.basic_auth_env:
            raise ValueError("a request has one Authorization header; remove `api_key_env` or `basic_auth_env`")
        if self.endpoint and self.starts_a_server:
            raise ValueError("`engine` starts a server here, and `endpoint` names one that runs; remove either")
        if self.extra_body and not self.endpoint:
            raise ValueError("`extra_body` is sent to a server; add `endpoint`, or remove it")
        reserved = self.extra_body.keys() & _RESERVED_FIELDS
        if reserved:
            raise ValueError(f"`extra_body` cannot set `{min(reserved)}`; remove it")
        return self


class ServedModel(Connection):
    """A teacher, a grader or a model under test. With `endpoint`, it also needs `model`."""

    @model_validator(mode="after")
    def _check_model_is_named(self) -> Self:
        # `JudgeConfig` has no such check, because some kinds of judge have a default model.
        if self.endpoint and not self.model:
            raise ValueError("`endpoint` needs `model`, the name that the server knows")
        return self
