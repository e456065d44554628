"""Pins that `resolve` and `select` share."""

from pathlib import Path
from typing import Any

from sure_pipeline.config import Config
from sure_pipeline.core import artifacts, code_digests
from sure_pipeline.core.progress import say
from sure_pipeline.evaluation.judges.prompted import JudgePin
from sure_pipeline.gate import calibration
from sure_pipeline.inference import endpoint
from sure_pipeline.models.pins import Checkpoint, ModelPin
from sure_pipeline.pipeline import history, plans
from sure_pipeline.registry.store import Registry, Version
from sure_pipeline.safety.policy import Policy


def common(stage: str) -> dict[str, Any]:
    return {"code": code_digests.of_module(f"sure_pipeline.stages.{stage}"), "retry": history.retries(stage)}


def champion_for(registry: Registry, alias: str, candidate: str | None) -> Version | None:
    """The alias's holder. A candidate that already holds the alias keeps its first comparison."""
    champion = registry.find(alias)
    if champion and champion.digest == candidate:
        champion = registry.require(str(champion.compared_with)) if champion.compared_with else None
    if champion:
        registry.fetch_model(champion)
    say(f"  champion: {f'version {champion.version}' if champion else 'none'}")
    return champion


def evaluation_plans(
    config: Config, policy: Policy, base: ModelPin | None, champion: Version | None, outside: Checkpoint | None = None
) -> tuple[plans.GeneratePlan, plans.JudgePlan, plans.GatePlan]:
    for served in config.generate.endpoints.values():
        endpoint.api_key(served)
    judge = JudgePin.of(config.chosen_judge, policy)
    generate = plans.GeneratePlan(
        **common("generate"),
        generate=config.generate,
        policy=policy,
        base=base,
        outside=(outside, outside.digest) if outside else None,
        champion=(config.registry, champion.version, champion.digest) if champion else None,
    )
    gate = plans.GatePlan(**common("gate"), gate=config.gate, calibrations=calibration.on_file(judge.identity))
    return generate, plans.JudgePlan(**common("judge"), judge=judge), gate


def write_plans(out: Path, **stages: plans.Plan) -> None:
    for stage, plan in stages.items():
        artifacts.write_json(out / f"{stage}.json", plan)
