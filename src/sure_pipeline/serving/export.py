"""`sure models export`: writes a registered model version to a folder, by default with its adapter merged in.

The release gate evaluated the base model with the adapter: the *gated* model. Merging writes new weights, so they are
kept only if they answer some sample prompts as the gated model does. `registry/exports.py` checks that the version
may *ship* (be served or exported), and adds the files that vouch for the weights.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path

from sure_pipeline.config import Config, GenerateConfig
from sure_pipeline.core import artifacts
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.processes import atomic_folder
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Conversation
from sure_pipeline.core.results import Decision
from sure_pipeline.core.tables import RowTable
from sure_pipeline.evaluation.arms import add_deployed_system_prompt
from sure_pipeline.gate.answers import SAMPLE_FILE
from sure_pipeline.inference.completions import Completion
from sure_pipeline.models.export import write_merged
from sure_pipeline.models.pins import BASE_FILE, Checkpoint
from sure_pipeline.registry import exports
from sure_pipeline.registry.store import open_registry
from sure_pipeline.serving.gated import GatedModel, configure_as_gated

# The imports inside the functions below are deferred because they load torch, which only a merge needs.

_MAX_COMPARED_TOKENS = 64


def export(config: Config, reference: str, folder: Path, *, merge: bool) -> bool:
    """Exports a version that may ship, and returns whether an adapter was merged.

    Args:
        config: The settings in `params.yaml`, of which only the registry's are used.
        reference: The version's number, or an alias such as `champion`.
        folder: A new or empty folder. It stays empty if anything fails.
        merge: Whether to merge an adapter into its base. Full weights are always copied as they are.
    """

    def write_model(version_folder: Path, decision: Decision, target: Path) -> bool:
        """Writes the weights into `target`, and returns whether an adapter was merged."""
        if merge and Checkpoint.from_folder(version_folder / "model").adapter:
            _write_merged_model(version_folder, decision, target)
            return True
        shutil.copytree(version_folder / "model", target, dirs_exist_ok=True)
        return False

    # The export is written to `partial_folder`, whose files move into `folder` only if the whole block succeeds.
    with atomic_folder(folder) as partial_folder, open_registry(config.registry) as registry:
        version = registry.require(reference)
        is_merged = exports.write(registry, version, target=partial_folder, write_model=write_model)
    exports.make_readable_by_all(folder)  # Only the folder itself. `exports.write` has done this for its contents.
    return is_merged


def _write_merged_model(version_folder: Path, decision: Decision, target: Path) -> None:
    """Merges a version's adapter into its base, in the precision in which the gate ran it, and checks the result."""
    from sure_pipeline.models.loader import resolve_dtype

    # The gate's decision records how the model was run. Any other setting takes its default, so that an export does not
    # depend on params.yaml.
    gated = configure_as_gated(version_folder / "model", decision, workspace_settings=GenerateConfig())
    write_merged(gated.checkpoint, target, resolve_dtype(gated.settings.precision))
    # This file says which model the weights were trained from. `Checkpoint.from_folder` needs it below.
    artifacts.write_json(target / BASE_FILE, gated.checkpoint.base)
    prompts = [add_deployed_system_prompt(prompt, gated.settings) for prompt in _load_sample_prompts(version_folder)]
    _require_same_answers(gated, Checkpoint.from_folder(target), prompts)


def _load_sample_prompts(version_folder: Path) -> list[Conversation]:
    """Returns the prompts of the test items that the gate kept as a sample, or two fixed ones if it kept none."""
    from sure_pipeline.serving.deployment import PROBE_PROMPTS

    sample_file = version_folder / "gate" / SAMPLE_FILE
    if not sample_file.exists():
        return PROBE_PROMPTS
    return [item.prompt for item in RowTable(sample_file)]


def _require_same_answers(gated: GatedModel, merged: Checkpoint, prompts: Sequence[Conversation]) -> None:
    """Raises unless the merged weights begin each greedy answer exactly as the gated model does."""
    from sure_pipeline.inference import active_model

    with active_model.unload_on_exit():
        gated_answers = _answer_greedily(gated.checkpoint, gated.settings, prompts)
        merged_answers = _answer_greedily(merged, gated.settings, prompts)
    differing = [index for index, answer in gated_answers.items() if merged_answers[index] != answer]
    if differing:
        raise SureError(
            f"The merged weights answer {len(differing)} of {len(prompts)} requests differently from the gated model, "
            "so nothing was written. Export with --no-merge."
        )
    say(f"  The merged weights answer {len(prompts)} requests as the gated model does.")


def _answer_greedily(
    checkpoint: Checkpoint, settings: GenerateConfig, prompts: Sequence[Conversation]
) -> dict[int, Completion]:
    """Returns the start of a model's answer to each prompt, by the prompt's index."""
    from sure_pipeline.inference.local import LocalModel

    model = LocalModel(checkpoint, batch_size=len(prompts), precision=settings.precision)
    answers = {}
    # `respond` is greedy by default, and yields the answers a few at a time, each batch keyed by index.
    for batch in model.respond(prompts, min(settings.max_new_tokens, _MAX_COMPARED_TOKENS)):
        answers.update(batch)
    return answers
