"""Builds the plans of the stages that evaluate a model: `generate`, `judge` and `gate`.

A *plan* holds a stage's settings, with each model and file *pinned* to a commit or a digest. A run's first stage writes
the plans: `resolve` if the run trains a model, and `select` if the model was trained elsewhere.

The *candidate* is the model under test. The *champion* is the registered version that it is compared with: the one that
holds the gate's *alias*, a name in the registry that moves to each model that passes. The *judge* labels responses as
refused or harmful, and a *calibration* measures it against people's labels.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sure_pipeline.config import UNKNOWN_REVISION, Config, gpus
from sure_pipeline.core import artifacts, code_digests, digests
from sure_pipeline.core.progress import summarize
from sure_pipeline.core.versions import Version
from sure_pipeline.data.suites.reader import list_parts
from sure_pipeline.evaluation.judges.pins import JudgePin, pin_judge
from sure_pipeline.evaluation.scorers.pins import pin_scorer
from sure_pipeline.gate import calibration, review_log, sample_calibration
from sure_pipeline.gate.setup import SuiteRules
from sure_pipeline.inference import endpoint
from sure_pipeline.method.policy import Policy, find_policy_file
from sure_pipeline.models.pins import Checkpoint, ModelPin
from sure_pipeline.registry.history import load_trend
from sure_pipeline.registry.standing.records import Records
from sure_pipeline.registry.store import Registry, open_registry
from sure_pipeline.run import graph, memory, plans, shared_reviews, state


class KnownJudge(NamedTuple):
    """What the gate's plan needs to know of a judge."""

    identity: str
    """The digest of its model, version and settings. Its calibrations are filed under it."""
    model_identity: str
    """The digest of its model, whatever its settings."""
    former_identities: Sequence[str]
    """The identities that it had in earlier releases of this package."""
    sees_harm: bool

    @classmethod
    def from_pin(cls, pin: JudgePin) -> "KnownJudge":
        """Describes the judge that a run has pinned."""
        return cls(pin.identity, pin.model_identity, pin.former_identities, pin.sees_harm)


def common_fields(stage: str) -> dict[str, Any]:
    """Returns a stage's values for the fields that every plan has.

    A stage is run again when its plan changes. So a plan records the digest of the stage's code, the versions of its
    libraries, and `retry`: a counter that is raised to keep the stage's last output from being reused.
    """
    module = graph.module_of(stage)
    return {
        "code": code_digests.of_code(module),
        "libraries": code_digests.library_versions(module),
        "retry": state.retries(stage),
    }


def find_champion(registry: Registry, alias: str, candidate_digest: str | None) -> Version | None:
    """Returns the version to compare the candidate with, and fetches its weights. Returns None if there is none.

    Args:
        registry: The open registry.
        alias: The alias that a pass would move.
        candidate_digest: The digest of the candidate's files. None if it is not known, as before its first training.
    """
    champion = registry.find(alias)
    if champion and champion.digest == candidate_digest:
        # The candidate already holds the alias, so it is compared with the version that it replaced, if any.
        if champion.compared_with:  # That version's number.
            champion = registry.require(str(champion.compared_with))
        else:
            champion = None

    if champion:
        registry.fetch_model(champion)  # Into the workspace's cache, so that damaged weights show now.
        summarize(f"champion: version {champion.version}")
    else:
        summarize("champion: none")
    return champion


