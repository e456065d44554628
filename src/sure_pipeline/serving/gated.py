"""Sets up a registered model exactly as the release gate tested it: the same checkpoint, with the same settings.

*Gated* means "as evaluated by the gate", and has nothing to do with gated models on the Hub. A model's pass holds only
for the settings that the gate used, and params.yaml may have changed since. So `sure serve`, `sure ask` and
`sure models export` take those settings from the version's *deployment* (`core/deployments.py`).
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sure_pipeline.config import GenerateConfig, params
from sure_pipeline.core.deployments import AnswerSettings, Deployment
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import say
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.serving.engines import StartEngine, start_local_engine

# A deployment names a precision by its torch dtype.
_PRECISION_BY_DTYPE = {"bfloat16": "bf16", "float32": "fp32"}
# The `generate` settings that a deployment records under the same name.
_GATED_KEYS = AnswerSettings.model_fields.keys() - {"processor"}


class GatedModel(NamedTuple):
    """A checkpoint that preprocesses images as it did at the gate, and the settings to generate with."""

    checkpoint: Checkpoint
    settings: GenerateConfig


class ServableModel(NamedTuple):
    """A model that may ship, with the settings to serve it with."""

    name: str
    """What clients see as its name."""
    checkpoint: Checkpoint
    settings: GenerateConfig
    deployment: Deployment
    """What passed the gate."""
    contents: str
    """The digest of its version's checksums, by which the registry knows an export too."""
    start_engine: StartEngine = start_local_engine


def configure_as_gated(
    folder: Path, gated: AnswerSettings, workspace_settings: GenerateConfig, overrides: Sequence[str] = ()
) -> GatedModel:
    """Returns a model with the settings that it was gated with, and warns of each one that `--set` changes.

    A gated setting never comes from params.yaml. One that an old version did not record takes its default.

    Args:
        folder: The model's folder.
        gated: The settings of its deployment.
        workspace_settings: The `generate` section of params.yaml, with the overrides already applied. It supplies the
            settings that are not gated, such as the batch size.
        overrides: The `--set` options. They are read only to learn which settings the user chose.
    """
    chosen = _find_chosen_settings(workspace_settings, overrides)
    for key in _list_changed_keys(gated, chosen):
        say(f"  Warning: it was gated with another generate.{key}, so its pass may not hold.")
    defaults = GenerateConfig().model_dump(include=_GATED_KEYS)
    settings = workspace_settings.model_copy(update=defaults | _as_generate_settings(gated) | chosen)

    checkpoint = Checkpoint.from_folder(folder)
    if gated.processor is not None:  # An old version did not record its image options, and keeps its own.
        checkpoint = checkpoint.with_processor(gated.processor)
    return GatedModel(checkpoint, settings)


def require_gated_settings(gated: AnswerSettings, workspace_settings: GenerateConfig, overrides: Sequence[str]) -> None:
    """Raises `InputError` if a `--set` option changes a gated setting other than the engine.

    The arguments are those of `configure_as_gated`.
    """
    changed_keys = _list_changed_keys(gated, _find_chosen_settings(workspace_settings, overrides))
    changed = [f"generate.{key}" for key in changed_keys if key != "engine"]
    image_options = _read_overrides(overrides, "model").get("processor")
    if image_options is not None and _changes_image_options(image_options, gated.processor or {}):
        changed.append("model.processor")
    if changed:
        raise InputError(
            f"--set changes {' and '.join(changed)}, and this model passed the gate only with its own settings. Remove "
            "the option, or gate and register the model with it: `sure gate --model VERSION --register --set ...`."
        )


def _as_generate_settings(gated: AnswerSettings) -> dict[str, Any]:
    """Returns the recorded settings, as values of the section `generate`."""
    values = gated.model_dump(include=_GATED_KEYS, exclude_none=True)
    if gated.precision:
        values["precision"] = _PRECISION_BY_DTYPE[gated.precision]
    return values


def _list_changed_keys(gated: AnswerSettings, chosen: dict[str, Any]) -> list[str]:
    changed_keys = []
    for key, gated_value in _as_generate_settings(gated).items():
        value = chosen.get(key, gated_value)
        if key == "system_prompt":
            value = value.strip()  # As the gate does.
        if value != gated_value:
            changed_keys.append(key)
    return changed_keys


def _changes_image_options(chosen: dict[str, Any], gated: dict[str, Any]) -> bool:
    if not chosen:  # This clears them all.
        return bool(gated)
    return gated | chosen != gated


def _find_chosen_settings(workspace_settings: GenerateConfig, overrides: Sequence[str]) -> dict[str, Any]:
    """Returns the `generate` settings that were given with `--set`."""
    return {key: getattr(workspace_settings, key) for key in _read_overrides(overrides, "generate")}


def _read_overrides(overrides: Sequence[str], section: str) -> dict[str, Any]:
    """Returns what the `--set` options set in one section. Applying them to empty settings leaves only that."""
    in_section = [override for override in overrides if override.startswith(section)]
    return params.apply_overrides({}, in_section).get(section) or {}
