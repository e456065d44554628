"""`sure models export`: writes a registered model version to a folder, by default with its adapter merged in.

The release gate evaluated the base model with the adapter: the *gated* model. Merging writes new weights, so they are
kept only if they answer some sample prompts as the gated model does. `registry/exports.py` checks that the version
may *ship* (be served or exported), and adds the files that vouch for the weights. It also writes the gated settings
into a full model's files (see `models/export_files.py`).
"""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sure_pipeline.config import Config, GenerateConfig
from sure_pipeline.core import artifacts, workspace
from sure_pipeline.core.deployments import AnswerSettings
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.core.processes import atomic_folder
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Conversation, Turn
from sure_pipeline.core.results import Decision
from sure_pipeline.core.tables import RowTable
from sure_pipeline.evaluation.arms import add_deployed_system_prompt
from sure_pipeline.gate.answers import SAMPLE_FILE
from sure_pipeline.inference.completions import ROUNDING_MARGIN, Completion, Responder
from sure_pipeline.models import cache_locks, export_files
from sure_pipeline.models.export import write_merged
from sure_pipeline.models.pins import ADAPTER_FILE, BASE_FILE, NO_REMOTE_CODE, Checkpoint, without_weights
from sure_pipeline.registry import exports
from sure_pipeline.registry.store import open_registry
from sure_pipeline.serving.engines import PROBE_PROMPTS
from sure_pipeline.serving.gated import GatedModel, configure_as_gated

# The imports inside the functions below are deferred because they load torch, which an adapter alone does not need.

_MAX_COMPARED_TOKENS = 64


def export(config: Config, reference: str, folder: Path, *, merge: bool) -> bool:
    """Exports a version that may ship, and returns whether an adapter was merged.

    Args:
        config: The settings in `params.yaml`, of which only the registry's are used.
        reference: The version's number, or an alias such as `champion`.
        folder: A new or empty folder. It stays empty if anything fails.
        merge: Whether to merge an adapter into its base. The weights of a full model are copied as they are.
    """

    def write_model(version_folder: Path, settings: AnswerSettings, target: Path) -> bool:
        """Writes the weights into `target`, and returns whether an adapter was merged."""
        if merge and Checkpoint.from_folder(version_folder / "model").adapter:
            _write_merged_model(version_folder, settings, target)
            return True
        shutil.copytree(version_folder / "model", target, dirs_exist_ok=True)
        return False

    # The export is written to `partial_folder`, whose files move into `folder` only if the whole block succeeds.
    with cache_locks.in_use(workspace.MODELS, workspace.FEATURES), atomic_folder(folder) as partial_folder:
        with open_registry(config.registry) as registry:
            version = registry.require(reference)
            is_merged = exports.write(registry, version, target=partial_folder, write_model=write_model)
        if export_files.is_rewritten(partial_folder):
            require_loads_as_gated(partial_folder, _read_settings(partial_folder))
    exports.make_readable_by_all(folder)  # Only the folder itself. `exports.write` has done this for its contents.
    return is_merged


def require_loads_as_gated(folder: Path, settings: AnswerSettings) -> None:
    """Raises unless plain transformers reads the gated settings from a full model's rewritten files.

    Those files are written without transformers, so this guards against a model or a release that reads them otherwise.
    """
    import transformers

    from sure_pipeline.models import loader
    from sure_pipeline.models.tokenization import Encoder

    gated = configure_as_gated(folder, settings, workspace_settings=GenerateConfig())
    gated_processor = loader.load_processor(gated.checkpoint.base)
    plain_processor = transformers.AutoProcessor.from_pretrained(folder, **NO_REMOTE_CODE)
    encoder = Encoder(gated_processor)

    lost = []
    stop_tokens = transformers.GenerationConfig.from_pretrained(folder).eos_token_id
    if encoder.terminator not in stop_tokens:
        lost.append("stop token")
    if _list_image_settings(plain_processor) != _list_image_settings(gated_processor):
        lost.append("image options")
    request = (Turn("user", ("a",)),)
    gated_request = encoder.escape_control_tokens(add_deployed_system_prompt(request, gated.settings), special=True)
    if _render(plain_processor, request) != _render(gated_processor, gated_request):
        lost.append("system prompt")
    if lost:
        raise SureError(
            f"Plain transformers would not use the gated {' and '.join(lost)}, so nothing was written. "
            "Use `sure serve`, or save the model again with this release of transformers and gate that."
        )


