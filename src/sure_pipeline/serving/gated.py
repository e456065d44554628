"""Turns a checked version into the model that its gate tested: the same checkpoint, with the same settings.

A pass holds only for those settings, and params.yaml may already describe next week's model. So they come from the
version's decision.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sure_pipeline.config import GenerateConfig, params
from sure_pipeline.core.progress import say
from sure_pipeline.core.results import Decision
from sure_pipeline.evaluation.arms import apply_gated_image_options, gated_precision
from sure_pipeline.models.pins import Checkpoint

# The `generate` settings that a decision records under the same name, and on which its pass depends.
_GATED_SETTINGS = {"system_prompt", "temperature", "top_p", "max_new_tokens", "engine"}


class GatedModel(NamedTuple):
    """A checkpoint with its gated image options, and the settings to generate with."""

    checkpoint: Checkpoint
    settings: GenerateConfig


def configure_as_gated(
    folder: Path, decision: Decision, workspace_settings: GenerateConfig, overrides: Sequence[str] = ()
) -> GatedModel:
    """Returns a model with the settings that it was gated with, and warns of each one that the user has changed.

    Args:
        folder: The model's folder.
        decision: The decision that passed it.
        workspace_settings: `generate` from params.yaml, with the overrides applied. It supplies the settings that
            shape no answer, such as the batch size, and the engine if it names one.
        overrides: The `--set` options. One for `generate` replaces the gated value.
    """
    protocol = decision.protocol
    assert protocol, "Only a gate that ran the model registers it."
    gated = protocol.model_dump(include=_GATED_SETTINGS, exclude_none=True)
    gated["precision"] = gated_precision(protocol)

    chosen = _find_chosen_settings(workspace_settings, overrides)
    for key, gated_value in gated.items():
        if key in chosen and chosen[key] != gated_value:
            say(f"  Warning: it was gated with another generate.{key}, so its pass may not hold.")

    # The gate's seed repeats its draws. A pass does not depend on it, so another gets no warning.
    gated["seed"] = protocol.seed
    settings = workspace_settings.model_copy(update=gated | chosen)
    return GatedModel(apply_gated_image_options(Checkpoint.from_folder(folder), protocol), settings)


def _find_chosen_settings(workspace_settings: GenerateConfig, overrides: Sequence[str]) -> dict[str, Any]:
    """Returns the settings that the user chose: those given with `--set`, and an engine that params.yaml names."""
    generate_overrides = [override for override in overrides if override.startswith("generate")]
    keys = set(params.apply_overrides({}, generate_overrides).get("generate", {}))
    if "engine" in workspace_settings.model_fields_set:
        keys.add("engine")
    return {key: getattr(workspace_settings, key) for key in keys}
