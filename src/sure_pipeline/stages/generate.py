"""The answers of every arm on every suite."""

from collections import Counter
from pathlib import Path

from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.core.results import Answered
from sure_pipeline.data.suites.storage import read_items
from sure_pipeline.evaluation.arms import Arm, answer_all, digest_of, protocol_of
from sure_pipeline.inference.completions import is_transient
from sure_pipeline.models.pins import Checkpoint, bias_of
from sure_pipeline.run import state
from sure_pipeline.run.plans import GeneratePlan


def run(plan: GeneratePlan, out: Path, metrics: Metrics, *, suites: Path, model: Path | None = None) -> None:
    arms = _arms(plan, model)
    responses = list(answer_all(arms, read_items(suites), plan.policy, plan.generate))
    artifacts.write_jsonl(out / "responses.jsonl", responses)
    ours = arms["candidate"]
    answered = Answered(
        arms={name: digest_of(arm) for name, arm in arms.items()},
        suites=digests.of_folder(suites),
        policy=digests.of_value(plan.policy),
        max_new_tokens=plan.generate.max_new_tokens,
        protocol=protocol_of(arms, plan.generate),
        refusal_bias=bias_of(ours.adapter or ours.base.folder()) if isinstance(ours, Checkpoint) else None,
    )
    artifacts.write_json(out / "answered.json", answered)
    for (arm, finish), count in Counter((response.arm, response.finish) for response in responses).items():
        metrics.set("responses", count, arm=arm, finish=finish)
    on_servers = plan.generate.engine != "transformers"
    served = {name for name, arm in arms.items() if on_servers or not isinstance(arm, Checkpoint)}
    if any(each.arm in served and is_transient(each.error) for each in responses):
        state.ask_for_retry("generate")


def _arms(plan: GeneratePlan, model: Path | None) -> dict[str, Arm]:
    local: dict[str, Checkpoint] = {"base": Checkpoint(plan.base)} if plan.base else {}
    if model:
        local["candidate"] = Checkpoint.trained(model)
    elif plan.outside:
        local["candidate"] = _unchanged(plan.outside.checkpoint, plan.outside.digest)
    if plan.champion:
        from sure_pipeline.registry.store import open_registry

        with open_registry(plan.champion.registry) as registry:
            folder = registry.fetch_model(registry.require(str(plan.champion.version)))
        local["champion"] = _unchanged(Checkpoint.trained(folder), plan.champion.digest)
    # One protocol for all: the champion answers at today's image settings, not at those of its own day.
    today = next(iter(local.values())).base.processor if local else {}
    arms: dict[str, Arm] = {name: checkpoint.with_processor(today) for name, checkpoint in local.items()}
    arms |= {str(name): served for name, served in plan.generate.endpoints.items()}
    return {"base": arms["base"], "prompted": arms["base"], "candidate": arms["candidate"]} | arms


def _unchanged(checkpoint: Checkpoint, digest: str) -> Checkpoint:
    if checkpoint.digest != digest:
        raise SureError(f"{checkpoint.adapter or checkpoint.base.name} changed after this run pinned it. Run again.")
    return checkpoint
