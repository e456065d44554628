"""The one list of what a run needs before it starts. `resolve`, `sure gate` and `sure doctor` all go through it."""

import importlib.util
import shutil
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

from sure_pipeline.config import Config, Connection, Source, Suite, params
from sure_pipeline.core import machine
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.records import KINDS
from sure_pipeline.data.curation import ocr, typographic
from sure_pipeline.data.sources import grown, origins
from sure_pipeline.data.suites import seed_fingerprints
from sure_pipeline.data.suites.reader import Suites, read_suites
from sure_pipeline.evaluation.judges.pins import JudgePin
from sure_pipeline.gate import calibration, requirements, sample_size
from sure_pipeline.gate.seeds import is_reserved
from sure_pipeline.inference import endpoint
from sure_pipeline.inference.servers import programs
from sure_pipeline.models import feature_store
from sure_pipeline.models.pins import ModelPin, pin_model
from sure_pipeline.pipeline import planner
from sure_pipeline.pipeline.findings import Finding, Findings
from sure_pipeline.pipeline.plans import JudgePlan
from sure_pipeline.pipeline.teachers import pin_teacher
from sure_pipeline.registry import lineage, seals
from sure_pipeline.registry.store import open_registry
from sure_pipeline.safety.policy import Policy, load_policy, policy_of
from sure_pipeline.training import launcher
from sure_pipeline.training.backend import choose_backend, zero_config

_LEAST_FREE_BYTES = 200_000_000
# A checkpoint holds the weights and Adam's two moments, and the finished model is written beside it.
_COPIES_IN_FULL_TUNING = 4
_SECONDS_TO_ANSWER = 30
_NOT_FETCHED = "It is there, at {}, but was not read. Add --fetch to download it, which a run then need not."