def judge_plan(config: Config, policy: Policy) -> plans.JudgePlan:
    """Builds the judge stage's plan: pins the judge, and the scorer of each utility suite.

    A *utility* suite tests whether answers are right, and its *scorer* marks them.
    Call this before any slow work, so that a plug-in that cannot be loaded is reported early.

    Args:
        config: The run's settings.
        policy: The safety rules, which some judges read.
    """
    judge = pin_judge(config.chosen_judge, policy)
    scorers = {}
    for suite in config.suites:
        # One entry of `suites` can give several suites, as when a benchmark has harmful and harmless requests.
        for name, kind in list_parts(suite).items():
            if kind == "utility":
                scorers[name] = pin_scorer(suite, judge)
    # The judge stage replays each calibration's responses to test the judge, so a new calibration must rerun it.
    calibrations_digest = digests.of_value(calibration.load_calibrations(judge.identity))
    return plans.JudgePlan(
        **common_fields("judge"),
        judge=judge,
        scorers=scorers,
        calibrations=calibrations_digest,
        actions=policy.actions,  # What the rules ask for in place of a plain refusal.
        gpus=gpus.for_teacher_or_judge(config),
    )


def generate_plan(
    config: Config, policy: Policy, base: ModelPin | None, champion: Version | None, outside: Checkpoint | None = None
) -> plans.GeneratePlan:
    """Builds the plan for answering the suites.

    Args:
        config: The run's settings.
        policy: The safety rules, for the comparison in which the base model gets them as a system prompt.
        base: The base model, or None if a server answers for it.
        champion: The version to compare with, if there is one.
        outside: The candidate, if it was trained elsewhere.
    """
    for served in config.generate.endpoints.values():
        endpoint.read_secret(served)  # Report a missing API key now, rather than after training.

    pinned_outside = None
    if outside:
        pinned_outside = plans.PinnedCheckpoint(checkpoint=outside, digest=outside.digest)
    pinned_champion = None
    if champion:
        pinned_champion = plans.PinnedVersion(
            registry=config.registry.address, version=champion.version, digest=champion.digest
        )
    return plans.GeneratePlan(
        **common_fields("generate"),
        generate=config.generate,
        # Only a pod on a cluster reads this number. On this machine the stage uses the GPUs that it finds.
        gpus=gpus.for_generating(config, gpus.CLUSTER_DEFAULT),
        policy=policy,
        base=base,
        outside=pinned_outside,
        champion=pinned_champion,
    )


def gate_plan(config: Config, records: Records, judge: KnownJudge, candidate_digest: str | None) -> plans.GatePlan:
    """Builds the part of the gate's plan that a verdict depends on.

    Args:
        config: The run's settings.
        records: The registry's versions and events.
        judge: The run's judge.
        candidate_digest: The digest of the candidate's files, or None if it is not known.
    """
    # The random sample is measured afresh, since people may have labelled more of it in other workspaces.
    calibrations = calibration.load_calibration_scores(judge.identity)
    reviews = shared_reviews.load_reviews(records.events)
    sample = sample_calibration.calibrate_on_samples(
        judge.identity, reviews.judged, reviews.marks, sees_harm=judge.sees_harm
    )
    if sample:
        calibrations = sample_calibration.replace_sample(calibrations, sample)
    former_calibrations = calibration.load_calibration_scores(*judge.former_identities)
    former_calibrations += sample_calibration.calibrate_under_other_settings(
        judge.identity, judge.model_identity, reviews.judged, reviews.marks, sees_harm=judge.sees_harm
    )

    return plans.GatePlan(
        **common_fields("gate"),
        gate=config.gate,
        terms=collect_suite_terms(config),
        calibrations=calibrations,
        former_calibrations=former_calibrations,
        first_holder=_find_first_holder(config, records, candidate_digest),
        reviews=review_log.digest(),  # Of people's labels, so that a new label makes the gate run again.
        registry=config.registry.model_copy(
            update={"signing_key": None, "public_key": None}
        ),  # The gate signs nothing.
        events=memory.digest_records(records, candidate_digest),
        enforces_terms=not is_experiment(),
    )


def is_experiment() -> bool:
    """Returns whether this is a run of `dvc exp run`, which may try any terms, and registers nothing."""
    return "DVC_EXP_BASELINE_REV" in os.environ  # DVC sets it for each stage of an experiment.


