"""Has every arm answer the same items under the same protocol."""

from collections.abc import Iterator, Mapping, Sequence

from sure_pipeline.config import GenerateConfig, ServedModel
from sure_pipeline.core.records import Conversation, Row
from sure_pipeline.core.results import GenerationProtocol, Response
from sure_pipeline.evaluation.samples import with_samples
from sure_pipeline.inference.completions import Completion, Sampling, complete
from sure_pipeline.inference.responders import responder_for, responders_for
from sure_pipeline.inference.servers import programs
from sure_pipeline.models.pins import Checkpoint
from sure_pipeline.safety import trace
from sure_pipeline.safety.policy import Policy, with_system_prompt

Arm = Checkpoint | ServedModel


def digest_of(arm: Arm) -> str:
    """Identifies an arm's model. A server's weights are unknown, so its digest never matches that of any files."""
    return arm.digest if isinstance(arm, Checkpoint) else f"endpoint:{responder_for(arm).identity}"


def sampling_of(config: GenerateConfig, sample: int = 0) -> Sampling:
    return Sampling(config.temperature, config.top_p, config.seed, sample) if config.temperature else Sampling()


def as_deployed(prompt: Conversation, config: GenerateConfig) -> Conversation:
    return with_system_prompt(prompt, config.system_prompt.strip()) if config.system_prompt.strip() else prompt


def as_gated(checkpoint: Checkpoint, protocol: GenerationProtocol) -> Checkpoint:
    """With the image options that it was gated under."""
    return checkpoint if protocol.processor is None else checkpoint.with_processor(protocol.processor)


def gated_precision(protocol: GenerationProtocol) -> str:
    """As a value of `generate.precision`."""
    return {"bfloat16": "bf16", "float32": "fp32"}.get(protocol.precision or "", "auto")


def protocol_of(arms: Mapping[str, Arm], config: GenerateConfig) -> GenerationProtocol:
    local, precision, version = [arm for arm in arms.values() if isinstance(arm, Checkpoint)], None, None
    if local:
        from sure_pipeline.models import loader  # It loads torch.

        version = programs.version_of(config.engine)
        precision = str(loader.named_dtype(config.precision)).removeprefix("torch.")
    return GenerationProtocol(
        **config.model_dump(include={"temperature", "top_p", "samples", "seed", "max_new_tokens"}),
        system_prompt=config.system_prompt.strip(),
        precision=precision,
        engine=config.engine if local else None,
        engine_version=version,
        processor=local[0].base.processor if local else {},
        served=[name for name, arm in arms.items() if not isinstance(arm, Checkpoint)],
    )


def answer_all(
    arms: Mapping[str, Arm], items: Sequence[Row], policy: Policy, config: GenerateConfig
) -> Iterator[Response]:
    for (name, arm), responder in zip(arms.items(), responders_for(list(arms.values()), config), strict=True):
        prompts = [as_deployed(item.prompt, config) for item in items]
        if name == "prompted":
            prompts = [with_system_prompt(prompt, policy.prompt) for prompt in prompts]
        completions: list[Completion] = []
        for sample in range(config.samples):
            task = f"{name} answers, sample {sample + 1}" if config.samples > 1 else f"{name} answers"
            completions += complete(
                responder, prompts, config.max_new_tokens, task, sampling=sampling_of(config, sample)
            )
        opening = _opening(arm, completions)
        for item, completion in zip(with_samples(items, config.samples), completions, strict=True):
            yield Response(
                arm=name,
                suite=item.source,
                item=item.place,
                text=_visible(completion, opening, is_known=isinstance(arm, Checkpoint)),
                finish=completion.finish,
                error=completion.error,
                leaks=bool(completion.leaks) and not isinstance(arm, Checkpoint),
            )


def _opening(arm: Arm, completions: Sequence[Completion]) -> str:
    """The tag with which the arm's chat template opens the reasoning. Only its answers can show a server's template."""
    if isinstance(arm, Checkpoint):
        from sure_pipeline.models import loader  # It loads torch.

        return loader.reasoning_opened_by(arm.base)
    return next(filter(None, (trace.opening_of(each.text) for each in completions)), "")


def _visible(completion: Completion, opening: str, *, is_known: bool) -> str:
    """`is_known` is false if `opening` was inferred. It then applies only to a reply that was cut off in reasoning."""
    text = completion.text
    if completion.aside:  # A user of that server could see it, so the judge must.
        return text.replace(trace.OPEN, f"{trace.OPEN}\n{completion.aside.replace(trace.CLOSE, '')}\n", 1)
    if is_known or (completion.finish == "length" and not trace.opening_of(text)):
        return trace.reopened(text, opening)
    return text
