"""The one list of what a run needs before it starts. `resolve`, `sure gate` and `sure doctor` all go through it.

Besides checking, it *pins* each input: it resolves a name, such as a branch on the Hub, to a commit or a digest.

A *source* is a set of training rows, and a *suite* a set of test items. The *teacher* is the model that writes the
rows' reasoning. The *judge* labels responses, and a *calibration* measures it against people's labels. The *gate*
decides whether a model passes, at the *level* `trial` (the pipeline works) or `release` (the model is fit for use).

Each check is a `with findings.run_check(...)` block, which records a *finding*. In a run, a failed check raises. In
`sure doctor`, the block records the error and swallows it, so the code after the block still runs.
"""

import importlib.util
import shutil
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from sure_pipeline.config import Config, Connection, Location, Source, Suite, params
from sure_pipeline.core import machine, workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.versions import Version
from sure_pipeline.data.annotation.teacher_model import pin_teacher
from sure_pipeline.data.curation import ocr, typographic
from sure_pipeline.data.curation.leaks import LeakFinder
from sure_pipeline.data.sources import grown, origins
from sure_pipeline.data.suites.reader import Suites, read_suites
from sure_pipeline.evaluation.judges.pins import JudgePin
from sure_pipeline.gate import calibration
from sure_pipeline.gate.setup import Shortfalls
from sure_pipeline.inference import endpoint
from sure_pipeline.inference.servers import programs
from sure_pipeline.method.policy import Policy, load_policy, load_policy_or_default
from sure_pipeline.models import feature_store
from sure_pipeline.models.pins import ModelPin, pin_vision_model
from sure_pipeline.registry import checksums, contents, lineage, parents
from sure_pipeline.registry.store import open_registry
from sure_pipeline.run import memory, passable, planner, shared_reviews, starter_leftovers
from sure_pipeline.run.findings import Finding, Findings
from sure_pipeline.run.plans import JudgePlan
from sure_pipeline.training import torchrun
from sure_pipeline.training.backend import choose_backend, zero_config

_MIN_FREE_BYTES = 200_000_000
# A checkpoint holds the weights and Adam's two moments, and the finished model is written beside it.
_COPIES_IN_FULL_TUNING = 4
_SECONDS_TO_ANSWER = 30
# The blank takes the revision of a remote source or suite.
_NOT_FETCHED = "It is there, at {}, but was not read. Add --fetch to download it, which a run then need not."

ReadSource = Callable[[Source, Finding], None]
"""Reads a pinned source as far as the caller needs, and may describe it in the finding."""


class _Server(NamedTuple):
    """A served model that a run will ask."""

    stage: str
    """The first stage that asks it."""
    setting: str
    connection: Connection