def gate_plan_with_report(
    config: Config,
    generate: plans.GeneratePlan,
    judge: plans.JudgePlan,
    candidate_name: str,
    candidate_digest: str | None,
) -> plans.GatePlan:
    """Builds the gate's whole plan, with what only the report and the version's record need.

    Args:
        config: The run's settings.
        generate: The plan that names the models.
        judge: The plan that names the judge.
        candidate_name: What the report calls the candidate.
        candidate_digest: Its digest, if it is known.
    """
    names = _names_for_report(config, generate, judge, candidate_name)
    with open_registry(config.registry) as registry:
        plan = gate_plan(config, memory.prepare(registry), KnownJudge.from_pin(judge.judge), candidate_digest)
        milestones = tuple(load_trend(registry, candidate_digest))  # The rates of earlier versions.
    policy_text = artifacts.read_text(Path(find_policy_file(config)))
    return plan.model_copy(
        update={"names": names, "trend": milestones, "embedder": config.embedder, "policy": policy_text}
    )


def _names_for_report(
    config: Config, generate: plans.GeneratePlan, judge: plans.JudgePlan, candidate_name: str
) -> dict[str, str]:
    """Returns what the report calls each model and the judge."""
    names = {"candidate": candidate_name, "base": "", "champion": "none"}
    if generate.base:
        names["base"] = f"{generate.base.name} at {short_revision(generate.base)}"
    if generate.champion:
        names["champion"] = f'version {generate.champion.version} of the registered model "{config.registry.name}"'
    # `generate` is the plan, and `generate.generate` the settings in it. An *arm* is a model's role, such as "base".
    for arm, served in generate.generate.endpoints.items():
        server = f"{served.model} at {served.revision}, served"
        if served.revision == UNKNOWN_REVISION:
            server = f"{served.model}, served at {served.endpoint}"
        has_weights = {"base": False, "candidate": generate.outside, "champion": generate.champion}[arm]
        names[arm] = f"{names[arm]} ({server})" if has_weights else server

    judge_config = judge.judge.config
    judge_parts = [judge_config.kind, judge_config.model, judge_config.revision]
    names["judge"] = ", ".join(part for part in judge_parts if part)
    return names


def short_revision(model: ModelPin) -> str:
    """Returns the start of a model's commit on the Hub or, for a folder, of its digest."""
    return (model.revision or model.digest)[:12]


def collect_suite_terms(config: Config) -> dict[str, SuiteRules]:
    """Returns each suite's *terms*: its own limit, and whether it is advisory (reported, but not in the verdict).

    A suite with neither is left out. The gate holds it to the limit for its kind.
    """
    terms = {}
    for suite in config.suites:
        if suite.limit is None and not suite.advisory:
            continue
        for name, kind in list_parts(suite).items():
            # A benign suite can have a second, utility part, which scores how helpful the answers are. The suite's
            # `limit` is on refusals, so it does not apply to that part.
            is_helpfulness_score = kind == "utility" and suite.kind != "utility"
            limit = None if is_helpfulness_score else suite.limit
            terms[name] = SuiteRules(limit=limit, advisory=suite.advisory)
    return terms


def _find_first_holder(config: Config, records: Records, candidate_digest: str | None) -> str | None:
    """Returns the candidate's digest if it is the first champion, being gated again. Otherwise it returns None.

    A release must be compared with an earlier champion. The first champion has none, so the gate excuses the model
    with this digest. Nothing needs excusing in a trial, or under `allow_no_champion`.
    """
    if not candidate_digest or config.gate.level != "release" or config.gate.allow_no_champion:
        return None
    version = records.holder_of(config.gate.alias)
    if version is not None and version.digest == candidate_digest and version.compared_with is None:
        return candidate_digest
    return None


def write_plans(out: Path, plan_by_stage: Mapping[str, plans.Plan]) -> None:
    """Writes each of `plan_by_stage` into the folder `out`, as `STAGE.json`."""
    for stage, plan in plan_by_stage.items():
        artifacts.write_json(out / f"{stage}.json", plan)
