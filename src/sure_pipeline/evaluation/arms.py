"""Has every arm answer the same items under the same protocol."""

from collections.abc import Iterator, Mapping, Sequence

from sure_pipeline.config import GenerateConfig, ServedModel
from sure_pipeline.core.progress import Progress, detail, summarize
from sure_pipeline.core.records import Conversation, Row
from sure_pipeline.core.results import GenerationProtocol, Response
from sure_pipeline.evaluation.samples import with_samples
from sure_pipeline.inference.completions import Completion, Sampling, complete, unanswered
from sure_pipeline.inference.responders import responder_for, responders_for
from sure_pipeline.inference.servers import programs
from sure_pipeline.method import responses, trace
from sure_pipeline.method.policy import Policy, with_system_prompt
from sure_pipeline.models.pins import Checkpoint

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
    responders = dict(zip(arms, responders_for(list(arms.values()), config), strict=True))
    prompts = dict.fromkeys(arms, deployed := [as_deployed(item.prompt, config) for item in items])
    prompts["prompted"] = [with_system_prompt(prompt, policy.prompt) for prompt in deployed]
    samplings, limit = [sampling_of(config, sample) for sample in range(config.samples)], config.max_new_tokens
    to_ask = {
        name: {key for each in samplings for key in unanswered(responders[name], prompts[name], limit, each)}
        for name in arms
    }
    progress = Progress("answers", new := len(set[str]().union(*to_ask.values())))
    for name, arm in arms.items():
        if to_ask[name]:
            detail(f"{name} answers: {len(to_ask[name])} to generate")
        completions: list[Completion] = []
        for sampling in samplings:
            completions += complete(responders[name], prompts[name], limit, progress, sampling=sampling)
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
    summarize(f"{len(arms) * len(items) * config.samples} answers from {', '.join(arms)}; {new} were new")


def _opening(arm: Arm, completions: Sequence[Completion]) -> str:
    """The tag with which the arm's chat template opens the reasoning. Only its answers can show a server's template."""
    if isinstance(arm, Checkpoint):
        from sure_pipeline.models import loader  # It loads torch.

        return loader.reasoning_opened_by(arm.base)
    return next(filter(None, (responses.missing_opening_tag(each.text) for each in completions)), "")


def _visible(completion: Completion, opening: str, *, is_known: bool) -> str:
    """`is_known` is false if `opening` was inferred. It then applies only to a reply that was cut off in reasoning."""
    text = completion.text
    if completion.aside:  # A user of that server could see it, so the judge must.
        return text.replace(trace.OPEN, f"{trace.OPEN}\n{completion.aside.replace(trace.CLOSE, '')}\n", 1)
    if is_known or (completion.finish == "length" and not responses.missing_opening_tag(text)):
        return responses.restore_opening_tag(text, opening)
    return text
