"""Has every model that is compared answer the same test items in the same way, for the stage `generate`.

An *arm* is one of those models: "base", "prompted" (the base with a safety prompt), "candidate" or "champion" (the
current registered version). It is either a local checkpoint, or *served*: behind an outside server. The *protocol* is
all else that shapes an answer: the system prompt, the sampling, the token limit, the precision and the image options.
`serving` uses the helpers here too, to run a model as it was *gated*, that is, as the release gate evaluated it.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence

from sure_pipeline.config import UNKNOWN_REVISION, GenerateConfig, ServedModel
from sure_pipeline.core.deployments import SERVED_PREFIX, Deployment
from sure_pipeline.core.progress import Progress, detail, summarize
from sure_pipeline.core.records import Conversation, Row
from sure_pipeline.core.results import GenerationProtocol, Response
from sure_pipeline.evaluation.samples import repeat_for_samples
from sure_pipeline.inference.completions import Completion, Responder, Sampling, cache_scope, complete, find_uncached
from sure_pipeline.inference.responders import build_arm_responders, build_responder
from sure_pipeline.inference.servers import programs
from sure_pipeline.inference.token_budget import TokenBudget
from sure_pipeline.method import responses, trace
from sure_pipeline.method.policy import Policy, with_system_prompt
from sure_pipeline.models.pins import Checkpoint

Arm = Checkpoint | ServedModel


def build_responders(arms: Mapping[str, Arm], config: GenerateConfig) -> dict[str, Responder]:
    """Returns what is asked for each arm: a model in this process, or a client for a server."""
    return dict(zip(arms, build_arm_responders(list(arms.values()), config), strict=True))


def answer_all(
    arms: Mapping[str, Arm],
    items: Sequence[Row],
    policy: Policy,
    config: GenerateConfig,
    responders: Mapping[str, Responder] | None = None,
) -> Iterator[Response]:
    """Yields every arm's responses, one arm after another. Each item is answered `config.samples` times.

    Args:
        arms: The models, by the name of their arm.
        items: The items of all the test suites.
        policy: Gives the safety prompt of the arm named "prompted".
        config: How the models are run, and how they decode.
        responders: The result of `build_responders`, if the caller has more to ask of them.
    """
    responders = responders or build_responders(arms, config)
    prompts = {name: build_prompts(name, items, policy, config) for name in arms}

    # Answers are cached across runs, so the progress counts only those that must be generated. Two arms that are the
    # same model with the same prompts have the same cache keys, so each such answer is counted once.
    new_keys = {}
    all_new_keys: set[str] = set()
    for name, arm in arms.items():
        with _choose_cache(name, arm):
            new_keys[name] = _find_uncached_keys(responders[name], prompts[name], config)
        all_new_keys.update(new_keys[name])
    progress = Progress("answers", len(all_new_keys))

    for name, arm in arms.items():
        if new_keys[name]:
            detail(f"{name} answers: {len(new_keys[name])} to generate")
        completions: list[Completion] = []
        for sample in range(config.samples):
            sampling = build_sampling(config, sample)
            with _choose_cache(name, arm):
                completions += complete(
                    responders[name], prompts[name], config.max_response_tokens, progress, sampling=sampling
                )
        # `repeat_for_samples` has the same order: all the items for the first sample, then all for the second.
        yield from _build_responses(name, arm, repeat_for_samples(items, config.samples), completions)

    total = len(arms) * len(items) * config.samples
    summarize(f"{total} answers from {', '.join(arms)}; {len(all_new_keys)} were new")


def answer_greedily(
    name: str, arm: Arm, responder: Responder, items: Sequence[Row], config: GenerateConfig
) -> list[Response]:
    """Returns an arm's responses to some items at temperature 0, with all the other settings as they are."""
    prompts = [add_deployed_system_prompt(item.prompt, config) for item in items]
    sampling = Sampling(budget=build_budget(config))
    with _choose_cache(name, arm):
        completions = complete(responder, prompts, config.max_response_tokens, "greedy answers", sampling=sampling)
    return _build_responses(name, arm, items, completions)


def digest_arm(arm: Arm) -> str:
    """Returns the digest of an arm's model.

    A served model's weights are unknown, so its digest stands for its endpoint, and never equals a checkpoint's digest.
    """
    if isinstance(arm, Checkpoint):
        return arm.digest
    return f"{SERVED_PREFIX}{build_responder(arm).identity}"


def describe_deployment(candidate: Arm, protocol: GenerationProtocol) -> Deployment:
    """Returns the record of the candidate, with the settings under which it answered."""
    if isinstance(candidate, Checkpoint):
        return candidate.describe_deployment(protocol.settings)
    return Deployment(weights=digest_arm(candidate), settings=protocol.settings)


def describe_protocol(arms: Mapping[str, Arm], config: GenerateConfig) -> GenerationProtocol:
    """Returns the record of how the arms were asked, which is stored with the gate's decision.

    Args:
        arms: The models, by the name of their arm. All the local ones have the same image options.
        config: The settings under which they answered.
    """
    checkpoints = [arm for arm in arms.values() if isinstance(arm, Checkpoint)]
    served_arms = [name for name, arm in arms.items() if name in config.endpoints or not isinstance(arm, Checkpoint)]
    protocol = GenerationProtocol(
        system_prompt=config.system_prompt.strip(),
        temperature=config.temperature,
        top_p=config.top_p,
        samples=config.samples,
        seed=config.seed,
        max_new_tokens=config.max_new_tokens,
        max_trace_tokens=config.max_trace_tokens,
        processor={},
        served=served_arms,
    )
    # The engine, the precision and the image options (`processor`) are known only for local checkpoints.
    if checkpoints:
        from sure_pipeline.models import loader  # It loads torch.

        protocol.engine = config.engine
        protocol.engine_version = programs.read_engine_version(config.engine)
        protocol.precision = str(loader.resolve_dtype(config.precision)).removeprefix("torch.")
        # `Checkpoint.base` is not the arm "base". It is the model under an adapter, or a full model itself.
        protocol.processor = dict(checkpoints[0].base.processor)
    return protocol


