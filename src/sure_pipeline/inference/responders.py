"""Chooses the engine or endpoint through which a teacher, a judge or an arm is queried."""

from collections.abc import Sequence

from sure_pipeline.config import Connection, Engine, GenerateConfig
from sure_pipeline.core import machine
from sure_pipeline.inference.completions import Responder
from sure_pipeline.inference.endpoint import EndpointModel
from sure_pipeline.inference.workers import Workers
from sure_pipeline.models.pins import Checkpoint, ModelPin

# The imports inside the functions below are deferred because they load torch.
_BATCH_SIZE = 8


def responder_for(
    model: Checkpoint | ModelPin | Connection,
    batch_size: int = _BATCH_SIZE,
    precision: str = "auto",
    engine: Engine = "transformers",
) -> Responder:
    """Returns the responder for an endpoint, a checkpoint (a vision model) or a bare pin (a text-only chat model)."""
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
    """Returns a responder for each arm. Arms share weights, worker processes or a server where they can."""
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
    """Returns a responder that sends token ids, because some servers rewrite or continue a final assistant turn."""
    from sure_pipeline.inference.text_model import Template

    return EndpointModel(served, template=Template(tokenizer))