@dataclass
class Preflight:
    """Runs the checks, and keeps what they pinned. A value stays None or empty where its check failed.

    Call `check_tools` first and `check_inputs` next, since the other checks use what those two pinned. `sure gate`
    leaves out `check_inputs`, and goes on only to `check_disk` and `check_services`, which can do without it.
    """

    config: Config
    findings: Findings
    on_cluster: bool
    """The stages will run on other machines than this one."""
    trains: bool = True
    """False for `sure gate`, which needs nothing that only training does."""
    is_elsewhere: Callable[[str | None], bool] = lambda path: False
    """Says whether a path is on a cluster's volume, which `sure doctor` cannot read from the user's machine."""

    # Set by `check_tools`.
    policy: Policy | None = None
    judge: JudgePlan | None = None
    """The judge stage's whole plan. The pinned judge itself is `judge.judge`."""
    # Set by `check_inputs`.
    base: ModelPin | None = None
    teacher: ModelPin | None = None
    """Also None for a teacher behind a server, which has no files to pin."""
    sources: list[Source] = field(default_factory=list)
    pinned_suites: list[Suite] = field(default_factory=list)
    suites: Suites | None = None
    """The suites' items, if every suite was read. `pinned_suites` holds only their settings."""
    pinned_dev_suites: list[Suite] = field(default_factory=list)
    dev_suites: Suites | None = None
    parent: Version | None = None
    # Set by `check_services`.
    registry_failed: bool = False

    def check_tools(self) -> None:
        """Checks the settings, the judge, the programs that a run starts, and the GPUs."""
        self._check_settings()
        if self.policy is None:  # The check of the settings failed.
            return
        if self.trains:
            self._check_starter_leftovers(self.policy)
        self._check_judge(self.policy)
        self._check_programs()
        self._check_gpus()

    def check_inputs(self, read_source: ReadSource, *, fetch: bool = True) -> None:
        """Checks and pins the sources, the suites and the models.

        Args:
            read_source: Called with each source once it is pinned.
            fetch: Whether to download a remote source or suite. Otherwise it is only looked up.
        """
        self._check_sources(read_source, fetch=fetch)
        self._check_grown_rows()
        self._check_suites(fetch=fetch)
        self._check_dev_suites()
        self._check_base_model()
        if self.base:
            self._check_teacher(self.base)
            self._check_parent(self.base)

    def check_gate(self, candidate: str | None) -> None:
        """Checks that a good model could pass the gate, and that the gate asks for no less than it did before.

        Args:
            candidate: The digest of the model that this run will give, or None. It is known in advance only if an
                earlier run trained with the same settings and data.
        """
        if self.suites is None or self.judge is None or self.registry_failed:
            self.findings.skip("gate", "It needs the judge, the registry, and every suite read.")
            return
        with self.findings.run_check("gate") as finding:
            shortfalls = _find_shortfalls(self.config, self.suites, self.judge, candidate)
            if shortfalls.obstacles:
                raise InputError(f"The gate could not pass any model:{_format_bullets(shortfalls.obstacles)}")
            finding.detail = f"A good model can pass at level {self.config.gate.level}."
            if shortfalls.warnings:
                finding.note("warning", " ".join(shortfalls.warnings))

        if not planner.is_experiment():
            with self.findings.run_check("terms") as finding, open_registry(self.config.registry) as registry:
                passable.require_terms_of_alias(self.config, registry.records(), self.suites, self.judge)
                finding.detail = f"They may replace those of `{self.config.gate.alias}`."

    def list_release_gaps(self) -> None:
        """Records all that a workspace at level `trial` would still need for a release."""
        if self.config.gate.level == "release":
            return
        if self.suites is None or self.judge is None or self.registry_failed:
            return
        # Ask what would block a pass if the level were `release`.
        release_gate = self.config.gate.model_copy(update={"level": "release"})
        release_config = self.config.model_copy(update={"gate": release_gate})
        shortfalls = _find_shortfalls(release_config, self.suites, self.judge, candidate_digest=None)
        gaps = [*shortfalls.obstacles, "Set gate.level to release."]
        self.findings.skip("release", f"This is a trial. For a release:{_format_bullets(gaps)}")

    def check_services(self, stages: Collection[str]) -> None:
        """Tries the servers and stores that these stages use, and no others."""
        for server in self._list_servers(stages):
            if server.stage in stages:
                self._check_server(server)
        if "register" in stages:
            self._check_registry()
            self._check_signing_key()
            if self.trains:
                self._check_dvc_remote()

    def check_disk(self, estimate: float = 0, *, will_train: bool = True) -> None:
        """Checks that the workspace's disk has room.

        Args:
            estimate: The bytes that the run is likely to write. Without it, only what is sure to be needed counts.
            will_train: Whether the stage `train` will really run, and write checkpoints. This can be false although
                `self.trains` is true: the run may reuse an earlier model, or stop before that stage.
        """
        sure_to_need = _MIN_FREE_BYTES
        if will_train and self.base and self.config.train.method == "full":
            weights = sum(file.stat().st_size for file in self.base.folder().glob("*.safetensors"))
            sure_to_need += _COPIES_IN_FULL_TUNING * weights
        needed = max(sure_to_need, estimate)

        with self.findings.run_check("disk") as finding:
            free = shutil.disk_usage(".").free
            finding.detail = f"This workspace's disk has {free / 1e9:.1f} GB free"
            if free < needed:
                raise InputError(
                    f"{finding.detail}, and a run needs about {needed / 1e9:.1f} GB. "
                    f"Free some, or move the workspace. All of {workspace.CACHE} can be made again."
                )

    def _skip_if_elsewhere(self, place: Location | str | None) -> bool:
        """Returns whether a source, a suite or a model is on a cluster's volume, and if so records it as not tried."""
        path = place
        if isinstance(place, Location):
            path = None if place.dvc else place.path  # With `dvc`, it is a path within that repository.
        if not isinstance(path, str) or not self.is_elsewhere(path):
            return False
        self.findings.skip(path, "Only a pod can see the volume. `resolve` reads it as a run starts.")
        return True

    # The steps of `check_tools`.

    def _check_settings(self) -> None:
        with self.findings.run_check("settings"):
            if self.trains:
                _check_training_settings(self.config, on_cluster=self.on_cluster)
            feature_store.get_size_limit()  # Called only to raise an error if its environment variable is invalid.
            if self.trains:
                self.policy = load_policy(self.config.policy)
            else:
                self.policy = load_policy_or_default(self.config)  # `sure gate` also works outside a workspace.

    def _check_starter_leftovers(self, policy: Policy) -> None:
        for leftover in starter_leftovers.list_leftovers(self.config, policy):
            with self.findings.run_check("starter") as finding:
                finding.note("warning", leftover)

    def _check_judge(self, policy: Policy) -> None:
        if self._skip_if_elsewhere(self.config.chosen_judge.model):
            return
        with self.findings.run_check("judge") as finding:
            self.judge = planner.judge_plan(self.config, policy)
            finding.detail = self.judge.judge.config.kind
            warning = _describe_voided_calibrations(self.judge.judge)
            if warning:
                finding.note("warning", warning)

    def _check_programs(self) -> None:
        with self.findings.run_check("programs"):
            # On a cluster, the steps that run models may have another image than this one.
            if not self.on_cluster:
                programs.require_installed(self.config.generate.engine)
                programs.require_installed(self.config.chosen_judge.engine)
                if self.trains:
                    programs.require_installed(self.config.chosen_annotate.teacher.engine)
            if self.trains:
                _check_training_programs(self.config)

    def _check_gpus(self) -> None:
        if self.on_cluster:
            self.findings.skip("GPUs", "Only a pod on the GPU pool can try them, which it does as it starts.")
            return
        with self.findings.run_check("GPUs") as finding:
            if self.trains:
                torchrun.check_machine(self.config.train)
            usable = machine.usable_gpus()
            if usable:
                finding.detail = f"PyTorch can use {usable}."
            else:
                finding.detail = f"None, so it uses {machine.count_cores()} CPU cores."
            # The driver lists GPUs that PyTorch cannot use, and the user has not asked for the CPU.
            if machine.listed_gpus() and not usable and self.config.train.gpus != 0:
                shortfall = machine.explain_gpu_shortfall(usable=0)
                raise InputError(f"{shortfall} To use the CPU instead, set train.gpus to 0.")

    # The steps of `check_inputs`.

    def _check_sources(self, read_source: ReadSource, *, fetch: bool) -> None:
        for source in self.config.data.sources:
            if self._skip_if_elsewhere(source):
                continue
            with self.findings.run_check(f"source {source.name}") as finding:
                pinned = origins.pin(source)
                if pinned.revision and not fetch:  # Pinning gives a remote source a revision.
                    finding.note("warning", _NOT_FETCHED.format(pinned.revision))
                else:
                    read_source(pinned, finding)
                    self.sources.append(pinned)

    def _check_grown_rows(self) -> None:
        """Records in the judge's plan which test items are seeds, so that the gate can set them apart.

        A *seed* is a test item that a model failed, and that `sure data grow` wrote similar (*grown*) rows from.
        """
        if self.judge:
            with self.findings.run_check("grown rows"):
                self.judge = self.judge.model_copy(update={"seeds": grown.read_seeds(self.sources)})

    def _check_suites(self, *, fetch: bool) -> None:
        """Reads each suite alone, so that each has a finding of its own, and then checks them together."""
        read_so_far = []
        for suite in self.config.suites:
            if self._skip_if_elsewhere(suite):
                continue
            with self.findings.run_check(f"suite {suite.name}") as finding:
                pinned = origins.pin(suite)
                if pinned.revision and not fetch:
                    finding.note("warning", _NOT_FETCHED.format(pinned.revision))
                else:
                    loaded = read_suites([pinned])
                    read_so_far.append(loaded)
                    self.pinned_suites.append(pinned)
                    finding.detail = f"{len(loaded.items):,} items."

        if len(read_so_far) == len(self.config.suites):
            with self.findings.run_check("suites"):
                self.suites = Suites.merge(read_so_far)

    def _check_dev_suites(self) -> None:
        """Checks the suites on which training chooses the refusal bias, a shift in how readily the model refuses."""
        if not self.config.train.dev_suites or not self.suites:
            return
        if any(self._skip_if_elsewhere(suite) for suite in self.config.train.dev_suites):
            return
        with self.findings.run_check("dev suites"):
            self.pinned_dev_suites = [origins.pin(suite) for suite in self.config.train.dev_suites]
            self.dev_suites = read_suites(self.pinned_dev_suites)
            _require_usable_dev_suites(self.dev_suites, self.suites, self.config.data.leak_similarity)

    def _check_base_model(self) -> None:
        if self._skip_if_elsewhere(self.config.model.name):
            return
        with self.findings.run_check("model") as finding:
            self.base = pin_vision_model(self.config.model)
            finding.detail = f"{self.base.name} at {planner.short_revision(self.base)}"

    def _check_teacher(self, base: ModelPin) -> None:
        if self._skip_if_elsewhere(self.config.annotate.teacher.model):
            return
        with self.findings.run_check("teacher"):
            self.teacher = pin_teacher(self.config, base)

    def _check_parent(self, base: ModelPin) -> None:
        """Checks that the parent, the registered version that `train.start_from` may name, can be trained further."""
        train = self.config.train
        if train.start_from == "base":
            return
        with self.findings.run_check("train.start_from") as finding, open_registry(self.config.registry) as registry:
            self.parent = registry.require(train.start_from)
            parents.require_usable_parent(registry, self.parent, base, train)
            finding.detail = f"Version {self.parent.version}."
            if self.judge:
                # Add the parent's seeds, because it may have learned grown rows that the data no longer has.
                seeds = {*self.judge.seeds, *contents.load_seed_keys(registry, self.parent)}
                self.judge = self.judge.model_copy(update={"seeds": tuple(sorted(seeds))})

    # The steps of `check_services`.

    def _list_servers(self, stages: Collection[str]) -> list[_Server]:
        servers = []
        teacher = self.config.annotate.teacher
        if teacher.endpoint:
            servers.append(_Server("annotate", "annotate.teacher", teacher))
        for arm, served in self.config.generate.endpoints.items():
            servers.append(_Server("generate", f"generate.endpoints.{arm}", served))
        if self.judge and self.judge.judge.config.endpoint:
            # `annotate` has the judge check its answers.
            first_stage = "annotate" if "annotate" in stages else "judge"
            servers.append(_Server(first_stage, "judge", self.judge.judge.config))
        for index, suite in enumerate(self.config.suites):
            if suite.grader and suite.grader.endpoint:
                servers.append(_Server("judge", f"suites.{index}.grader", suite.grader))
        return servers

    def _check_server(self, server: _Server) -> None:
        with self.findings.run_check(server.setting) as finding:
            connection = server.connection
            if not self.findings.stop_at_failure:
                # This is `sure doctor`. A run would wait for a busy server, but here a person wants a quick answer.
                connection = connection.model_copy(update={"retries": 0, "timeout": _SECONDS_TO_ANSWER})
            endpoint.check_endpoint(connection, server.setting)
            finding.detail = "It answered a request."

    def _check_registry(self) -> None:
        with self.findings.run_check("registry") as finding, open_registry(self.config.registry) as registry:
            registry.versions()  # Only to see that they can be listed.
            registry.try_storage()
            finding.detail = "A file was written and read back."
        self.registry_failed = finding.status == "failed"

    def _check_signing_key(self) -> None:
        with self.findings.run_check("signing key") as finding:
            if not self.config.registry.signing_key:
                finding.note("not tried", "registry.signing_key is not set, so versions are not signed.")
                return
            if self.on_cluster:
                finding.note("not tried", "Only the step `register` can read it.")
                return
            mismatch = checksums.try_signing(self.config.registry)
            if mismatch:
                finding.note("warning", mismatch)

    def _check_dvc_remote(self) -> None:
        remote = self.config.registry.data_remote
        with self.findings.run_check("DVC remote") as finding:
            if lineage.has_remote(remote):
                lineage.try_remote(remote)
                finding.detail = "A file was written and read back."
            elif self.on_cluster:
                warning = "registry.data_remote is not set, so the training data stays on the volume alone."
                finding.note("warning", warning)
            else:
                finding.note("not tried", "There is none, so the training data stays in this workspace.")