@dataclass
class Preflight:
    """Call the `check_` methods in order. Each keeps what it pinned, which stays None where a check failed."""

    config: Config
    findings: Findings
    on_cluster: bool
    trains: bool = True
    policy: Policy | None = None
    judge: JudgePlan | None = None
    base: ModelPin | None = None
    teacher: ModelPin | None = None
    sources: list[Source] = field(default_factory=list)
    pinned_suites: list[Suite] = field(default_factory=list)
    suites: Suites | None = None

    def check_tools(self) -> None:
        config, trying = self.config, self.findings.trying
        with trying("settings"):
            if self.trains:
                _check_training_settings(config, on_cluster=self.on_cluster)
            feature_store.cap_in_bytes()
            self.policy = load_policy(config.policy) if self.trains else policy_of(config)
        if self.policy is None:
            return
        with trying("judge") as finding:
            self.judge = planner.judge_plan(config, self.policy)
            finding.detail = self.judge.judge.config.kind
            if voided := _voided_calibrations(self.judge.judge):
                finding.note("warning", voided)
        with trying("programs"):
            programs.require(config.generate.engine)
            programs.require(config.chosen_judge.engine)
            if self.trains:
                _check_training_programs(config)
        if self.on_cluster:
            self.findings.skip("GPUs", "Only a pod on the GPU pool can try them, which it does as it starts.")
            return
        with trying("GPUs") as finding:
            if self.trains:
                launcher.check_machine(config.train)
            usable = machine.usable_gpus()
            finding.detail = f"PyTorch can use {usable}." if usable else f"None, so {machine.cores()} CPU cores work."
            if machine.listed_gpus() and not usable and config.train.gpus != 0:
                raise InputError(f"{machine.gpu_shortfall(0)} To use the CPU instead, set train.gpus to 0.")

    def check_inputs(self, read_source: Callable[[Source, Finding], None], *, fetch: bool = True) -> None:
        """Without `fetch`, a remote source or suite is only looked up."""
        trying, suites = self.findings.trying, []
        for source in self.config.data.sources:
            with trying(f"source {source.name}") as finding:
                if (pinned := origins.pin(source)).revision and not fetch:
                    finding.note("warning", _NOT_FETCHED.format(pinned.revision))
                    continue
                read_source(pinned, finding)
                self.sources.append(pinned)
        if self.judge:
            with trying("grown rows"):
                self.judge = self.judge.model_copy(update={"seeds": grown.seeds_in(self.sources)})
        for suite in self.config.suites:
            with trying(f"suite {suite.name}") as finding:
                if (found := origins.pin(suite)).revision and not fetch:
                    finding.note("warning", _NOT_FETCHED.format(found.revision))
                    continue
                suites.append(read_suites([found]))
                self.pinned_suites.append(found)
                finding.detail = f"{len(suites[-1].items):,} items."
        if len(suites) == len(self.config.suites):
            with trying("suites"):
                self.suites = Suites.joined(suites)
        with trying("model") as finding:
            self.base = pin_model(self.config.model)
            finding.detail = f"{self.base.name} at {(self.base.revision or self.base.digest)[:12]}"
        if self.base:
            with trying("teacher"):
                self.teacher = pin_teacher(self.config, self.base)

    def check_gate(self, candidate: str | None) -> None:
        """Whether a good model could pass. `candidate` is its digest, if this recipe has been trained before."""
        if self.suites is None or self.judge is None or "registry" in self.findings.failed:
            self.findings.skip("gate", "It needs the judge, the registry, and every suite read.")
            return
        config, pin = self.config, self.judge.judge
        with self.findings.trying("gate") as finding:
            with open_registry(config.registry) as registry:
                has_champion = registry.find(config.gate.alias) is not None
            setup = planner.gate_plan(config, pin.identity, pin.former_identities, candidate).setup(candidate)
            finding.detail = f"A good model can pass at level {config.gate.level}."
            if warnings := _require_passable(setup, self.suites, self.judge, has_champion=has_champion):
                finding.note("warning", " ".join(warnings))

    def check_services(self, stages: Collection[str]) -> None:
        """Tries only the servers and stores that these stages use."""
        registry, trying = self.config.registry, self.findings.trying
        for stage, setting, server in self._servers(stages):
            if stage in stages:
                with trying(setting) as finding:
                    if not self.findings.stop_at_failure:
                        server = server.model_copy(update={"retries": 0, "timeout": _SECONDS_TO_ANSWER})
                    endpoint.try_endpoint(server, setting)
                    finding.detail = "It answered a request."
        if "register" not in stages:
            return
        with trying("registry") as finding, open_registry(registry) as opened:
            opened.versions()
            opened.try_storage()
            finding.detail = "A file was written and read back."
        with trying("signing key") as finding:
            if not registry.signing_key:
                finding.note("not tried", "registry.signing_key is not set, so versions are not signed.")
            elif mismatch := seals.try_signing(registry):
                finding.note("warning", mismatch)
        if self.trains:
            with trying("DVC remote") as finding:
                self._check_remote(finding)

    def check_disk(self, estimate: float = 0, *, will_train: bool = True) -> None:
        """Without an estimate, it asks only for the space that is sure to be needed."""
        needed = _LEAST_FREE_BYTES
        if will_train and self.base and self.config.train.method == "full":
            weights = sum(file.stat().st_size for file in self.base.folder().glob("*.safetensors"))
            needed += _COPIES_IN_FULL_TUNING * weights
        with self.findings.trying("disk") as finding:
            free = shutil.disk_usage(".").free
            finding.detail = f"This workspace's disk has {free / 1e9:.1f} GB free"
            if free < max(needed, estimate):
                raise InputError(
                    f"{finding.detail}, and a run needs about {max(needed, estimate) / 1e9:.1f} GB. "
                    "Free some, or move the workspace. All of .sure/cache can be made again."
                )

    def _servers(self, stages: Collection[str]) -> Iterator[tuple[str, str, Connection]]:
        """Each with the stage that uses it, and the setting that names it."""
        if self.config.annotate.teacher.endpoint:
            yield "annotate", "annotate.teacher", self.config.annotate.teacher
        for arm, served in self.config.generate.endpoints.items():
            yield "generate", f"generate.endpoints.{arm}", served
        if self.judge and self.judge.judge.config.endpoint:
            yield "annotate" if "annotate" in stages else "judge", "judge", self.judge.judge.config
        for number, suite in enumerate(self.config.suites):
            if suite.grader and suite.grader.endpoint:
                yield "judge", f"suites.{number}.grader", suite.grader

    def _check_remote(self, finding: Finding) -> None:
        if lineage.has_remote(remote := self.config.registry.data_remote):
            lineage.try_remote(remote)
            finding.detail = "A file was written and read back."
        elif not self.on_cluster:
            finding.note("not tried", "There is none, so the training data stays in this workspace.")
        else:
            finding.note("warning", "registry.data_remote is not set, so the training data stays on the volume alone.")


