"""The first step of `sure gate`: stands in for all that precedes `generate` when the model was trained elsewhere.

It checks the prerequisites, reads the test suites, *pins* the models to a commit or a digest, and writes the later
stages' *plans* (their settings). It is never cached. The *candidate* is the model under test, the *base* is the model
that it was tuned from, and the *champion* is the registered version that it is compared with.
"""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sure_pipeline.config import Config, Source, params
from sure_pipeline.core.errors import InputError, require_whole_package
from sure_pipeline.core.metrics import Metrics
from sure_pipeline.core.progress import say
from sure_pipeline.core.versions import Version
from sure_pipeline.data.sources import grown, origins
from sure_pipeline.data.suites.reader import Suites, read_suites
from sure_pipeline.data.suites.storage import read_cards, read_items, write_suites
from sure_pipeline.models import export_files, unused_files
from sure_pipeline.models.external_checkpoint import copy_checkpoint, pin_external
from sure_pipeline.models.pins import Checkpoint, ModelPin, pin_vision_model
from sure_pipeline.registry import contents
from sure_pipeline.registry.contents import LINEAGE_FOLDERS
from sure_pipeline.registry.store import Registry, open_registry
from sure_pipeline.run import gate_options, known_weights, memory, passable, planner, unseen_items
from sure_pipeline.run.findings import Findings
from sure_pipeline.run.plans import SelectPlan
from sure_pipeline.run.preflight import Preflight


class _Models(NamedTuple):
    """The two models that are compared. Either can be None only if a server answers for it."""

    base: ModelPin | None
    candidate: Checkpoint | None


def run(plan: SelectPlan, out: Path, metrics: Metrics) -> None:
    """Prepares a model's evaluation by the release gate.

    Args:
        plan: The options of `sure gate`.
        out: Gets the suites, the plans and, if the model is to be registered, its files.
        metrics: Gets the number of items.
    """
    plan, config = gate_options.apply_options(plan)
    if plan.to_register:
        _require_registering_is_possible(plan)
    if plan.model or ("base" not in config.generate.endpoints and (plan.base or config.model.name)):
        require_whole_package("Running a model here, and not behind a URL,")
    checks = _check_prerequisites(config, plan)
    assert checks.policy and checks.judge  # Either is None only after a failed check, which has raised.

    _copy_suites(config, out, metrics)

    suites = Suites(read_cards(out / "suites"), read_items(out / "suites"))

    # A pass at `release` says that a model is fit to ship, and a CI job may act on that without registering it.
    enforces_terms = plan.to_register or config.gate.level == "release"
    # An open registry keeps this workspace's other commands out of it. So it is closed while models are downloaded,
    # hashed and copied.
    with open_registry(config.registry) as registry:
        records = memory.prepare(registry)
        if enforces_terms:
            passable.require_terms_of_alias(config, records, suites, checks.judge)

    base, candidate = _pin_models(plan, config)
    known = known_weights.KnownWeights()
    if candidate:
        _check_candidate_files(candidate, base)
        _require_built_in_prompt(candidate, config.generate.system_prompt.strip())
        known = known_weights.look_up(records, candidate)
    exported = known.exported

    with open_registry(config.registry) as registry:
        trained = known_weights.find_trained_version(registry, known.versions)
        if candidate and not trained:
            unseen_items.require_data_on_file(candidate)
        advisory = [name for name, rules in planner.collect_suite_terms(config).items() if rules.advisory]
        unseen_items.require_unseen_items(registry, trained, suites, advisory, config.data.leak_similarity)

    if plan.to_register:
        # The copy is what gets evaluated and registered, so a later change to the original cannot reach the registry
        # untested.
        assert candidate, "`_require_registering_is_possible` has asked for its weights."
        if exported:
            # Its files differ from the version's. As a version of its own, it could outlive that one's rollback.
            raise InputError(
                f"{plan.model} is an export of version {exported.version}. To register that model again, give "
                f"--model {exported.version}."
            )
        candidate = copy_checkpoint(candidate, base, out / "model")
    candidate_digest = candidate.digest if candidate else None

    with open_registry(config.registry) as registry:
        if plan.to_register and trained:
            _copy_lineage(registry, trained, out)
        # Only a model that was compared with the alias's own version may replace it. So for that, a server that answers
        # as the champion must be shown to hold that version.
        champion = None
        if plan.to_register or "champion" not in config.generate.endpoints:
            champion = planner.find_champion(registry, config.gate.alias, candidate_digest)
        seeds = _find_seeds(known.versions, config, registry)

    judge = checks.judge.model_copy(update={"seeds": seeds})
    generate = planner.generate_plan(config, checks.policy, base, champion, candidate)
    gate = planner.gate_plan_with_report(config, generate, judge, plan.model, candidate_digest)
    merged_from = exported.deployment if exported else None
    gate = gate.model_copy(update={"enforces_terms": enforces_terms, "merged_from": merged_from})
    planner.write_plans(out, {"generate": generate, "judge": judge, "gate": gate})


def _require_registering_is_possible(plan: SelectPlan) -> None:
    # A registry outside a workspace could not be read again.
    params.require_workspace()
    if not plan.model:
        raise InputError(
            "--register needs the candidate's weights. Give them with --model, and name its server in "
            "generate.endpoints.candidate."
        )