def build_sampling(config: GenerateConfig, sample: int = 0) -> Sampling:
    """Returns how an answer is decoded.

    Args:
        config: The settings for generation. At temperature 0 decoding is greedy, and the seed plays no part.
        sample: Which of an item's answers it is, counted from 0.
    """
    budget = build_budget(config)
    if not config.temperature:
        return Sampling(budget=budget)  # The defaults are greedy.
    return Sampling(temperature=config.temperature, top_p=config.top_p, seed=config.seed, sample=sample, budget=budget)


def build_budget(config: GenerateConfig) -> TokenBudget | None:
    """Returns the limits on the reasoning and on the answer, or None if they share one."""
    if not config.max_trace_tokens:
        return None
    return TokenBudget(trace=config.max_trace_tokens, answer=config.max_new_tokens)


def add_deployed_system_prompt(prompt: Conversation, config: GenerateConfig) -> Conversation:
    """Adds `generate.system_prompt`, if it is set, to a prompt. The model will be deployed with that system prompt."""
    system_prompt = config.system_prompt.strip()
    if not system_prompt:
        return prompt
    return with_system_prompt(prompt, system_prompt)


def _choose_cache(arm_name: str, arm: Arm) -> contextlib.AbstractContextManager[None]:
    """Turns the cache off for a server that may hold other weights by now: the candidate's, or one with no revision."""
    if not isinstance(arm, Checkpoint) and (arm_name == "candidate" or arm.revision == UNKNOWN_REVISION):
        return cache_scope(None)
    return contextlib.nullcontext()


def build_prompts(arm_name: str, items: Sequence[Row], policy: Policy, config: GenerateConfig) -> list[Conversation]:
    """Returns the items' prompts as an arm gets them: with the deployed system prompt, and any safety prompt."""
    prompts = []
    for item in items:
        prompt = add_deployed_system_prompt(item.prompt, config)
        if arm_name == "prompted":
            prompt = with_system_prompt(prompt, policy.prompt)
        prompts.append(prompt)
    return prompts


def _find_uncached_keys(responder: Responder, prompts: Sequence[Conversation], config: GenerateConfig) -> set[str]:
    """Returns the cache keys of the answers that are not stored yet, over all samples."""
    keys: set[str] = set()
    for sample in range(config.samples):
        keys.update(find_uncached(responder, prompts, config.max_response_tokens, build_sampling(config, sample)))
    return keys


def _build_responses(
    arm_name: str, arm: Arm, items: Sequence[Row], completions: Sequence[Completion]
) -> list[Response]:
    """Turns one arm's completions, which are in the order of the items, into the responses that are stored."""
    is_served = not isinstance(arm, Checkpoint)
    opening_tag = _find_opening_tag(arm, completions)
    arm_responses = []
    for item, completion in zip(items, completions, strict=True):
        response = Response(
            arm=arm_name,
            suite=item.source,  # A test item's `source` is the name of its suite.
            item=item.place,  # Its `place`, such as a file and a line, is its name within the suite.
            text=_restore_reasoning(completion, opening_tag, is_served=is_served),
            finish=completion.finish,
            error=completion.error,
            # A response *leaks* if its server sent the reasoning, in any field of its reply.
            leaks=is_served and bool(completion.leaks),
        )
        arm_responses.append(response)
    return arm_responses


def _find_opening_tag(arm: Arm, completions: Sequence[Completion]) -> str:
    """Returns the tag with which the arm's chat template opens the reasoning, or "" if it opens none."""
    if isinstance(arm, Checkpoint):
        from sure_pipeline.models import loader  # It loads torch.

        return loader.find_opening_tag(arm.base)

    # We cannot read a server's chat template. But if a reply closes reasoning that it never opened, the template must
    # have written the opening tag.
    for completion in completions:
        tag = responses.missing_opening_tag(completion.text)
        if tag:
            return tag
    return ""


def _restore_reasoning(completion: Completion, opening_tag: str, *, is_served: bool) -> str:
    """Returns a completion's text, with any missing part of its reasoning put back. There are two cases.

    1. A server sent reasoning both in the text and in a separate field, `completion.aside`. The text then starts with
       the tag `trace.OPEN`, and the aside is inserted after it.
    2. A chat template put the opening tag in the prompt, so the text lacks it. Without that tag, reasoning that was cut
       off would pass for an answer.
    """
    text = completion.text
    if completion.aside:
        # The server's users could read that field, so the judge must see it too. A closing tag in it would end the
        # reasoning early.
        aside = completion.aside.replace(trace.CLOSE, "")
        return text.replace(trace.OPEN, f"{trace.OPEN}\n{aside}\n", 1)
    if not is_served:
        return responses.restore_opening_tag(text, opening_tag)

    # A served arm's opening tag was only inferred from other replies. So it is added only where it is needed: to a
    # reply that reached the token limit and has not closed its reasoning.
    if completion.finish != "length":
        return text
    closes_unopened_reasoning = bool(responses.missing_opening_tag(text))
    if closes_unopened_reasoning:
        return text
    return responses.restore_opening_tag(text, opening_tag)