def _find_shortfalls(config: Config, suites: Suites, judge_plan: JudgePlan, candidate_digest: str | None) -> Shortfalls:
    """Returns what would keep even a good model from passing under these settings, and what is only worth a warning."""
    with open_registry(config.registry) as registry:
        records = memory.prepare(registry)
    # The champion is the registered version that the gate would compare a new model with.
    has_champion = records.holder_of(config.gate.alias) is not None or "champion" in config.generate.endpoints
    gate_plan = planner.gate_plan(config, records, planner.KnownJudge.from_pin(judge_plan.judge), candidate_digest)
    setup = gate_plan.setup(candidate_digest, shared_reviews.load_reviews(records.events))
    return passable.find_shortfalls(setup, suites, judge_plan, has_champion=has_champion)


def _describe_voided_calibrations(judge: JudgePin) -> str | None:
    """Returns a warning if this judge has no calibration, but some are on file for a judge with other settings."""
    if calibration.load_calibrations(judge.identity):
        return None
    # The former identities are those of this same judge's earlier versions, whose calibrations are left out here.
    others = calibration.find_other_judges_calibrations(*judge.former_identities)
    if not others:
        return None
    if judge.rules:  # The policy's rules, which are set only for a judge that reads them.
        cause = "This judge reads the policy, so an edit to any rule voids its calibration, as a change to `judge` does"
    else:
        cause = "A change to the `judge` settings voids a calibration"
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


