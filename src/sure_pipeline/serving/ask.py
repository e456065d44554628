"""`sure ask`: puts one request to a registered version, whether or not that version may ship."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from sure_pipeline.config import Config
from sure_pipeline.core import images
from sure_pipeline.core.errors import InputError, RowError, SureError
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Finish, Picture, Turn
from sure_pipeline.evaluation.arms import as_deployed, sampling_of
from sure_pipeline.inference.responders import responder_for
from sure_pipeline.method.responses import ResponseParts, restore_opening_tag, split_response
from sure_pipeline.models import loader
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.registry import release
from sure_pipeline.registry.store import open_registry


def ask(config: Config, reference: str | None, text: str, image_files: Sequence[Path]) -> tuple[ResponseParts, Finish]:
    if not text.strip():
        raise InputError("The request is empty. Give it in quotes after `sure ask`.")
    settings, prompt = config.generate, (Turn("user", (*map(_load_image, image_files), text.strip())),)
    with open_registry(config.registry) as registry:
        version = registry.require(reference or config.gate.alias)
        with release.checked(registry, version, waive=get_args(release.Obstacle)) as (checked, _):
            checkpoint = Checkpoint.trained(registry.fetch_model(version))
    state = f"may not ship. {' '.join(checked.waived)}" if checked.waived else "may be served and exported."
    say(f"Version {version.version} passed at level {checked.decision.limits.level}, and {state}")
    model = responder_for(checkpoint, 1, settings.precision)
    [answers] = model.respond([as_deployed(prompt, settings)], settings.max_new_tokens, sampling_of(settings))
    if answers[0].finish == "error":
        raise SureError(f"The model could not answer: {answers[0].error}.")
    response = restore_opening_tag(answers[0].text, loader.reasoning_opened_by(checkpoint.base))
    return split_response(response, answers[0].finish), answers[0].finish


def _load_image(path: Path) -> Picture:
    try:
        return images.normalise(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except RowError as error:
        raise InputError(f"Cannot use {path}: {error}.") from None