def describe_adapter_use(folder: Path) -> str | None:
    """Returns Python code that loads an exported adapter as it was gated, or None if the export is a full model.

    PEFT takes the configuration and the processor from the base, so no file beside an adapter can change them.
    """
    if not (folder / ADAPTER_FILE).exists():
        return None
    settings = _read_settings(folder)
    base = configure_as_gated(folder, settings, workspace_settings=GenerateConfig()).checkpoint.base
    try:
        with without_weights():
            base_folder = base.folder()
    except InputError:  # The Hub is out of reach, so the base's stop tokens are looked up when the code is run.
        stop_tokens = "eos_token_id=base.generation_config.eos_token_id, "
        generation_config = export_files.build_decoding(settings)
    else:
        stop_tokens = ""
        generation_config = export_files.build_generation_config(base_folder, base_folder, settings)

    source = repr(base.name)
    if base.revision:
        source += f", revision={base.revision!r}"
    lines = [
        "import peft, transformers",
        f"processor = transformers.AutoProcessor.from_pretrained({source}, **{base.processor!r})",
        f"base = transformers.AutoModelForImageTextToText.from_pretrained({source}, "
        f"dtype={settings.precision or 'auto'!r})",
        f"base.generation_config = transformers.GenerationConfig({stop_tokens}**{generation_config!r})",
        f"model = peft.PeftModel.from_pretrained(base, {str(folder)!r})",
    ]
    if settings.system_prompt:
        lines.append(f"system_prompt = {settings.system_prompt!r}  # Start every conversation with it.")
    return "\n".join(lines)


def _read_settings(folder: Path) -> AnswerSettings:
    deployment = artifacts.read_json(folder / export_files.DECISION_FILE, Decision).deployment
    assert deployment, "A decision that passed a model has one."
    return deployment.settings


def _list_image_settings(processor: Any) -> dict[str, object]:
    """Returns the values that image options can set: the image processor's, and the processor's numeric ones."""
    values = {}
    for name in processor.image_processor.valid_kwargs.__annotations__:
        values[f"image_processor.{name}"] = getattr(processor.image_processor, name, None)
    for name, value in vars(processor).items():
        if isinstance(value, int | float):
            values[name] = value
    return values


def _render(processor: Any, conversation: Conversation) -> str:
    messages = [{"role": turn.role, "content": [{"type": "text", "text": turn.text}]} for turn in conversation]
    return str(processor.apply_chat_template(messages, add_generation_prompt=True))


def _write_merged_model(version_folder: Path, settings: AnswerSettings, target: Path) -> None:
    """Merges a version's adapter into its base, in the precision in which the gate ran it, and checks the result."""
    from sure_pipeline.models.loader import resolve_dtype

    # A setting that is not gated takes its default, so that an export does not depend on params.yaml.
    gated = configure_as_gated(version_folder / "model", settings, workspace_settings=GenerateConfig())
    write_merged(gated.checkpoint, target, resolve_dtype(gated.settings.precision))
    # This file says which model the weights were trained from. `Checkpoint.from_folder` needs it below.
    artifacts.write_json(target / BASE_FILE, gated.checkpoint.base)
    prompts = [add_deployed_system_prompt(prompt, gated.settings) for prompt in _load_sample_prompts(version_folder)]
    _require_same_answers(gated, Checkpoint.from_folder(target), prompts)


def _load_sample_prompts(version_folder: Path) -> list[Conversation]:
    """Returns the prompts of the test items that the gate kept as a sample, or two fixed ones if it kept none."""
    sample_file = version_folder / "gate" / SAMPLE_FILE
    if not sample_file.exists():
        return PROBE_PROMPTS
    return [item.prompt for item in RowTable(sample_file)]


def _require_same_answers(gated: GatedModel, merged: Checkpoint, prompts: Sequence[Conversation]) -> None:
    """Raises unless the merged weights begin each greedy answer as the gated model does, apart from near ties."""
    from sure_pipeline.inference import active_model
    from sure_pipeline.inference.local import LocalModel
    from sure_pipeline.inference.servers import agreement, vllm

    settings = gated.settings
    assert gated.checkpoint.adapter
    # Merging rounds the weights. The other engines were gated on weights that had been merged in the same way.
    was_gated_unmerged = settings.engine == "vllm" and vllm.can_serve_unmerged(gated.checkpoint.adapter)
    gated_model = LocalModel(gated.checkpoint, len(prompts), settings.precision, merges=not was_gated_unmerged)
    merged_model = LocalModel(merged, len(prompts), settings.precision)
    max_new_tokens = min(settings.max_response_tokens, _MAX_COMPARED_TOKENS)

    differing = 0
    with active_model.unload_on_exit():
        merged_answers = _answer_greedily(merged_model, prompts, max_new_tokens)
        for index, gated_answer in _answer_greedily(gated_model, prompts, max_new_tokens).items():
            if merged_answers[index] == gated_answer:
                continue
            reference = agreement.compute_reference(gated_model, prompts[index], max_new_tokens, ROUNDING_MARGIN)
            if not reference.allows(merged_answers[index].text):
                differing += 1
    if differing:
        raise SureError(
            f"The merged weights answer {differing} of {len(prompts)} requests differently from the gated model, "
            "so nothing was written. Export with --no-merge."
        )
    say(f"  The merged weights answer {len(prompts)} requests as the gated model does.")


def _answer_greedily(model: Responder, prompts: Sequence[Conversation], max_new_tokens: int) -> dict[int, Completion]:
    """Returns the start of a model's answer to each prompt, by the prompt's index."""
    answers = {}
    for batch in model.respond(prompts, max_new_tokens):
        answers.update(batch)
    return answers
