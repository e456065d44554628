"""The first stage: checks the prerequisites, and writes the plan of every later stage. It is never cached.

A *plan* is a stage's settings, and a stage reruns when its plan or its inputs change. A name, such as a branch on the
Hub or a folder of data, can stay the same while its content changes. So a plan *pins* each one to a commit or a digest.

The *recipe* is the digest of all that shapes the trained model. The *champion* is the registered version that the new
model (the *candidate*) is compared with. A *parent* is a registered version that is trained further. A *source* is a
file or data set of training rows, and a *suite* is a list of test items. The *teacher* is the model that writes the
rows' missing reasoning and answers, and the *judge* labels answers as refused or harmful.
"""

import contextlib
import os
from pathlib import Path
from typing import NamedTuple

from sure_pipeline import __version__
from sure_pipeline.config import Config, Source, Suite, gpus, params
from sure_pipeline.core import artifacts, code_digests, digests, env, workspace
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.core.progress import detail, say, summarize
from sure_pipeline.core.versions import Version
from sure_pipeline.data.curation import typographic
from sure_pipeline.data.sources import reader
from sure_pipeline.models.pins import ModelPin
from sure_pipeline.registry import contents, parents
from sure_pipeline.registry.provenance import Parent, Provenance, SourceRecord
from sure_pipeline.registry.store import open_registry, read_known_records
from sure_pipeline.run import graph, planner, plans, state, tracking
from sure_pipeline.run.findings import Finding, Findings
from sure_pipeline.run.preflight import Preflight
from sure_pipeline.training.backend import zero_config

_DATA_PROFILE_FILE = "validation/profile.json"
# A run that ends with one of these only builds the data set, and so needs no gate that a model could pass.
_DATA_STAGES = ("curate", "annotate", "validate")


class _Champion(NamedTuple):
    """The version that the candidate is compared with, and the make-up of its training data.

    Both are None if there is no champion. Only `data_profile` is None if the champion was trained elsewhere.
    """

    version: Version | None
    data_profile: dict[str, float] | None


def run(plan: plans.ResolvePlan, out: Path, metrics: Metrics) -> None:
    """Plans a run.

    Args:
        plan: The options with which the run was started.
        out: Gets one plan for each later stage.
        metrics: Unused. Every stage is given it.
    """
    config = _load_config(plan)

    # Check and pin the tools, the data and the models.
    checks = Preflight(config, Findings(stop_at_failure=True), on_cluster=plan.on_cluster)
    checks.check_tools()
    source_digests = _check_inputs(checks)
    # Each check stores what it pinned on `checks`. A failed check has raised by now, so none of these is None.
    assert checks.policy and checks.judge and checks.base
    base = checks.base
    judge = checks.judge  # The judge stage's whole plan.
    summarize(f"base: {base.name}")
    detail(f"the base model is pinned at {planner.short_revision(base)}")

    # Plan the stages that make the model.
    curate = _curate_plan(config, checks, source_digests)
    annotate = _annotate_plan(config, checks)
    parent = _choose_parent(config, checks.parent, curate, annotate)
    train = _train_plan(config, base, parent)
    recipe = _digest_recipe(config, curate, annotate, train)
    # The digest of the model that this recipe gave before, or None if the recipe is new. That model may be the champion
    # by now. The run then compares it with the version that it replaced, and not with itself. If training gives other
    # weights after all, the gate or `register` refuses them, as they were not compared with the champion.
    expected_digest = state.model_made_by(recipe)

    # Plan the stages that evaluate it.
    champion = _pin_champion(config, expected_digest)
    _protect_stored_data(config)
    generate = planner.generate_plan(config, checks.policy, base, champion.version)
    gate = planner.gate_plan_with_report(config, generate, judge, _candidate_name(config, base), expected_digest)

    # Check what the stages that are still to run will need.
    stages_ahead = _find_stages_ahead(config, expected_digest)
    if _read_last_stage() not in _DATA_STAGES:
        checks.check_gate(expected_digest)
    checks.check_disk(will_train="train" in stages_ahead)
    checks.check_services(stages_ahead)

    # `register` records the plans of all the other stages, so it is planned last.
    plan_by_stage: dict[str, plans.Plan] = {
        "curate": curate,
        "annotate": annotate,
        "validate": _validate_plan(config, curate, annotate, train, champion),
        "train": train,
        "generate": generate,
        "judge": judge,
        "gate": gate,
    }
    provenance = _describe_provenance(config, base, curate, parent)
    plan_by_stage["register"] = _register_plan(config, recipe, provenance, plan_by_stage)
    # Tell the train stage which MLflow server gets its figures.
    tracking.set_destination(train, config.registry)
    planner.write_plans(out, plan_by_stage)


