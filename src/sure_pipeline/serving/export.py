"""`sure models export`: writes a version out, and checks that merged weights answer as the gated model does."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from sure_pipeline.config import Config
from sure_pipeline.core import artifacts
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.processes import atomic_folder
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Conversation
from sure_pipeline.core.results import Decision, GenerationProtocol
from sure_pipeline.core.tables import RowTable
from sure_pipeline.evaluation.arms import as_gated, gated_precision
from sure_pipeline.gate.answers import SAMPLE_FILE
from sure_pipeline.method.policy import with_system_prompt
from sure_pipeline.models.export import write_merged
from sure_pipeline.models.pins import BASE_FILE, Checkpoint
from sure_pipeline.registry import exports
from sure_pipeline.registry.store import open_registry

_MOST_TOKENS = 64


def export(config: Config, reference: str, folder: Path, *, merge: bool) -> bool:
    """Returns whether an adapter was merged."""

    def write_model(stored: Path, decision: Decision, target: Path) -> bool:
        if not (merge and Checkpoint.trained(stored / "model").adapter):
            shutil.copytree(stored / "model", target, dirs_exist_ok=True)
            return False
        assert decision.protocol, "Only a gate that ran the model registers it."
        _merge(stored, decision.protocol, target)
        return True

    with atomic_folder(folder) as partial, open_registry(config.registry) as registry:
        merged = exports.write(registry, registry.require(reference), partial, write_model)
    exports.open_to_all(folder)
    return merged


def _merge(stored: Path, protocol: GenerationProtocol, target: Path) -> None:
    from sure_pipeline.inference import active_model
    from sure_pipeline.inference.local import LocalModel
    from sure_pipeline.models.loader import named_dtype
    from sure_pipeline.serving.deployment import PROBES

    gated, precision = as_gated(Checkpoint.trained(stored / "model"), protocol), gated_precision(protocol)
    write_merged(gated, target, named_dtype(precision))
    artifacts.write_json(target / BASE_FILE, gated.base)
    sample = stored / "gate" / SAMPLE_FILE
    prompts: Sequence[Conversation] = [item.prompt for item in RowTable(sample)] if sample.exists() else PROBES
    if protocol.system_prompt:
        prompts = [with_system_prompt(prompt, protocol.system_prompt) for prompt in prompts]
    limit = min(protocol.max_new_tokens or _MOST_TOKENS, _MOST_TOKENS)
    with active_model.released_after():
        expected, found = (
            {
                index: answer
                for batch in LocalModel(each, len(prompts), precision).respond(prompts, limit)
                for index, answer in batch.items()
            }
            for each in (gated, Checkpoint.trained(target))
        )
    if differing := sum(found[index] != answer for index, answer in expected.items()):
        raise SureError(
            f"The merged weights answer {differing} of {len(prompts)} requests differently from the gated model, so "
            "nothing was written. Export with --no-merge."
        )
    say(f"  The merged weights answer {len(prompts)} requests as the gated model does.")