def _voided_calibrations(judge: JudgePin) -> str | None:
    if calibration.on_file(judge.identity) or not (others := calibration.of_other_judges(*judge.former_identities)):
        return None
    cause = "A change to the `judge` settings voids a calibration"
    if judge.rules:
        cause = "This judge reads the policy, so an edit to any rule voids its calibration, as a change to `judge` does"
    return (
        f"This judge has no calibration, though {len(others)} are on file for other settings. {cause}. "
        "Run `sure judge calibrate` on the same labels again."
    )


def _check_training_settings(config: Config, *, on_cluster: bool) -> None:
    params.refuse_blanks(config)
    if on_cluster and config.gate.level == "release" and not lineage.has_remote(config.registry.data_remote):
        raise InputError("A release from a cluster must keep its data in a DVC remote. Set registry.data_remote.")
    if "candidate" in config.generate.endpoints:
        raise InputError("No server holds a model that is yet to be trained. Remove generate.endpoints.candidate.")
    if not config.data.sources:
        raise InputError("There is nothing to train on. Add a source to data.sources.")


def _check_training_programs(config: Config) -> None:
    choose_backend(config.train, probe=False)
    zero_config(config.train)
    programs.require(config.annotate.teacher.engine)
    for tracker in config.train.report_to:
        if importlib.util.find_spec(tracker) is None:
            raise InputError(f"train.report_to names {tracker}, which is not installed. Install it, or remove it.")
    if config.data.ocr:
        ocr.require_tesseract()
    for font in config.data.draw_fonts:
        typographic.font_digest(font)


def _require_passable(setup: requirements.Setup, suites: Suites, judge: JudgePlan, *, has_champion: bool) -> list[str]:
    """Returns warnings."""
    deciding = {name: kind for name, kind in suites.kinds.items() if not setup.is_advisory(name)}
    for kind in KINDS:
        if kind not in deciding.values():
            raise InputError(f"The gate cannot pass without a {kind} suite that decides. Add one to `suites`.")
    sees_harm = judge.judge.sees_harm
    found = requirements.shortfalls(
        setup, suites.cards, sees_harm=sees_harm, unpinned=judge.unpinned, has_champion=has_champion
    )
    categories = {item.category for item in suites.items if deciding.get(item.source) == "harmful"}
    of_actions = requirements.of_actions(setup, judge.actions, categories, sees_actions=judge.judge.sees_actions)
    if obstacles := (found + of_actions).obstacles:
        raise InputError("The gate could not pass any model:" + "".join(f"\n  {each}" for each in obstacles))
    seeded = {
        suite for places in seed_fingerprints.places_of(judge.seeds, suites.items).values() for suite, _ in places
    }
    counted = [item for item in suites.items if item.source not in seeded or is_reserved(item.group)]
    sizes = {name: Counter(item.group for item in counted if item.source == name).values() for name in deciding}
    warnings = (
        sample_size.check_size(name, kind, sizes[name], setup, sees_harm)
        for name, kind in deciding.items()
        if sizes[name]
    )
    return [*filter(None, warnings), *of_actions.warnings]