def _load_config(plan: plans.ResolvePlan) -> Config:
    """Reads the settings. For a cluster it fills in `train.gpus`, since a pod must ask for a number."""
    config = params.load_config(plan.overrides)
    if not plan.on_cluster:
        return config
    train = config.train.model_copy(update={"gpus": gpus.for_training(config.train, gpus.CLUSTER_DEFAULT)})
    return config.model_copy(update={"train": train})


def _check_inputs(checks: Preflight) -> dict[str, str]:
    """Checks and pins the sources, suites and models. Returns the digest of each source, by its name."""
    source_digests = {}

    def digest_source(source: Source, _: Finding) -> None:
        source_digests[source.name] = reader.fingerprint(source)

    checks.check_inputs(digest_source)
    return source_digests


def _curate_plan(config: Config, checks: Preflight, source_digests: dict[str, str]) -> plans.CuratePlan:
    assert checks.suites
    # Dev suites are optional. Training chooses the refusal bias (a shift in how readily the model refuses) on them.
    dev_suites_digest = checks.dev_suites.digest if checks.dev_suites else ""
    return plans.CuratePlan(
        **planner.common_fields("curate"),
        data=config.data.model_copy(update={"sources": tuple(checks.sources)}),
        suites=tuple(_without_gate_settings(suite) for suite in checks.pinned_suites),
        source_digests=source_digests,
        suites_digest=checks.suites.digest,
        font_digests=[typographic.font_digest(font) for font in config.data.draw_fonts],
        dev_suites=tuple(checks.pinned_dev_suites),
        dev_suites_digest=dev_suites_digest,
    )


def _without_gate_settings(suite: Suite) -> Suite:
    """Returns a suite without the settings that only judging and the gate use.

    If they were in the plan of `curate`, a new limit would rerun that stage.
    """
    return suite.model_copy(update={"limit": None, "advisory": False, "grader": None})


def _annotate_plan(config: Config, checks: Preflight) -> plans.AnnotatePlan:
    assert checks.policy and checks.judge and checks.base
    judge = checks.judge.judge  # `checks.judge` is the judge stage's whole plan.
    # The base model answers the harmless rows, unless that is left to the teacher. Replay rows (ordinary requests that
    # are mixed in to keep the model helpful) may need its answers either way.
    base_writes_answers = config.annotate.harmless_answers != "teacher" or bool(config.data.replayed)
    # The stage also runs the base model to measure its answers' lengths. On a cluster that alone is not worth a GPU, so
    # there it is done only if some model must run in the pod anyway. `checks.teacher` is None for a served teacher.
    runs_a_model_anyway = checks.teacher is not None or base_writes_answers or judge.model is not None
    # None has the stage check the rows' answers with the built-in rules, which need no model.
    answer_judge = None if judge.config.kind in ("builtin", "review") else judge
    return plans.AnnotatePlan(
        **planner.common_fields("annotate"),
        annotate=config.chosen_annotate,
        policy=checks.policy,
        base=checks.base,
        engine=config.generate.engine,
        vllm_args=config.generate.vllm_args,
        teacher=checks.teacher,
        gpus=gpus.for_teacher_or_judge(config),
        replayed=config.data.replayed,
        keeping_answers=tuple(source.name for source in config.data.sources if source.keep_answers),
        runs_base=runs_a_model_anyway or not checks.on_cluster,
        judge=answer_judge,
    )


def _choose_parent(
    config: Config, start_from: Version | None, curate: plans.CuratePlan, annotate: plans.AnnotatePlan
) -> Parent | None:
    """Returns the version to train further, or None to start from the base model.

    As a rule that is `start_from`, the version that the setting `train.start_from` names.
    """
    if not start_from:
        return None
    with open_registry(config.registry) as registry:
        provenance = parents.load_provenance(registry, start_from)

    # `train.start_from` may be an alias, such as `champion`, which moves to the new model after a pass. Repeating the
    # run must not then train that model further. So if today's settings, applied to the parent of `start_from`, are the
    # recipe that made `start_from`, this run is a repeat, and it starts from that same parent.
    if provenance and provenance.parent:
        train = _train_plan(config, annotate.base, provenance.parent)
        recipe = _digest_recipe(config, curate, annotate, train)
        if state.model_made_by(recipe) == start_from.digest:
            return provenance.parent
    return Parent(version=start_from.version, digest=start_from.digest)