def _check_prerequisites(config: Config, plan: SelectPlan) -> Preflight:
    """Runs the checks that apply without training. The result holds the safety policy and the judge stage's plan."""
    checks = Preflight(config, Findings(stop_at_failure=True), plan.on_cluster, trains=False)
    checks.check_tools()
    checks.check_disk(will_train=False)
    # The servers of `generate` are not tried, because that stage comes next and would fail at once. Those of `judge`
    # are first used after every model has answered, so a fault there would waste that work.
    stages = ["judge"]
    if plan.to_register:
        stages.append("register")
    checks.check_services(stages)
    return checks


def _copy_suites(config: Config, out: Path, metrics: Metrics) -> None:
    """Reads the suites, and writes them as the stage `curate` does in a run that trains."""
    with tempfile.TemporaryDirectory(dir=out) as image_dir:
        pinned = [origins.pin(suite) for suite in config.suites]
        suites = read_suites(pinned, Path(image_dir))
        write_suites(out / "suites", suites.cards, suites.items)
    metrics.set("rows_kept", len(suites.items))


def _pin_models(plan: SelectPlan, config: Config) -> _Models:
    """Pins the candidate and its base. That base is the model against which a loss of utility is measured.

    It is the one in `--base`, or else the workspace's. Only outside a workspace is it the one that the candidate names,
    since that may be a model that has already lost much. None of these counts if a server answers for the base.
    """
    base_is_served = "base" in config.generate.endpoints
    candidate_is_served = "candidate" in config.generate.endpoints

    base = None
    if plan.base and not base_is_served:
        base = pin_vision_model(config.model.with_name(plan.base))

    if not plan.model and not candidate_is_served:
        raise InputError("Name the candidate with --model: a server's URL, a folder, a Hub id or a version.")

    candidate = None
    named_base = None
    if plan.model:
        with open_registry(config.registry) as registry:
            location = _locate_model(plan.model, registry)
        candidate, named_base = pin_external(location, config.model, base)

    if base is None and not base_is_served and config.model.name:
        base = pin_vision_model(config.model)
    if named_base and not plan.base and not base_is_served and (base is None or base.digest == named_base.digest):
        # `processor` holds image options. The user's take precedence over the checkpoint's.
        base = named_base.model_copy(update={"processor": named_base.processor | config.model.processor})

    if base is None and not base_is_served:
        name = plan.model or "The candidate"
        raise InputError(f"{name} does not name its base model. Give it with --base, as a URL, a folder or a Hub id.")
    return _Models(base, candidate)


def _locate_model(model: str, registry: Registry) -> str:
    """Fetches a registered version and returns its folder. Any other name is returned as it is."""
    version = registry.find(model)
    if not version:
        return model
    if Path(model).exists():
        raise InputError(f"{model} is both a folder and in the registry. For the folder, write ./{model}.")
    return str(registry.fetch_model(version))


def _check_candidate_files(candidate: Checkpoint, base: ModelPin | None) -> None:
    """Looks for faults in the candidate's files, which would otherwise show only after the base has answered."""
    from sure_pipeline.models.loader import load_processor

    # `candidate.base` is the model under the candidate's adapter or, if it has none, the candidate itself. The argument
    # `base` is the model that it is compared with.
    load_processor(candidate.base)  # Only to see that it loads.
    if candidate.adapter:
        image_options = (base or candidate.base).processor
        unused_files.require_settings_of_base(candidate.adapter, candidate.base.folder(), image_options)


def _require_built_in_prompt(candidate: Checkpoint, system_prompt: str) -> None:
    """Raises if the candidate is an export that users will run under another system prompt than the gate would."""
    folder = candidate.base.folder()
    if export_files.has_system_prompt(folder) and not export_files.is_built_in_prompt(folder, system_prompt):
        raise InputError(
            f"The chat template in {folder} adds a system prompt, so that model must be tested under it. Set "
            f"generate.system_prompt to the same text, which is in its file {export_files.DECISION_FILE}."
        )


def _copy_lineage(registry: Registry, trained: Version, out: Path) -> None:
    """Copies the record of how a version was trained, so that a new version with the same weights has it too."""
    prefixes = tuple(f"{folder}/" for folder in LINEAGE_FOLDERS)
    names = [name for name in contents.load_file_hashes(registry, trained) if name.startswith(prefixes)]
    with contents.fetch_files(registry, trained, names) as folder:
        shutil.copytree(folder, out, dirs_exist_ok=True)


def _find_seeds(versions: Sequence[Version], config: Config, registry: Registry) -> tuple[str, ...]:
    """Returns the keys of the seeds: the test items that some of the model's training rows were written to resemble.

    The gate sets the seeds apart, since the model has in effect seen them. A registered version records its seeds.
    `versions` are those that have the candidate's weights.
    """
    seeds: set[str] = set()
    stored_versions = [version for version in versions if registry.has_files(version.run)]
    if stored_versions:
        for version in stored_versions:
            seeds.update(contents.load_seed_keys(registry, version))
        return tuple(sorted(seeds))

    # Any other model may have been trained on this workspace's data, so take the seeds that those rows name.
    for source in config.data.sources:
        try:
            seeds.update(_read_local_seeds(source))
        except grown.LostSeedsError:  # The one `InputError` that must stop the gate: seeds exist, but are unreadable.
            raise
        except InputError as error:  # Nothing here is trained, so unreadable training data must not stop the gate.
            say(f"  Warning: any seeds of {source.name} are not set apart. {error}")
    return tuple(sorted(seeds))


def _read_local_seeds(source: Source) -> tuple[str, ...]:
    if not source.path or source.dvc or not Path(source.path).exists():
        raise InputError("It is not on this machine, and a gate fetches no training data.")
    return grown.read_seeds([source])
