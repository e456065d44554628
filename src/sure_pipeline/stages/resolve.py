"""Checks the prerequisites and pins everything that a name could hide. Never cached."""

import os
from pathlib import Path

from sure_pipeline import __version__
from sure_pipeline.config import Config, params
from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.core.progress import say
from sure_pipeline.core.results import Version
from sure_pipeline.data.curation import drawing
from sure_pipeline.data.sources import grown, origins, reader
from sure_pipeline.data.suites.reader import Suites, read_suites
from sure_pipeline.inference import endpoint
from sure_pipeline.models.pins import ModelPin, pin_model
from sure_pipeline.pipeline import history, journal, plans, preflight, tracking
from sure_pipeline.pipeline.graph import STAGES
from sure_pipeline.pipeline.pinning import (
    champion_for,
    common,
    gate_plan,
    generate_plan,
    judge_plan,
    with_background,
    write_plans,
)
from sure_pipeline.pipeline.teachers import pin_teacher
from sure_pipeline.registry import contents, seals
from sure_pipeline.registry.provenance import Provenance, SourceRecord
from sure_pipeline.registry.store import open_registry
from sure_pipeline.safety.policy import load_policy
from sure_pipeline.training.backend import zero_config
from sure_pipeline.training.launching import check_machine

_PROFILE = "validation/profile.json"


def run(plan: plans.ResolvePlan, out: Path, metrics: Metrics) -> None:
    config = params.load_config(plan.overrides)
    preflight.check_settings(config)
    if plan.on_cluster and config.train.gpus is None:  # A pod has no GPU that it did not ask for.
        config = config.model_copy(update={"train": config.train.model_copy(update={"gpus": 1})})
    policy = load_policy(config.policy)
    judge = judge_plan(config, policy)
    preflight.check_programs(config)
    if not plan.on_cluster:
        check_machine(config.train)
    if mismatch := seals.try_signing(config.registry):
        say(f"  Warning: {mismatch}")
    if (plan.on_cluster or config.registry.data_remote) and (
        warning := preflight.check_remote(config, on_cluster=plan.on_cluster)
    ):
        say(f"  Warning: {warning}")
    curate, suites = _pin_data(config, plan.cache_period)
    judge = judge.model_copy(update={"seeds": grown.seeds_in(curate.data.sources)})
    base = pin_model(config.model)
    say(f"  base: {base.name} at {(base.revision or base.digest)[:12]}")
    teacher = pin_teacher(config, base)
    asks_base = config.annotate.harmless_answers != "teacher" or bool(config.data.replayed)
    annotate = plans.AnnotatePlan(
        **common("annotate"),
        annotate=config.annotate,
        policy=policy,
        base=base,
        teacher=teacher,
        replayed=config.data.replayed,
        keeping_answers=tuple(source.name for source in config.data.sources if source.keep_answers),
        runs_base=not plan.on_cluster or teacher is not None or asks_base or judge.judge.model is not None,
        judge=None if judge.judge.config.kind == "builtin" else judge.judge,
    )
    train = plans.TrainPlan(**common("train"), train=config.train, base=base, zero=zero_config(config.train))
    recipe = digests.of_value([curate, annotate, config.validation.max_tokens, train])
    # The same recipe gives the same model. If it gives other bytes after all, the gate or `register` refuses them.
    expected = history.model_made_by(recipe)
    champion, profile = _pin_champion(config, expected)
    generate = generate_plan(config, policy, base, champion)
    gate = gate_plan(config, judge.judge.identity, judge.judge.former_identities, expected)
    name = f"{base.name}, tuned on {', '.join(source.name for source in config.data.sources)}"
    gate = with_background(gate, config, generate, judge, (name, expected))
    for warning in preflight.require_passable(gate.setup(expected), suites, judge, has_champion=champion is not None):
        say(f"  Warning: {warning}")
    _try_outside(config, judge, base, trained_before=expected is not None)
    one_sided = {*config.validation.one_sided_categories}.union(*map(reader.one_sided_categories, curate.data.sources))
    validate = plans.ValidatePlan(
        **common("validate"),
        validation=config.validation.model_copy(update={"one_sided_categories": tuple(sorted(one_sided))}),
        base=base,
        leak_similarity=config.data.leak_similarity,
        replayed=config.data.replayed,
        champion_profile=profile,
    )
    provenance = Provenance(
        code_version=__version__,
        code={stage: common(stage)["code"] for stage in STAGES},
        params=config.model_dump(mode="json"),
        base=base,
        sources=tuple(SourceRecord(**source.model_dump()) for source in curate.data.sources),
        source_digests=curate.source_digests,
    )
    earlier = {"curate": curate, "annotate": annotate, "validate": validate, "train": train}
    earlier |= {"generate": generate, "judge": judge, "gate": gate}
    register = plans.RegisterPlan(
        **common("register"),
        registry=config.registry,
        recipe=recipe,
        provenance=provenance,
        earlier_plans={stage: digests.of_value(each.model_dump(mode="json")) for stage, each in earlier.items()},
    )
    tracking.direct(train, config.registry)
    write_plans(out, **earlier, register=register)


def _try_outside(config: Config, judge: plans.JudgePlan, base: ModelPin, *, trained_before: bool) -> None:
    """Only what this run will reach: a judge's server may rightly be off while a model trains."""
    order = list(STAGES)
    ahead = set(order[: order.index(os.environ.get(journal.LAST_STAGE, order[-1])) + 1])
    ahead -= {"annotate", "train"} if trained_before else set()
    weights = sum(file.stat().st_size for file in base.folder().glob("*.safetensors")) if "train" in ahead else 0
    preflight.require_disk(preflight.room_to_train(config.train, weights))
    for server in preflight.servers_of(config, judge):
        if server.stage in ahead:
            endpoint.try_endpoint(server.connection, server.setting)
    if "register" in ahead:
        preflight.try_registry(config.registry)
        preflight.try_remote(config.registry)


def _pin_data(config: Config, cache_period: int) -> tuple[plans.CuratePlan, Suites]:
    fonts = [drawing.font_digest(font) for font in config.data.draw_fonts]
    data = config.data.model_copy(update={"sources": tuple(map(origins.pin, config.data.sources))})
    # How a suite counts is no concern of `curate`, whose every rerun Kubeflow follows with training.
    counting = {"limit": None, "advisory": False, "grader": None}
    pinned = tuple(origins.pin(suite).model_copy(update=counting) for suite in config.suites)
    suites = read_suites(pinned)
    plan = plans.CuratePlan(
        **common("curate"),
        data=data,
        suites=pinned,
        source_digests={source.name: reader.fingerprint(source) for source in data.sources},
        suites_digest=suites.digest,
        font_digests=fonts,
        cache_period=cache_period,
    )
    return plan, suites


def _pin_champion(config: Config, candidate: str | None) -> tuple[Version | None, dict[str, float] | None]:
    with open_registry(config.registry) as registry:
        champion = champion_for(registry, config.gate.alias, candidate)
        if champion is None:
            return None, None
        if _PROFILE not in contents.files_of(registry, champion):
            say("  Warning: the champion was trained elsewhere, so the data's drift from its data is not checked.")
            return champion, None
        with registry.downloaded(champion.run, _PROFILE) as profile:
            return champion, artifacts.read_json(profile, dict[str, float])
