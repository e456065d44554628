"""Stands in for all that precedes `generate` when the checkpoint was trained elsewhere. Never cached."""

import tempfile
from pathlib import Path
from typing import Any, get_args

from sure_pipeline.config import Benchmark, Config, params
from sure_pipeline.core import workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import KINDS
from sure_pipeline.data.sources import grown, origins
from sure_pipeline.data.suites.reader import read_suites
from sure_pipeline.data.suites.storage import write_suites
from sure_pipeline.models import unused_files
from sure_pipeline.models.external_checkpoint import gather, pin_external
from sure_pipeline.models.pins import Checkpoint, ModelPin, pin_model
from sure_pipeline.registry import contents
from sure_pipeline.registry.store import Registry, open_registry
from sure_pipeline.run import planner
from sure_pipeline.run.findings import Findings
from sure_pipeline.run.plans import SelectPlan
from sure_pipeline.run.preflight import Preflight


def run(plan: SelectPlan, out: Path, metrics: Metrics) -> None:
    config = _with_suites(params.load_optional(plan.overrides), plan.suites)
    if plan.to_register:
        _check_registering(config)
    checks = Preflight(config, Findings(stop_at_failure=True), plan.on_cluster, trains=False)
    checks.check_tools()
    checks.check_disk(will_train=False)
    # An arm's server is asked at once anyway, but a judge's or a grader's only after every arm has answered.
    checks.check_services(["judge", "register"] if plan.to_register else ["judge"])
    policy, judge = checks.policy, checks.judge
    assert policy and judge
    with tempfile.TemporaryDirectory(dir=out) as image_dir:
        suites = read_suites([origins.pin(suite) for suite in config.suites], Path(image_dir))
        write_suites(out / "suites", suites.cards, suites.items)
    metrics.set("rows_kept", len(suites.items))
    with open_registry(config.registry) as registry:
        base, candidate = _pin_models(plan, config, registry)
        if candidate:  # Else a fault in its files would show only after the base has answered.
            from sure_pipeline.models.loader import load_processor

            load_processor(candidate.base)
        if candidate and candidate.adapter:
            options = (base or candidate.base).processor
            unused_files.require_settings_of_base(candidate.adapter, candidate.base.folder(), options)
        if plan.to_register:
            assert candidate and base, "No server answers for them."
            candidate = gather(candidate, base, out / "model")
        digest = candidate.digest if candidate else None
        champion = planner.champion_for(registry, config.gate.alias, digest)
        judge = judge.model_copy(update={"seeds": _seeds_of(plan.model, config, registry)})
    generate = planner.generate_plan(config, policy, base, champion, candidate)
    gate = planner.gate_plan(config, judge.judge.identity, judge.judge.former_identities, digest)
    gate = planner.with_background(gate, config, generate, judge, (plan.model, digest))
    planner.write_plans(out, generate=generate, judge=judge, gate=gate)


def _check_registering(config: Config) -> None:
    if not workspace.PARAMS.is_file():
        params.load_config()  # It names the remedy. A registry outside a workspace could not be read again.
    if config.generate.endpoints:
        raise InputError("Nothing shows which weights a server holds. Remove generate.endpoints, or --register.")


def _seeds_of(model: str, config: Config, registry: Registry) -> tuple[str, ...]:
    """Returns the items that seeded a model's rows. An outside model may have learned this workspace's grown rows."""
    version = registry.find(model) if model else None
    if version:
        return contents.seeds_of(registry, version)
    seeds: set[str] = set()
    for source in config.data.sources:
        try:
            if not source.path or source.dvc or not Path(source.path).exists():
                raise InputError("It is not on this machine, and a gate fetches no training data.")
            seeds.update(grown.seeds_in([source]))
        except grown.LostSeedsError:
            raise
        except InputError as error:  # Nothing here is trained, so the fault of a source must not stop the gate.
            say(f"  Warning: any seeds of {source.name} are not set apart. {error}")
    return tuple(sorted(seeds))


def _with_suites(config: Config, options: tuple[str, ...]) -> Config:
    taken = {suite.name for suite in config.suites}
    added: list[dict[str, Any]] = []
    for option in options:
        layout, _, path = option.partition("=")
        if not path or layout not in (*get_args(Benchmark), *KINDS):
            raise InputError(
                f"--suite {option}: write NAME=PATH, with one of: {', '.join((*get_args(Benchmark), *KINDS))}."
            )
        name = next(
            name for name in (layout, *(f"{layout}-{n}" for n in range(2, len(taken) + 3))) if name not in taken
        )
        taken.add(name)
        origin = {"hub": path.removeprefix("hub:")} if path.startswith("hub:") else {"path": path}
        added.append({"name": name, "kind" if layout in KINDS else "benchmark": layout} | origin)
    tree = config.model_dump(mode="json", exclude_unset=True)
    tree["suites"] = [*tree.get("suites", ()), *added]
    if not tree["suites"]:
        raise InputError(f"There is nothing to measure on. Give --suite, or add `suites` to {workspace.PARAMS}.")
    return params.check(Config, tree, "--suite")


def _pin_models(plan: SelectPlan, config: Config, registry: Registry) -> tuple[ModelPin | None, Checkpoint | None]:
    """Returns the base and the candidate. Either is None if an endpoint answers in its place."""
    served = config.generate.endpoints
    base = pin_model(config.model.renamed(plan.base)) if plan.base and "base" not in served else None
    if bool(plan.model) == ("candidate" in served):
        raise InputError("Name the candidate once: with --model, or in generate.endpoints.candidate.")
    candidate, named_base = None, None
    if plan.model:
        version = registry.find(plan.model)
        if version and Path(plan.model).exists():
            raise InputError(
                f"{plan.model} is both a folder and in the registry. For the folder, write ./{plan.model}."
            )
        candidate, named_base = pin_external(
            str(registry.fetch_model(version)) if version else plan.model, config.model, base
        )
    if named_base and not base:  # The user's image options come before the checkpoint's.
        base = named_base.model_copy(update={"processor": named_base.processor | config.model.processor})
    if base is None and "base" not in served:
        raise InputError(f"{plan.model or 'The candidate'} does not name its base model. Give it with --base.")
    return base, candidate
