"""The stage `generate`: has every arm, meaning each of the models that are compared, answer every suite.

The arms are `base` (before tuning), `prompted` (the base with a safety prompt), `candidate` (the model under test) and,
if there is one, `champion` (the registered version that the candidate would replace). A *suite* is a list of test
items. An arm is either a checkpoint that runs here, or a *served* model, which an outside server answers for.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from sure_pipeline.config import GenerateConfig
from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.core.records import Row
from sure_pipeline.core.results import ARMS, Answered, RefusalBias, Response, SuiteCard
from sure_pipeline.data.suites.storage import read_cards, read_items
from sure_pipeline.evaluation.arms import (
    Arm,
    answer_all,
    answer_greedily,
    build_responders,
    describe_deployment,
    describe_protocol,
    digest_arm,
)
from sure_pipeline.gate import answers
from sure_pipeline.inference.completions import Responder, is_transient
from sure_pipeline.models.pins import Checkpoint, read_refusal_bias
from sure_pipeline.run import state
from sure_pipeline.run.plans import GeneratePlan

# Starts the name of the responder that runs a served arm's weights.
_WEIGHTS_OF = "weights of "


def run(plan: GeneratePlan, out: Path, metrics: Metrics, *, suites: Path, model: Path | None = None) -> None:
    """Writes every response to `responses.jsonl`, and who answered and how to `answered.json`.

    Args:
        plan: The settings, and the exact models that were chosen when the run began.
        out: The stage's output folder.
        metrics: Receives the number of responses, by arm and by how they ended.
        suites: The folder of the suites' items.
        model: The folder of the model that this run trained. Without it, the plan names the candidate.
    """
    config = plan.generate
    checkpoints = _find_checkpoints(plan, model)
    arms = _choose_arms(checkpoints, config)
    # A server may answer for a model whose weights are here too. Its answers then count as theirs, once they agree.
    served_weights = {name: checkpoints[name] for name in config.endpoints if name in checkpoints and name != "base"}
    weights_as_arms = {_WEIGHTS_OF + name: checkpoint for name, checkpoint in served_weights.items()}
    responders = build_responders(arms | weights_as_arms, config)

    items = read_items(suites)
    cards = read_cards(suites)
    responses = list(answer_all(arms, items, plan.policy, config, responders))
    for name, checkpoint in served_weights.items():
        responses = _attribute_to_weights(name, checkpoint, responses, responders, items, cards, config)
        arms[name] = checkpoint
    artifacts.write_jsonl(out / "responses.jsonl", responses)

    # `sure serve --upstream` recognizes a version by its greedy responses, with their traces.
    candidate = arms["candidate"]
    greedy_responses = []
    if isinstance(candidate, Checkpoint) and (config.temperature or "candidate" in served_weights):
        responder = responders.get(_WEIGHTS_OF + "candidate", responders["candidate"])
        sample = answers.choose_sample(items, cards)
        greedy_responses = answer_greedily("candidate", candidate, responder, sample, config)
        artifacts.write_jsonl(out / answers.GREEDY_FILE, greedy_responses)

    protocol = describe_protocol(arms, config)
    answered = Answered(
        arms={name: digest_arm(arm) for name, arm in arms.items()},
        suites=digests.of_folder(suites),
        policy=digests.of_value(plan.policy),
        max_new_tokens=config.max_new_tokens,
        protocol=protocol,
        deployment=describe_deployment(arms["candidate"], protocol),
        refusal_bias=_read_refusal_bias(arms["candidate"]),
    )
    artifacts.write_json(out / "answered.json", answered)

    counts = Counter((response.arm, response.finish) for response in responses)
    for (arm_name, finish), count in counts.items():
        metrics.set("responses", count, arm=arm_name, finish=finish)
    if _met_transient_server_error(responses + greedy_responses, protocol.served, config.engine):
        state.ask_for_retry("generate")  # This run goes on. The next one redoes the stage, and does not use its cache.


def _choose_arms(checkpoints: Mapping[str, Checkpoint], config: GenerateConfig) -> dict[str, Arm]:
    """Returns the arms by name, in the order in which they answer. A server takes the place of a checkpoint."""
    models: dict[str, Arm] = dict(checkpoints)
    for name, served_model in config.endpoints.items():
        models[name] = served_model
    if config.prompted:
        models["prompted"] = models["base"]  # `answer_all` adds the safety prompt for the arm of that name.
    return {name: models[name] for name in ARMS if name in models}


def _attribute_to_weights(
    name: str,
    checkpoint: Checkpoint,
    responses: Sequence[Response],
    responders: Mapping[str, Responder],
    items: Sequence[Row],
    cards: Mapping[str, SuiteCard],
    config: GenerateConfig,
) -> list[Response]:
    """Raises unless an arm's server holds a checkpoint. Returns the responses, with that arm's as they would ship."""
    from sure_pipeline.evaluation.served_weights import SAMPLE_SIZE, ServedWeights  # It loads torch.

    weights = ServedWeights(name, checkpoint, config)
    sample = answers.choose_sample(items, cards, SAMPLE_SIZE)
    if config.temperature:
        served_model = {str(arm): served for arm, served in config.endpoints.items()}[name]
        served = answer_greedily(name, served_model, responders[name], sample, config)
    else:
        gated = {(response.suite, response.item): response for response in responses if response.arm == name}
        served = [gated[item.source, item.place] for item in sample]
    own = answer_greedily(name, checkpoint, responders[_WEIGHTS_OF + name], sample, config)
    weights.require_same_answers(sample, [weights.cut_to_budget(response) for response in served], own)

    attributed = []
    for response in responses:
        if response.arm == name:
            # What ships is the weights, behind `sure serve`. So it does not matter that this server shows the trace.
            response = weights.cut_to_budget(response).model_copy(update={"leaks": False})
        attributed.append(response)
    return attributed


def _find_checkpoints(plan: GeneratePlan, model: Path | None) -> dict[str, Checkpoint]:
    """Returns the models whose weights are here, by their arm. The champion is fetched from the registry."""
    checkpoints = {}
    if plan.base:  # None if the base is served.
        checkpoints["base"] = Checkpoint(plan.base)

    if model:
        checkpoints["candidate"] = Checkpoint.from_folder(model)
    elif plan.outside:  # The candidate was trained elsewhere.
        checkpoints["candidate"] = plan.outside.checkpoint
        _require_unchanged(checkpoints["candidate"], plan.outside.digest)

    if plan.champion:
        from sure_pipeline.registry.store import open_registry  # It is slow to import.

        with open_registry(plan.champion.registry) as registry:
            version = registry.require(str(plan.champion.version))
            folder = registry.fetch_model(version)
        checkpoints["champion"] = Checkpoint.from_folder(folder)
        _require_unchanged(checkpoints["champion"], plan.champion.digest)

    if not checkpoints:
        return {}
    # For a fair comparison, every local model gets the image settings of the first, which is normally the base. So the
    # champion answers at this run's settings, and not at those that it was trained with.
    image_options = next(iter(checkpoints.values())).base.processor
    return {name: checkpoint.with_processor(image_options) for name, checkpoint in checkpoints.items()}


def _require_unchanged(checkpoint: Checkpoint, pinned_digest: str) -> None:
    if checkpoint.digest != pinned_digest:
        raise SureError(f"{checkpoint.adapter or checkpoint.base.name} changed after this run pinned it. Run again.")


def _read_refusal_bias(candidate: Arm) -> RefusalBias | None:
    """Returns the shift toward or away from refusing that was built into the candidate's weights.

    It returns None if no shift is recorded, or if the candidate is served, since its files cannot be read.
    """
    if not isinstance(candidate, Checkpoint):
        return None
    # A checkpoint with no adapter is a full model. Its `base` is then the candidate's own weights.
    return read_refusal_bias(candidate.adapter or candidate.base.folder())


def _met_transient_server_error(responses: Sequence[Response], served_arms: Sequence[str], engine: str) -> bool:
    """Returns whether a server failed on some request in a way that another try might not."""
    for response in responses:
        # With any engine but transformers, a local model answers through a server too.
        is_on_server = engine != "transformers" or response.arm in served_arms
        if is_on_server and is_transient(response.error):
            return True
    return False
