"""The one list of what a run needs before it starts. `resolve`, `sure gate` and `sure doctor` all go through it."""

import importlib.util
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field

from sure_pipeline.config import Config, Connection, Location, Source, Suite, params
from sure_pipeline.core import machine
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.versions import Version
from sure_pipeline.data.annotation.teacher_model import pin_teacher
from sure_pipeline.data.curation import ocr, typographic
from sure_pipeline.data.curation.leaks import LeakFinder
from sure_pipeline.data.sources import grown, origins
from sure_pipeline.data.suites.reader import Suites, read_suites
from sure_pipeline.evaluation.judges.pins import JudgePin
from sure_pipeline.gate import calibration
from sure_pipeline.gate.requirements import Shortfalls
from sure_pipeline.inference import endpoint
from sure_pipeline.inference.servers import programs
from sure_pipeline.method.policy import Policy, load_policy, policy_of
from sure_pipeline.models import feature_store
from sure_pipeline.models.pins import ModelPin, pin_model
from sure_pipeline.registry import contents, lineage, parents, seals
from sure_pipeline.registry.store import open_registry
from sure_pipeline.run import passable, planner
from sure_pipeline.run.findings import Finding, Findings
from sure_pipeline.run.plans import JudgePlan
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
    pinned_dev_suites: list[Suite] = field(default_factory=list)
    dev_suites: Suites | None = None
    parent: Version | None = None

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
            engines = [config.generate.engine, config.chosen_judge.engine]
            # On a cluster, the steps that run models may have another image than this one.
            for engine in (
                () if self.on_cluster else [*engines, *([config.annotate.teacher.engine] if self.trains else [])]
            ):
                programs.require(engine)
            if self.trains:
                _check_training_programs(config)
        if self.on_cluster:
            self.findings.skip("GPUs", "Only a pod on the GPU pool can try them, which it does as it starts.")
            return
        with trying("GPUs") as finding:
            if self.trains:
                launcher.check_machine(config.train)
            usable = machine.usable_gpus()
            finding.detail = (
                f"PyTorch can use {usable}." if usable else f"None, so it uses {machine.cores()} CPU cores."
            )
            if machine.listed_gpus() and not usable and config.train.gpus != 0:
                raise InputError(f"{machine.gpu_shortfall(0)} To use the CPU instead, set train.gpus to 0.")

    def check_inputs(
        self,
        read_source: Callable[[Source, Finding], None],
        *,
        fetch: bool = True,
        elsewhere: Collection[Location] = (),
    ) -> None:
        """Without `fetch`, a remote source or suite is only looked up. Those in `elsewhere` are on a volume."""
        trying, suites = self.findings.trying, []
        for each in elsewhere:
            self.findings.skip(str(each.path), "Only a pod can see the volume. `resolve` reads it as a run starts.")
        for source in (each for each in self.config.data.sources if each not in elsewhere):
            with trying(f"source {source.name}") as finding:
                if (pinned := origins.pin(source)).revision and not fetch:
                    finding.note("warning", _NOT_FETCHED.format(pinned.revision))
                    continue
                read_source(pinned, finding)
                self.sources.append(pinned)
        if self.judge:
            with trying("grown rows"):
                self.judge = self.judge.model_copy(update={"seeds": grown.seeds_in(self.sources)})
        for suite in (each for each in self.config.suites if each not in elsewhere):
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
        if self.config.train.dev_suites and self.suites:
            with trying("dev suites"):
                self.pinned_dev_suites = list(map(origins.pin, self.config.train.dev_suites))
                self.dev_suites = read_suites(self.pinned_dev_suites)
                _check_dev_suites(self.dev_suites, self.suites, self.config.data.leak_similarity)
        with trying("model") as finding:
            self.base = pin_model(self.config.model)
            finding.detail = f"{self.base.name} at {(self.base.revision or self.base.digest)[:12]}"
        if self.base:
            with trying("teacher"):
                self.teacher = pin_teacher(self.config, self.base)
        if self.base and self.config.train.start_from != "base":
            with trying("train.start_from") as finding, open_registry(self.config.registry) as registry:
                self.parent = registry.require(self.config.train.start_from)
                parents.require_parent(registry, self.parent, self.base, self.config.train)
                finding.detail = f"Version {self.parent.version}."
                if self.judge:  # The parent may have learned grown rows that the data no longer has.
                    seeds = sorted({*self.judge.seeds, *contents.seeds_of(registry, self.parent)})
                    self.judge = self.judge.model_copy(update={"seeds": tuple(seeds)})

    def check_gate(self, candidate: str | None) -> None:
        """Whether a good model could pass. `candidate` is its digest, if this recipe has been trained before."""
        if self.suites is None or self.judge is None or "registry" in self.findings.failed:
            self.findings.skip("gate", "It needs the judge, the registry, and every suite read.")
            return
        with self.findings.trying("gate") as finding:
            found = self._shortfalls(self.config, self.suites, self.judge, candidate)
            if found.obstacles:
                raise InputError(f"The gate could not pass any model:{_bullets(found.obstacles)}")
            finding.detail = f"A good model can pass at level {self.config.gate.level}."
            if found.warnings:
                finding.note("warning", " ".join(found.warnings))

    def list_release_gaps(self) -> None:
        """For a workspace at level `trial`: all that it would still need for a release."""
        if (
            self.config.gate.level == "release"
            or self.suites is None
            or self.judge is None
            or "registry" in self.findings.failed
        ):
            return
        config = self.config.model_copy(update={"gate": self.config.gate.model_copy(update={"level": "release"})})
        lacking = self._shortfalls(config, self.suites, self.judge, None).obstacles
        self.findings.skip(
            "release", f"This is a trial. For a release:{_bullets([*lacking, 'Set gate.level to release.'])}"
        )

    def _shortfalls(self, config: Config, suites: Suites, judge: JudgePlan, candidate: str | None) -> Shortfalls:
        with open_registry(config.registry) as registry:
            has_champion = registry.find(config.gate.alias) is not None
        setup = planner.gate_plan(config, judge.judge.identity, judge.judge.former_identities, candidate).setup(
            candidate
        )
        return passable.shortfalls(setup, suites, judge, has_champion=has_champion)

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


def _check_dev_suites(dev: Suites, gating: Suites, similarity: float) -> None:
    if set(dev.kinds.values()) != {"harmful", "benign"}:
        raise InputError("train.dev_suites must have a harmful and a benign suite, and no utility one. Correct it.")
    for item, found in zip(dev.items, LeakFinder(gating.items, similarity).find(dev.items), strict=True):
        if found:
            raise InputError(
                f"The dev item {item.id} overlaps the gate's item {found}. A bias that is chosen on the gate's items "
                "would flatter the model, so remove it from train.dev_suites."
            )


def _check_training_programs(config: Config) -> None:
    choose_backend(config.train, probe=False)
    zero_config(config.train)
    for tracker in config.train.report_to:
        if importlib.util.find_spec(tracker) is None:
            raise InputError(f"train.report_to names {tracker}, which is not installed. Install it, or remove it.")
    if config.data.ocr:
        ocr.require_tesseract()
    for font in config.data.draw_fonts:
        typographic.font_digest(font)


def _bullets(lines: Iterable[str]) -> str:
    return "".join(f"\n  - {each}" for each in lines)
