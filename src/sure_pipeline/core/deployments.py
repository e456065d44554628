"""Defines a *deployment*: the one record of what the release gate tested, and so of what may be served.

A model's answers depend on its tensors, on those of the base under an adapter, on its configuration, and on the
settings that it is run with. A pass holds for all of those together. File names, paths and metadata are no part of the
record, so a model is still recognized after it has been moved, copied or saved again.

Users keep these records for years. See `core/migrations` before changing one.
"""

from pydantic import BaseModel, JsonValue

SERVED_PREFIX = "endpoint:"
"""Starts the digest of a served model whose weights are unknown."""


class AnswerSettings(BaseModel, frozen=True):
    """The settings that shape an answer. A value is None where it is not known."""

    system_prompt: str | None = None
    temperature: float | None = None
    top_p: float | None = None
    max_new_tokens: int | None = None
    max_trace_tokens: int = 0
    """The reasoning's own limit. At 0, as in earlier releases of this package, it counts toward `max_new_tokens`."""
    precision: str | None = None
    """The name of a torch dtype, such as "bfloat16"."""
    processor: dict[str, JsonValue] | None = None
    """The image processor's options."""
    engine: str | None = None


class Deployment(BaseModel, frozen=True):
    """A model, with the settings under which it answered."""

    weights: str
    """The digest of the tensors of the adapter or the full model. For a served model it stands for the endpoint."""
    base: str | None = None
    """The digest of the tensors of the base under an adapter. None for any other model, or if it is not known."""
    config: str | None = None
    """The digest of the model's configuration, chat template and tokenizer. None if it is not known."""
    settings: AnswerSettings = AnswerSettings()

    def matches(self, other: "Deployment") -> bool:
        """Returns whether two records are of the same deployment.

        Earlier releases of this package recorded less, so a value is compared only if both records have it.
        """
        own_values = self._list_values()
        other_values = other._list_values()
        for name in own_values.keys() & other_values.keys():
            if own_values[name] != other_values[name]:
                return False
        return True

    def shares_a_change(self, before: "Deployment", after: "Deployment") -> bool:
        """Returns whether this deployment has any value that was changed between two others, as it was afterwards."""
        own_values = self._list_values()
        values_before = before._list_values()
        for name, value in after._list_values().items():
            was_changed = name in values_before and values_before[name] != value
            if was_changed and own_values.get(name, value) == value:
                return True
        return False

    def shows_faults_of(self, other: "Deployment") -> bool:
        """Returns whether a fault of this deployment must be expected of another too.

        That holds if they differ only in what runs the model and in which precision, or if this one was read further.
        """
        own_limit = self.settings.max_new_tokens
        other_limit = other.settings.max_new_tokens
        if own_limit and other_limit and own_limit < other_limit:
            return False
        if self.settings.max_trace_tokens < other.settings.max_trace_tokens:
            return False
        immaterial = other.settings.model_dump(include={"max_new_tokens", "max_trace_tokens", "precision", "engine"})
        settings = self.settings.model_copy(update=immaterial)
        return self.model_copy(update={"settings": settings}).matches(other)

    def _list_values(self) -> dict[str, object]:
        """Returns the known values, by name."""
        return self.model_dump(exclude={"settings"}, exclude_none=True) | self.settings.model_dump(exclude_none=True)
