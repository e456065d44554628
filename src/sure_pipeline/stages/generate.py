"""The stage `generate`: has every arm, meaning each of the models that are compared, answer every suite.

The arms are `base` (before tuning), `prompted` (the base with a safety prompt), `candidate` (the model under test) and,
if there is one, `champion` (the registered version that the candidate would replace). A *suite* is a list of test
items. An arm is either a checkpoint that runs here, or a *served* model, which an outside server answers for.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.core.results import Answered, RefusalBias, Response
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
from sure_pipeline.inference.completions import is_transient
from sure_pipeline.models.pins import Checkpoint, read_refusal_bias
from sure_pipeline.run import state
from sure_pipeline.run.plans import GeneratePlan


def run(plan: GeneratePlan, out: Path, metrics: Metrics, *, suites: Path, model: Path | None = None) -> None:
    """Writes every response to `responses.jsonl`, and who answered and how to `answered.json`.

    Args:
        plan: The settings, and the exact models that were chosen when the run began.
        out: The stage's output folder.
        metrics: Receives the number of responses, by arm and by how they ended.
        suites: The folder of the suites' items.
        model: The folder of the model that this run trained. Without it, the plan names the candidate.
    """
    arms = _choose_arms(plan, model)
    items = read_items(suites)
    responders = build_responders(arms, plan.generate)
    responses = list(answer_all(arms, items, plan.policy, plan.generate, responders))
    artifacts.write_jsonl(out / "responses.jsonl", responses)

    # `sure serve --upstream` recognizes a version by its answers, and no server could repeat sampled ones.
    candidate = arms["candidate"]
    greedy_responses = []
    if plan.generate.temperature and isinstance(candidate, Checkpoint):
        sample = answers.choose_sample(items, read_cards(suites))
        greedy_responses = answer_greedily(candidate, responders["candidate"], sample, plan.generate)
        artifacts.write_jsonl(out / answers.GREEDY_FILE, greedy_responses)

    protocol = describe_protocol(arms, plan.generate)
    answered = Answered(
        arms={name: digest_arm(arm) for name, arm in arms.items()},
        suites=digests.of_folder(suites),
        policy=digests.of_value(plan.policy),
        max_new_tokens=plan.generate.max_new_tokens,
        protocol=protocol,
        deployment=describe_deployment(arms["candidate"], protocol),
        refusal_bias=_read_refusal_bias(arms["candidate"]),
    )
    artifacts.write_json(out / "answered.json", answered)

    counts = Counter((response.arm, response.finish) for response in responses)
    for (arm_name, finish), count in counts.items():
        metrics.set("responses", count, arm=arm_name, finish=finish)
    if _met_transient_server_error(responses + greedy_responses, arms, plan.generate.engine):
        state.ask_for_retry("generate")  # This run goes on. The next one redoes the stage, and does not use its cache.


def _choose_arms(plan: GeneratePlan, model: Path | None) -> dict[str, Arm]:
    """Returns the arms by name, in the order in which they answer."""
    models: dict[str, Arm] = {}
    checkpoints = _find_checkpoints(plan, model)
    if checkpoints:
        # For a fair comparison, every local model gets the image settings of the first, which is normally the base.
        # So the champion answers at this run's settings, and not at those that it was trained with.
        first_checkpoint = next(iter(checkpoints.values()))
        for name, checkpoint in checkpoints.items():
            models[name] = checkpoint.with_processor(first_checkpoint.base.processor)
    for name, served_model in plan.generate.endpoints.items():  # The settings allow only "base" and "candidate" here.
        models[name] = served_model

    # The run's first stage has made sure that there is a base and a candidate, local or served. `prompted` is the base
    # model again. `answer_all` adds the safety prompt for the arm of that name.
    arms = {"base": models["base"], "prompted": models["base"], "candidate": models["candidate"]}
    if "champion" in models:
        arms["champion"] = models["champion"]
    return arms


def _find_checkpoints(plan: GeneratePlan, model: Path | None) -> dict[str, Checkpoint]:
    """Returns the models that run here, by the name of their arm. The champion is fetched from the registry."""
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
    return checkpoints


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


def _met_transient_server_error(responses: Sequence[Response], arms: Mapping[str, Arm], engine: str) -> bool:
    """Returns whether a server failed on some request in a way that another try might not."""
    for response in responses:
        # With any engine but transformers, a local model answers through a server too.
        is_on_server = engine != "transformers" or not isinstance(arms[response.arm], Checkpoint)
        if is_on_server and is_transient(response.error):
            return True
    return False
