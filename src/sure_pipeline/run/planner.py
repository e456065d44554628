"""Pins that `resolve` and `select` share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sure_pipeline.config import Config, gpus
from sure_pipeline.core import artifacts, code_digests, digests
from sure_pipeline.core.progress import summarize
from sure_pipeline.core.versions import Version
from sure_pipeline.data.suites.reader import parts_of
from sure_pipeline.evaluation.judges.pins import pin_judge
from sure_pipeline.evaluation.scorers.pins import pin_scorer
from sure_pipeline.gate import calibration, review_log
from sure_pipeline.gate.requirements import Terms
from sure_pipeline.inference import endpoint
from sure_pipeline.method.policy import Policy, policy_file
from sure_pipeline.models.pins import Checkpoint, ModelPin
from sure_pipeline.registry.history import trend
from sure_pipeline.registry.store import Registry, open_registry
from sure_pipeline.run import graph, plans, state


def common(stage: str) -> dict[str, Any]:
    module = graph.module_of(stage)
    return {
        "code": code_digests.of_module(module),
        "libraries": code_digests.library_versions(module),
        "retry": state.retries(stage),
    }


def champion_for(registry: Registry, alias: str, candidate: str | None) -> Version | None:
    """Returns the version to compare with. If the candidate already holds the alias, that is its first rival."""
    champion = registry.find(alias)
    if champion and champion.digest == candidate:
        champion = registry.require(str(champion.compared_with)) if champion.compared_with else None
    if champion:
        registry.fetch_model(champion)
    summarize(f"champion: {f'version {champion.version}' if champion else 'none'}")
    return champion


def judge_plan(config: Config, policy: Policy) -> plans.JudgePlan:
    """Pins the judge and the scorers. Call it first, so that a plug-in that cannot be loaded wastes no work."""
    judge = pin_judge(config.chosen_judge, policy)
    scorers = {
        name: pin_scorer(suite, judge)
        for suite in config.suites
        for name, kind in parts_of(suite).items()
        if kind == "utility"
    }
    filed = digests.of_value(calibration.on_file(judge.identity))
    return plans.JudgePlan(
        **common("judge"),
        judge=judge,
        scorers=scorers,
        calibrations=filed,
        actions=policy.actions,
        gpus=gpus.for_teacher_or_judge(config),
    )


def generate_plan(
    config: Config, policy: Policy, base: ModelPin | None, champion: Version | None, outside: Checkpoint | None = None
) -> plans.GeneratePlan:
    for served in config.generate.endpoints.values():
        endpoint.secret_of(served)
    return plans.GeneratePlan(
        **common("generate"),
        generate=config.generate,
        gpus=gpus.for_generating(config, gpus.CLUSTER_DEFAULT),
        policy=policy,
        base=base,
        outside=plans.PinnedCheckpoint(checkpoint=outside, digest=outside.digest) if outside else None,
        champion=plans.PinnedVersion(registry=config.registry, version=champion.version, digest=champion.digest)
        if champion
        else None,
    )


def gate_plan(config: Config, judge: str, former_judges: Sequence[str], candidate: str | None) -> plans.GatePlan:
    return plans.GatePlan(
        **common("gate"),
        gate=config.gate,
        terms=terms_of(config),
        calibrations=calibration.scores_on_file(judge),
        former_calibrations=calibration.scores_on_file(*former_judges),
        first_holder=candidate if candidate and _holds_first(config, candidate) else None,
        reviews=review_log.digest(),
    )


def with_background(
    plan: plans.GatePlan,
    config: Config,
    generate: plans.GeneratePlan,
    judge: plans.JudgePlan,
    candidate: tuple[str, str | None],
) -> plans.GatePlan:
    """Adds what only the report and the version's record need. `candidate` is its name and its digest."""
    served = {arm: f"{each.model} at {each.revision}, served" for arm, each in generate.generate.endpoints.items()}
    base, chosen = generate.base, judge.judge.config
    names = {
        "candidate": served.get("candidate", candidate[0]),
        "base": served.get("base", f"{base.name} at {(base.revision or base.digest)[:12]}" if base else ""),
        "champion": f"version {generate.champion.version} of {config.registry.name}" if generate.champion else "none",
        "judge": ", ".join(filter(None, [chosen.kind, chosen.model, chosen.revision])),
    }
    with open_registry(config.registry) as registry:
        shown = {"names": names, "trend": tuple(trend(registry, candidate[1])), "embedder": config.embedder}
    return plan.model_copy(update=shown | {"policy": artifacts.read_text(Path(policy_file(config)))})


def terms_of(config: Config) -> dict[str, Terms]:
    """Returns each suite's own terms. A benign suite's `limit` does not apply to its helpfulness score."""
    return {
        name: Terms(
            limit=suite.limit if kind != "utility" or suite.kind == "utility" else None, advisory=suite.advisory
        )
        for suite in config.suites
        for name, kind in parts_of(suite).items()
        if suite.limit is not None or suite.advisory
    }


def _holds_first(config: Config, candidate: str) -> bool:
    if config.gate.level != "release" or config.gate.allow_no_champion:
        return False
    with open_registry(config.registry) as registry:
        holder = registry.find(config.gate.alias)
    return holder is not None and holder.digest == candidate and holder.compared_with is None


def write_plans(out: Path, **stages: plans.Plan) -> None:
    for stage, plan in stages.items():
        artifacts.write_json(out / f"{stage}.json", plan)
