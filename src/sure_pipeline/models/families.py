"""What differs between model families. Everything else comes from the model's own processor."""

from dataclasses import dataclass

from sure_pipeline.errors import InputError


@dataclass(frozen=True)
class Family:
    language_model: str
    vision_modules: tuple[str, ...]
    """The tower and the projector: all that lies between pixels and the language model."""


_SMOLVLM = Family("model.text_model", ("model.vision_model", "model.connector"))
_FAMILIES = {"idefics3": _SMOLVLM, "smolvlm": _SMOLVLM}


def family_of(model_type: str | None, name: str) -> Family:
    if model_type not in _FAMILIES:
        raise InputError(
            f"{name} is of type {model_type}, which cannot be run here. "
            f"Choose a model of type {' or '.join(_FAMILIES)}, such as HuggingFaceTB/SmolVLM-256M-Instruct."
        )
    return _FAMILIES[model_type]
