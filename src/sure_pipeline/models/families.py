"""What differs between model families. Everything else comes from the model's own processor."""

from dataclasses import dataclass
from typing import Any, Literal

from sure_pipeline.core.errors import InputError

Component = Literal["language", "projector", "tower"]


@dataclass(frozen=True)
class Family:
    language_model: str = "model.language_model"
    projector: tuple[str, ...] = ("model.multi_modal_projector",)
    grid_positions: bool = False
    """Whether image tokens take their position ids from the image's rows and columns (M-RoPE)."""
    whole_images: bool = False
    """Whether the tokens of an image attend to each other in both directions."""

    def part_of(self, path: str) -> Component:
        """Returns the component that a module or a weight belongs to, given its full path."""
        if path.startswith((self.language_model, "lm_head")):
            return "language"
        return "projector" if path.startswith(self.projector) else "tower"


_SMOLVLM = Family("model.text_model", ("model.connector",))
_QWEN = Family(projector=("model.visual.merger", "model.visual.deepstack_merger_list"), grid_positions=True)
FAMILIES = {
    "idefics3": _SMOLVLM,
    "smolvlm": _SMOLVLM,
    "qwen2_5_vl": _QWEN,
    "qwen3_vl": _QWEN,
    "llava": Family(),
    "llava_next": Family(projector=("model.multi_modal_projector", "model.image_newline")),
    "gemma3": Family(whole_images=True),
    "internvl": Family(),
}


def family_of(model_type: str | None, name: str) -> Family:
    if model_type not in FAMILIES:
        raise InputError(
            f"{name} is of type {model_type}, which cannot be run here. Choose a model in transformers' own format, "
            f"of one of these types: {', '.join(FAMILIES)}."
        )
    return FAMILIES[model_type]


def family_in(model: Any) -> Family:
    return family_of(model.config.model_type, model.config.name_or_path)
