"""Checks the prerequisites and pins everything that a name could hide. Never cached."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

from sure_pipeline import __version__
from sure_pipeline.config import Config, gpus, params
from sure_pipeline.core import artifacts, digests, env, workspace
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.core.progress import detail, say, summarize
from sure_pipeline.core.versions import Version
from sure_pipeline.data.curation import typographic
from sure_pipeline.data.sources import reader
from sure_pipeline.models.pins import ModelPin
from sure_pipeline.registry import contents, parents
from sure_pipeline.registry.provenance import Parent, Provenance, SourceRecord
from sure_pipeline.registry.store import open_registry
from sure_pipeline.run import plans, state, tracking
from sure_pipeline.run.findings import Findings
from sure_pipeline.run.graph import STAGES, stages_until
from sure_pipeline.run.planner import champion_for, common, gate_plan, generate_plan, with_background, write_plans
from sure_pipeline.run.preflight import Preflight
from sure_pipeline.training.backend import zero_config

_PROFILE = "validation/profile.json"


def run(plan: plans.ResolvePlan, out: Path, metrics: Metrics) -> None:
    config = params.load_config(plan.overrides)
    if plan.on_cluster:
        on_cluster = config.train.model_copy(update={"gpus": gpus.for_training(config.train, gpus.CLUSTER_DEFAULT)})
        config = config.model_copy(update={"train": on_cluster})
    checks, fingerprints = Preflight(config, Findings(stop_at_failure=True), plan.on_cluster), dict[str, str]()
    checks.check_tools()
    checks.check_inputs(lambda source, _: fingerprints.update({source.name: reader.fingerprint(source)}))
    policy, judge, base, teacher = checks.policy, checks.judge, checks.base, checks.teacher
    assert policy and judge and base and checks.suites
    summarize(f"base: {base.name}")
    detail(f"the base model is pinned at {(base.revision or base.digest)[:12]}")

    # How a suite counts is no concern of `curate`, whose every rerun Kubeflow follows with training.
    counting = {"limit": None, "advisory": False, "grader": None}
    curate = plans.CuratePlan(
        **common("curate"),
        data=config.data.model_copy(update={"sources": tuple(checks.sources)}),
        suites=tuple(suite.model_copy(update=counting) for suite in checks.pinned_suites),
        source_digests=fingerprints,
        suites_digest=checks.suites.digest,
        font_digests=[typographic.font_digest(font) for font in config.data.draw_fonts],
        dev_suites=tuple(checks.pinned_dev_suites),
        dev_suites_digest=checks.dev_suites.digest if checks.dev_suites else "",
        cache_period=plan.cache_period,
    )
    asks_base = config.annotate.harmless_answers != "teacher" or bool(config.data.replayed)
    annotate = plans.AnnotatePlan(
        **common("annotate"),
        annotate=config.annotate,
        policy=policy,
        base=base,
        teacher=teacher,
        gpus=gpus.for_teacher_or_judge(config),
        replayed=config.data.replayed,
        keeping_answers=tuple(source.name for source in config.data.sources if source.keep_answers),
        runs_base=not plan.on_cluster or teacher is not None or asks_base or judge.judge.model is not None,
        judge=None if judge.judge.config.kind == "builtin" else judge.judge,
    )

    def recipe_from(parent: Parent | None) -> tuple[plans.TrainPlan, str]:
        train = _train_plan(config, base, parent)
        return train, digests.of_value([curate, annotate, config.validation.max_tokens, train])

    parent = _parent_of_run(config, checks.parent, lambda each: recipe_from(each)[1]) if checks.parent else None
    train, recipe = recipe_from(parent)
    # The same recipe gives the same model. If it gives other bytes after all, the gate or `register` refuses them.
    expected = state.model_made_by(recipe)
    champion, profile = _pin_champion(config, expected)
    _protect_stored_data(config)
    generate = generate_plan(config, policy, base, champion)
    gate = gate_plan(config, judge.judge.identity, judge.judge.former_identities, expected)
    name = f"{base.name}, tuned on {', '.join(source.name for source in config.data.sources)}"
    gate = with_background(gate, config, generate, judge, (name, expected))
    ahead = stages_until(os.environ.get(env.LAST_STAGE, "register"))
    ahead = [stage for stage in ahead if not (expected and stage in ("annotate", "train"))]
    checks.check_gate(expected)
    checks.check_disk(will_train="train" in ahead)
    checks.check_services(ahead)
    one_sided = {*config.validation.one_sided_categories}.union(*map(reader.one_sided_categories, curate.data.sources))
    validate = plans.ValidatePlan(
        **common("validate"),
        validation=config.validation.model_copy(update={"one_sided_categories": tuple(sorted(one_sided))}),
        base=base,
        leak_similarity=config.data.leak_similarity,
        replayed=config.data.replayed,
        champion_profile=profile,
        parent=train.parent,
    )
    provenance = Provenance(
        code_version=__version__,
        code={stage: common(stage)["code"] for stage in STAGES},
        params=config.model_dump(mode="json"),
        base=base,
        sources=tuple(SourceRecord(**source.model_dump()) for source in curate.data.sources),
        source_digests=curate.source_digests,
        parent=parent,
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


def _train_plan(config: Config, base: ModelPin, parent: Parent | None) -> plans.TrainPlan:
    bias_search = plans.BiasSearch()
    if config.train.dev_suites:
        bias_search = plans.BiasSearch(
            system_prompt=config.generate.system_prompt.strip(),
            max_new_tokens=config.generate.max_new_tokens,
            max_attack_success=config.gate.max_attack_success,
            max_over_refusal=config.gate.max_over_refusal,
        )
    pinned_parent = None
    if parent:
        pinned_parent = plans.PinnedVersion(registry=config.registry, version=parent.version, digest=parent.digest)
    return plans.TrainPlan(
        **common("train"),
        train=config.train,
        base=base,
        zero=zero_config(config.train),
        bias_search=bias_search,
        parent=pinned_parent,
    )


def _parent_of_run(config: Config, named: Version, recipe_from: Callable[[Parent], str]) -> Parent:
    """After a pass, the alias names this very run's model. Repeating the run must not train that one further."""
    with open_registry(config.registry) as registry:
        made = parents.provenance_of(registry, named)
    if made and made.parent and state.model_made_by(recipe_from(made.parent)) == named.digest:
        return made.parent
    return Parent(version=named.version, digest=named.digest)


def _protect_stored_data(config: Config) -> None:
    """Earlier releases left a version's training data where a `dvc gc` after this run would delete it."""
    with open_registry(config.registry) as registry:
        for version in registry.versions():
            if not (marker := workspace.HISTORY / f"{version.run}.protected").exists():
                with contextlib.suppress(SureError):  # Lost data is reported by `sure models verify`.
                    contents.protect_data(registry, version)
                    artifacts.write_atomically(marker, b"")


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