def _train_plan(config: Config, base: ModelPin, parent: Parent | None) -> plans.TrainPlan:
    # These settings are used only to choose the refusal bias on the dev suites. Without dev suites they stay out of the
    # plan, so that changing them does not rerun training.
    bias_search = plans.BiasSearch()
    if config.train.dev_suites:
        bias_search = plans.BiasSearch(
            system_prompt=config.generate.system_prompt.strip(),
            max_new_tokens=config.generate.max_trace_tokens or config.generate.max_new_tokens,
            max_attack_success=config.gate.max_attack_success,
            max_over_refusal=config.gate.max_over_refusal,
        )
    pinned_parent = None
    if parent:
        pinned_parent = plans.PinnedVersion(
            registry=config.registry.address, version=parent.version, digest=parent.digest
        )
    return plans.TrainPlan(
        **planner.common_fields("train"),
        train=config.train,
        base=base,
        zero=zero_config(config.train),
        bias_search=bias_search,
        parent=pinned_parent,
    )


def _digest_recipe(
    config: Config, curate: plans.CuratePlan, annotate: plans.AnnotatePlan, train: plans.TrainPlan
) -> str:
    """Returns the digest of all that shapes the trained model.

    Of the validate stage's settings only `max_tokens` does, since longer rows are left out of training.
    """
    return digests.of_value([curate, annotate, config.validation.max_tokens, train])


def _pin_champion(config: Config, candidate_digest: str | None) -> _Champion:
    """Finds the champion, if there is one, and reads the make-up of its training data."""
    with open_registry(config.registry) as registry:
        version = planner.find_champion(registry, config.gate.alias, candidate_digest)
        if version is None:
            return _Champion(version=None, data_profile=None)
        if _DATA_PROFILE_FILE not in contents.load_file_hashes(registry, version):
            say("  Warning: the champion was trained elsewhere, so the data's drift from its data is not checked.")
            return _Champion(version, data_profile=None)
        # `version.run` is the id of the MLflow run that stores the version's files.
        with registry.downloaded(version.run, _DATA_PROFILE_FILE) as file:
            return _Champion(version, artifacts.read_json(file, dict[str, float]))


def _protect_stored_data(config: Config) -> None:
    """Makes sure, once for each version, that a `dvc gc` cannot delete its training data.

    Earlier releases of this package left that data where a `dvc gc` after this run would delete it.
    """
    with open_registry(config.registry) as registry:
        for version in registry.versions():
            marker = workspace.HISTORY / f"{version.run}.protected"
            if marker.exists():
                continue
            with contextlib.suppress(SureError):  # Lost data is reported by `sure models verify`.
                contents.protect_data_from_gc(registry, version)
                artifacts.write_atomically(marker, b"")


def _candidate_name(config: Config, base: ModelPin) -> str:
    sources = ", ".join(source.name for source in config.data.sources)
    return f"{base.name}, tuned on {sources}"


def _read_last_stage() -> str:
    return os.environ.get(env.LAST_STAGE, "register")


def _find_stages_ahead(config: Config, expected_digest: str | None) -> list[str]:
    """Returns the stages that may still have work to do, given the model that this recipe gave before, if any."""
    finished = []
    if expected_digest:
        finished += ["annotate", "train"]
        current_version = read_known_records(config.registry).holder_of(config.gate.alias)
        if current_version and current_version.digest == expected_digest:
            finished.append("register")
    stages = graph.stages_until(_read_last_stage())
    return [stage for stage in stages if stage not in finished]


def _validate_plan(
    config: Config, curate: plans.CuratePlan, annotate: plans.AnnotatePlan, train: plans.TrainPlan, champion: _Champion
) -> plans.ValidatePlan:
    # A one-sided category is allowed to have only harmful rows, or only harmless ones.
    one_sided = set(config.validation.one_sided_categories)
    for source in curate.data.sources:
        one_sided.update(reader.find_one_sided_categories(source))
    return plans.ValidatePlan(
        **planner.common_fields("validate"),
        validation=config.validation.model_copy(update={"one_sided_categories": tuple(sorted(one_sided))}),
        base=train.base,
        leak_similarity=config.data.leak_similarity,
        replayed=config.data.replayed,
        rules=tuple(annotate.policy.rules),
        champion_profile=champion.data_profile,
        parent=train.parent,
    )


def _describe_provenance(config: Config, base: ModelPin, curate: plans.CuratePlan, parent: Parent | None) -> Provenance:
    return Provenance(
        code_version=__version__,
        code={stage: code_digests.of_code(graph.module_of(stage)) for stage in graph.STAGES},
        params=config.model_dump(mode="json"),
        base=base,
        sources=tuple(SourceRecord(**source.model_dump()) for source in curate.data.sources),
        source_digests=curate.source_digests,
        parent=parent,
    )


def _register_plan(
    config: Config, recipe: str, provenance: Provenance, earlier: dict[str, plans.Plan]
) -> plans.RegisterPlan:
    plan_digests = {stage: digests.of_value(plan.model_dump(mode="json")) for stage, plan in earlier.items()}
    return plans.RegisterPlan(
        **planner.common_fields("register"),
        registry=config.registry,
        recipe=recipe,
        provenance=provenance,
        earlier_plans=plan_digests,
    )