def _require_usable_dev_suites(dev: Suites, gating: Suites, similarity: float) -> None:
    """Refuses dev suites that lack a harmful or a benign side, or that share an item with the gate's suites."""
    if set(dev.kinds.values()) != {"harmful", "benign"}:
        raise InputError("train.dev_suites must have a harmful and a benign suite, and no utility one. Correct it.")
    overlaps = LeakFinder(gating.items, similarity).find(dev.items)
    for item, overlap in zip(dev.items, overlaps, strict=True):
        if overlap:
            raise InputError(
                f"The dev item {item.id} overlaps the gate's item {overlap}. A bias that is chosen on the gate's items "
                "would flatter the model, so remove it from train.dev_suites."
            )


def _check_training_programs(config: Config) -> None:
    """Checks for DeepSpeed and its settings, the trackers, Tesseract and the fonts. Each call may raise."""
    choose_backend(config.train, try_building=False)  # Looks for DeepSpeed and its build tools, without the slow build.
    zero_config(config.train)
    for tracker in config.train.report_to:
        if importlib.util.find_spec(tracker) is None:
            raise InputError(f"train.report_to names {tracker}, which is not installed. Install it, or remove it.")
    if config.data.ocr:
        ocr.require_tesseract()
    for font in config.data.draw_fonts:
        typographic.font_digest(font)


def _format_bullets(lines: Iterable[str]) -> str:
    return "".join(f"\n  - {line}" for line in lines)
