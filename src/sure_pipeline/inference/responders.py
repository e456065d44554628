"""Builds the `Responder` for a model, by choosing between this process, a server that we start, and an endpoint.

A `Responder` answers prompts. An *endpoint* is an OpenAI-compatible server that someone else runs. An *engine* is the
software with which we run the weights: transformers in this process, or a vLLM or llama.cpp server. An *arm* is one of
the models under test, such as the base model or the tuned one. A *pin* names a model's exact files.

The imports inside the functions are deferred because they load torch.
"""

from collections.abc import Sequence

from sure_pipeline.config import Connection, Engine, GenerateConfig
from sure_pipeline.core import machine
from sure_pipeline.inference.completions import Responder
from sure_pipeline.inference.endpoint import EndpointModel
from sure_pipeline.inference.worker_pool import WorkerPool
from sure_pipeline.models.pins import Checkpoint, ModelPin

_DEFAULT_BATCH_SIZE = 8


def build_responder(
    model: Checkpoint | ModelPin | Connection,
    batch_size: int = _DEFAULT_BATCH_SIZE,
    precision: str = "auto",
    engine: Engine | None = None,
    vllm_args: Sequence[str] | None = None,
) -> Responder:
    """Returns a responder for one model. No weights are loaded until it is asked something.

    The type of `model` says what it is. A `Connection` is an endpoint, for which the other arguments are ignored. A
    `Checkpoint` is a vision model, and a `ModelPin` is a text-only chat model.

    Args:
        model: The model.
        batch_size: How many prompts are answered at once.
        precision: A value of `generate.precision`. A text-only model on transformers ignores it.
        engine: What runs the model. By default, transformers.
        vllm_args: Extra arguments for vLLM.
    """
    if isinstance(model, Connection):
        return EndpointModel(model)
    if engine and engine != "transformers":
        from sure_pipeline.inference.servers.managed import build_managed_models

        return build_managed_models(engine, [model], batch_size, precision, vllm_args or ())[0]
    if isinstance(model, Checkpoint):
        from sure_pipeline.inference.local import LocalModel

        return LocalModel(model, batch_size, precision)
    from sure_pipeline.inference.text_model import TextModel

    return TextModel(model, batch_size)


def build_arm_responders(arms: Sequence[Checkpoint | Connection], config: GenerateConfig) -> list[Responder]:
    """Returns a responder for each arm. Arms share weights, worker processes or a server where they can.

    Args:
        arms: The models under test.
        config: The settings with which the checkpoints among them are run.
    """
    checkpoints: list[Checkpoint] = []
    for arm in arms:
        if isinstance(arm, Checkpoint) and arm not in checkpoints:
            checkpoints.append(arm)
    if not checkpoints:  # Every arm is an endpoint.
        return [build_responder(arm) for arm in arms]

    from sure_pipeline.models.image_resize import ImageResizer

    checkpoint_responders = _build_checkpoint_responders(checkpoints, config)
    # An arm behind an endpoint is sent images at the resolution that the first local arm sees, for a fair comparison.
    resizer = ImageResizer(checkpoints[0].base)
    responders = []
    for arm in arms:
        if isinstance(arm, Checkpoint):
            responders.append(checkpoint_responders[checkpoints.index(arm)])
        else:
            responders.append(EndpointModel(arm, resizer=resizer))
    return responders


def build_served_guard(connection: Connection, tokenizer: str) -> Responder:
    """Returns a responder for a guard model (one that is trained to detect harm) behind an endpoint.

    A guard's prompt ends with the assistant turn that it must label, and some servers would rewrite or continue that
    turn. So the responder applies the chat template itself, and sends token ids instead of chat messages.

    Args:
        connection: Where the guard is served.
        tokenizer: The folder or the Hub name of the guard's tokenizer.
    """
    from sure_pipeline.inference.text_model import ChatTemplate

    return EndpointModel(connection, template=ChatTemplate(tokenizer))


def _build_checkpoint_responders(checkpoints: Sequence[Checkpoint], config: GenerateConfig) -> Sequence[Responder]:
    from sure_pipeline.inference.local import LocalModel
    from sure_pipeline.inference.servers.managed import build_managed_models

    if config.engine != "transformers":
        return build_managed_models(config.engine, checkpoints, config.batch_size, config.precision, config.vllm_args)
    num_workers = config.workers or machine.usable_gpus()  # By default, one worker process for each GPU.
    pool = None  # Without a pool, the models run in this process.
    if num_workers > 1:
        pool = WorkerPool(num_workers)
    return [LocalModel(checkpoint, config.batch_size, config.precision, pool) for checkpoint in checkpoints]
