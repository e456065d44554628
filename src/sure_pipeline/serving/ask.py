"""`sure ask`: puts one request to a registered model version, and returns both its reasoning and its answer.

The model generates with its *gated* settings: those that the release gate used when it evaluated this version.
Unlike `sure serve`, this command also runs a version that may not *ship* (be served or exported), such as one that
was rolled back or still awaits approval, and prints why it may not.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sure_pipeline.config import Config
from sure_pipeline.core import images, workspace
from sure_pipeline.core.errors import InputError, RowError, SureError
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Conversation, Finish, Picture, Turn
from sure_pipeline.core.versions import Version
from sure_pipeline.evaluation.arms import add_deployed_system_prompt, build_sampling
from sure_pipeline.inference import active_model
from sure_pipeline.inference.responders import build_responder
from sure_pipeline.inference.servers import programs
from sure_pipeline.method.responses import ResponseParts, restore_opening_tag, split_response
from sure_pipeline.models import cache_locks, loader
from sure_pipeline.registry import release
from sure_pipeline.registry.standing.withdrawals import Obstacle
from sure_pipeline.registry.store import open_registry
from sure_pipeline.serving.gated import GatedModel, configure_as_gated


class AskResult(NamedTuple):
    """The model's reasoning and answer, and why it stopped."""

    response: ResponseParts
    finish: Finish
    """Either "stop", or "length" if the token limit cut it off. For "error", `ask` raises instead."""


def ask(
    config: Config, reference: str | None, text: str, image_files: Sequence[Path], overrides: Sequence[str]
) -> AskResult:
    """Returns a version's response to one request, after printing on stderr whether the version may ship.

    Args:
        config: The workspace's settings, with the overrides applied.
        reference: The version's number, or an alias (a movable name for a version). None means the alias that a pass
            gets at the setting `gate.level`: `champion` at `release` (fit for use), or `trial` at `trial` (a test).
        text: The request.
        image_files: The images to show before the text.
        overrides: The `--set` options. They are needed beside `config`, which does not show where a value came from:
            a `generate` setting that is given with `--set` replaces the gated value.
    """
    if not text.strip():
        raise InputError("The request is empty. Give it in quotes after `sure ask`.")
    pictures = [_load_image(path) for path in image_files]
    prompt = (Turn("user", (*pictures, text.strip())),)

    with cache_locks.in_use(workspace.MODELS, workspace.FEATURES), active_model.unload_on_exit():
        return _generate(_fetch_model(config, reference, overrides), prompt)


def _fetch_model(config: Config, reference: str | None, overrides: Sequence[str]) -> GatedModel:
    with open_registry(config.registry) as registry:
        version = registry.require(reference or config.gate.alias)
        # Waiving every obstacle to shipping makes the check list them in `checked.waived` instead of raising.
        # It still raises if the version's files are damaged.
        checked = release.check_version(registry, version, waive=list(Obstacle))
        folder = registry.fetch_model(version)
    _print_whether_it_may_ship(version, checked)

    deployment = checked.decision.deployment
    assert deployment, "A decision that passed a model has one."
    model = configure_as_gated(folder, deployment.settings, config.generate, overrides)
    programs.require_installed(model.settings.engine)
    return model


def _load_image(path: Path) -> Picture:
    try:
        return images.normalize_image(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except RowError as error:
        raise InputError(f"Cannot use {path}: {error}.") from None


def _print_whether_it_may_ship(version: Version, checked: release.Release) -> None:
    # Only a model that passed the gate is registered, and `check_version` has just confirmed that pass.
    opening = f"Version {version.version} passed at level {checked.decision.limits.level}"
    if checked.waived:
        say(f"{opening}, and may not ship. {' '.join(checked.waived)}")
    else:
        say(f"{opening}, and may be served and exported.")
    for doubt in checked.doubts:
        say(doubt)


def _generate(model: GatedModel, prompt: Conversation) -> AskResult:
    settings = model.settings
    responder = build_responder(
        model.checkpoint,
        batch_size=1,
        precision=settings.precision,
        engine=settings.engine,
        vllm_args=settings.vllm_args,
    )
    prompts = [add_deployed_system_prompt(prompt, settings)]
    # `respond` yields batches, each a dict of completions by the prompt's index. One prompt gives exactly one batch.
    [completions_by_index] = responder.respond(prompts, settings.max_response_tokens, build_sampling(settings))
    completion = completions_by_index[0]
    if completion.finish == "error":
        raise SureError(f"The model could not answer: {completion.error}.")
    # Some chat templates end the prompt with the tag that opens the reasoning, so the model's text lacks that tag.
    # It is put back, or else reasoning that was cut off would be taken for the answer.
    response = restore_opening_tag(completion.text, loader.find_opening_tag(model.checkpoint.base))
    return AskResult(split_response(response, completion.finish), completion.finish)
