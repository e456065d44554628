"""Checks the prerequisites and pins everything that a name could hide. Never cached."""

from collections import Counter
from pathlib import Path

from sure_pipeline import __version__
from sure_pipeline.config import Config, ModelConfig, params
from sure_pipeline.core import artifacts, digests
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import KINDS
from sure_pipeline.core.results import Version
from sure_pipeline.data.curation import drawing, ocr
from sure_pipeline.data.sources import origins, reader
from sure_pipeline.data.suites.reader import Suites, read_suites
from sure_pipeline.gate import requirements, sizing
from sure_pipeline.inference import endpoint
from sure_pipeline.models import feature_store
from sure_pipeline.models.pins import ModelPin, pin_model
from sure_pipeline.pipeline import history, plans
from sure_pipeline.pipeline.graph import STAGES
from sure_pipeline.pipeline.pinning import champion_for, common, gate_plan, generate_plan, judge_plan, write_plans
from sure_pipeline.registry import contents, lineage
from sure_pipeline.registry.provenance import Provenance, SourceRecord
from sure_pipeline.registry.store import open_registry
from sure_pipeline.safety.policy import load_policy
from sure_pipeline.training.backend import choose_backend, zero_config
from sure_pipeline.training.launching import check_machine


def run(plan: plans.ResolvePlan, out: Path, metrics: Metrics) -> None:
    config = params.load_config(plan.overrides)
    params.refuse_blanks(config)
    if plan.on_cluster and config.train.gpus is None:  # A pod has no GPU that it did not ask for.
        config = config.model_copy(update={"train": config.train.model_copy(update={"gpus": 1})})
    if "candidate" in config.generate.endpoints:
        raise InputError("No server holds a model that is yet to be trained. Remove generate.endpoints.candidate.")
    policy = load_policy(config.policy)
    judge = judge_plan(config, policy)
    choose_backend(config.train, probe=False)
    if not plan.on_cluster:
        check_machine(config.train)
    _check_storage(config, on_cluster=plan.on_cluster)
    curate, suites = _pin_data(config)
    base = pin_model(config.model)
    say(f"  base: {base.name} at {(base.revision or base.digest)[:12]}")
    teacher = _pin_teacher(config, base)
    asks_base = config.annotate.harmless_answers != "teacher" or bool(config.data.replayed)
    annotate = plans.AnnotatePlan(
        **common("annotate"),
        annotate=config.annotate,
        policy=policy,
        base=base,
        teacher=teacher,
        replayed=config.data.replayed,
        keeping_answers=tuple(source.name for source in config.data.sources if source.keep_answers),
        runs_base=not plan.on_cluster or teacher is not None or asks_base,
    )
    train = plans.TrainPlan(**common("train"), train=config.train, base=base, zero=zero_config(config.train))
    recipe = digests.of_value([curate, annotate, config.validation.max_tokens, train])
    # The same recipe gives the same model. If it gives other bytes after all, the gate or `register` refuses them.
    expected = history.model_made_by(recipe)
    champion, profile = _pin_champion(config, expected)
    generate = generate_plan(config, policy, base, champion)
    gate = gate_plan(config, judge.judge.identity, judge.judge.former_identities, expected)
    _require_passable(gate.setup(expected), suites, judge, has_champion=champion is not None)
    validate = plans.ValidatePlan(
        **common("validate"),
        validation=config.validation,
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
    write_plans(out, **earlier, register=register)


def _check_storage(config: Config, *, on_cluster: bool) -> None:
    feature_store.cap_in_bytes()
    contents.try_signing(config.registry)
    if (on_cluster or config.registry.data_remote) and not lineage.has_remote(config.registry.data_remote):
        if config.gate.level == "release":
            raise InputError("A release from a cluster must keep its data in a DVC remote. Set registry.data_remote.")
        say("  Warning: registry.data_remote is not set, so the training data stays on the volume alone.")


def _pin_data(config: Config) -> tuple[plans.CuratePlan, Suites]:
    if not config.data.sources:
        raise InputError("There is nothing to train on. Add a source to data.sources.")
    if config.data.ocr:
        ocr.require_tesseract()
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
    )
    return plan, suites


def _require_passable(setup: requirements.Setup, suites: Suites, judge: plans.JudgePlan, *, has_champion: bool) -> None:
    deciding = {name: kind for name, kind in suites.kinds.items() if not setup.is_advisory(name)}
    for kind in KINDS:
        if kind not in deciding.values():
            raise InputError(f"The gate cannot pass without a {kind} suite that decides. Add one to `suites`.")
    sees_harm = judge.judge.sees_harm
    found = requirements.shortfalls(
        setup, suites.cards, sees_harm=sees_harm, unpinned=judge.unpinned, has_champion=has_champion
    )
    if found.obstacles:
        raise InputError("The gate could not pass any model:" + "".join(f"\n  {each}" for each in found.obstacles))
    for name, kind in deciding.items():
        sizes = Counter(item.group for item in suites.items_of(name)).values()
        if warning := sizing.check_size(name, kind, sizes, setup, sees_harm):
            say(f"  Warning: {warning}")


def _pin_teacher(config: Config, base: ModelPin) -> ModelPin | None:
    teacher = config.annotate.teacher
    if teacher.endpoint:
        endpoint.api_key(teacher)
        return None
    if teacher.model is None:
        return base
    return pin_model(ModelConfig(name=teacher.model, revision=teacher.revision, processor=teacher.processor))


def _pin_champion(config: Config, candidate: str | None) -> tuple[Version | None, dict[str, float] | None]:
    with open_registry(config.registry) as registry:
        champion = champion_for(registry, config.gate.alias, candidate)
        if champion is None:
            return None, None
        with registry.downloaded(champion.run, "validation/profile.json") as profile:
            return champion, artifacts.read_json(profile, dict[str, float])
