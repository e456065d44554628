"""Lists the supported families (architectures) of vision model, and what differs between them.

Anything that is not listed here, such as how images are resized, comes from a model's own processor.
"""

from dataclasses import dataclass
from typing import Any, Literal

from sure_pipeline.core.errors import InputError

Component = Literal["language", "projector", "tower"]
"""The parts of a vision model. The tower encodes images, and the projector maps them into the language model."""


@dataclass(frozen=True)
class Family:
    """Where an architecture keeps its components, and how it treats an image's tokens. The defaults are LLaVA's.

    The tower has no path here, because it is whatever belongs to neither of the other two components.
    """

    language_model: str = "model.language_model"
    """The module path of the language model."""
    projector: tuple[str, ...] = ("model.multi_modal_projector",)
    """The paths of the modules and weights that make up the projector."""
    grid_positions: bool = False
    """Whether image tokens take their position ids from the image's rows and columns (M-RoPE)."""
    bidirectional_images: bool = False
    """Whether the tokens of an image attend to each other in both directions."""

    def component_of(self, path: str) -> Component:
        """Returns the component that a module or a weight belongs to, given its full path."""
        if path.startswith((self.language_model, "lm_head")):
            return "language"
        if path.startswith(self.projector):
            return "projector"
        return "tower"


_SMOLVLM = Family(language_model="model.text_model", projector=("model.connector",))
_QWEN = Family(projector=("model.visual.merger", "model.visual.deepstack_merger_list"), grid_positions=True)
FAMILIES = {
    "idefics3": _SMOLVLM,
    "smolvlm": _SMOLVLM,
    "qwen2_5_vl": _QWEN,
    "qwen3_vl": _QWEN,
    "llava": Family(),
    "llava_next": Family(projector=("model.multi_modal_projector", "model.image_newline")),
    "gemma3": Family(bidirectional_images=True),
    "internvl": Family(),
}
"""The supported families, by the `model_type` in a model's config.json."""


def get_family_by_type(model_type: str | None, model_name: str) -> Family:
    """Returns the family of a `model_type`. Raises an `InputError` that names `model_name` if it is not supported."""
    if model_type not in FAMILIES:
        raise InputError(
            f"{model_name} is of type {model_type}, which cannot be run here. Choose a model in transformers' own "
            f"format, of one of these types: {', '.join(FAMILIES)}."
        )
    return FAMILIES[model_type]


def get_family(model: Any) -> Family:
    """Returns the family of a loaded transformers model."""
    return get_family_by_type(model.config.model_type, model.config.name_or_path)


def needs_mask(model: Any) -> bool:
    """Returns whether a model's attention is not plain causal: it has a sliding window, or sees images both ways."""
    if get_family(model).bidirectional_images:
        return True
    sliding_window = getattr(model.config.get_text_config(), "sliding_window", None)
    return bool(sliding_window)
