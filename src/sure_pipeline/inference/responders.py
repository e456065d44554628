"""The one place that decides how a model is asked, be it a teacher, a judge or an arm."""

from collections.abc import Sequence

from sure_pipeline.config import Connection, Engine, GenerateConfig
from sure_pipeline.core import machine
from sure_pipeline.inference.completions import Responder
from sure_pipeline.inference.endpoint import EndpointModel
from sure_pipeline.inference.workers import Workers
from sure_pipeline.models.pins import Checkpoint, ModelPin

# Whatever is imported within a function here loads torch.
_BATCH_SIZE = 8


def responder_for(
    model: Checkpoint | ModelPin | Connection,
    batch_size: int = _BATCH_SIZE,
    precision: str = "auto",
    engine: Engine = "transformers",
) -> Responder:
    """A checkpoint is a vision model of a known family, and a bare pin is any chat model that reads text."""
    if isinstance(model, Connection):
        return EndpointModel(model)
    if engine != "transformers":
        from sure_pipeline.inference.servers.managed import managed

        return managed(engine, [model], batch_size, precision)[0]
    if isinstance(model, Checkpoint):
        from sure_pipeline.inference.local import LocalModel

        return LocalModel(model, batch_size, precision)
    from sure_pipeline.inference.text_model import TextModel

    return TextModel(model, batch_size)


def responders_for(arms: Sequence[Checkpoint | Connection], config: GenerateConfig) -> list[Responder]:
    """One for each arm. Arms share what they can: weights, workers or a server."""
    local: list[Checkpoint] = []
    for arm in arms:
        local += [arm] if isinstance(arm, Checkpoint) and arm not in local else []
    if not local:
        return [responder_for(arm) for arm in arms]
    from sure_pipeline.inference.local import LocalModel
    from sure_pipeline.inference.servers.managed import managed
    from sure_pipeline.models.image_resize import ImageResizer

    own: Sequence[Responder]
    if config.engine == "transformers":
        count = config.workers or machine.usable_gpus()
        workers = Workers(count) if count > 1 else None
        own = [LocalModel(each, config.batch_size, config.precision, workers) for each in local]
    else:
        own = managed(config.engine, local, config.batch_size, config.precision)
    resizer = ImageResizer(local[0].base)
    return [
        own[local.index(arm)] if isinstance(arm, Checkpoint) else EndpointModel(arm, resizer=resizer) for arm in arms
    ]


def guard_behind(served: Connection, tokenizer: str) -> Responder:
    """Some servers rewrite or continue a last turn that is the assistant's, so they are sent its tokens instead."""
    from sure_pipeline.inference.text_model import Template

    return EndpointModel(served, template=Template(tokenizer))
