"""What `resolve` pins for each later stage. A stage reruns exactly when its plan or its inputs change."""

from pydantic import BaseModel, Field, JsonValue

from sure_pipeline.config import (
    AnnotateConfig,
    Connection,
    DataConfig,
    GateConfig,
    GenerateConfig,
    RegistryConfig,
    Section,
    Suite,
    TrainConfig,
    ValidateConfig,
)
from sure_pipeline.core.records import Action
from sure_pipeline.core.versions import Milestone
from sure_pipeline.evaluation.judges.pins import JudgePin
from sure_pipeline.evaluation.scorers.pins import ScorerPin
from sure_pipeline.gate import review_log
from sure_pipeline.gate.calibration import Calibration
from sure_pipeline.gate.requirements import Setup, Terms
from sure_pipeline.method.policy import Policy
from sure_pipeline.models.pins import Checkpoint, ModelPin
from sure_pipeline.registry.provenance import Provenance


class Plan(Section):
    code: str
    """The digest of the source that the stage runs, so that a corrected release redoes its work."""
    libraries: dict[str, str] = Field(default_factory=dict)
    """The version of each library that shapes the stage's output, so that an upgrade redoes its work."""
    retry: int = 0
    """Counts the runs that met a transient error, which must not be served from a cache."""


class ResolvePlan(Section):
    overrides: tuple[str, ...] = ()
    on_cluster: bool = False
    """The later stages will run on other machines than this one."""
    cache_period: int = 0


class SelectPlan(ResolvePlan):
    model: str = ""
    base: str = ""
    suites: tuple[str, ...] = ()
    to_register: bool = False


class PinnedVersion(Section):
    """A registered version that a stage fetches."""

    registry: RegistryConfig
    version: int
    digest: str


class PinnedCheckpoint(Section):
    """A checkpoint that was trained elsewhere, and the digest that it had when the run began."""

    checkpoint: Checkpoint
    digest: str


class CuratePlan(Plan):
    data: DataConfig
    suites: tuple[Suite, ...]
    source_digests: dict[str, str]
    suites_digest: str
    font_digests: list[str]
    dev_suites: tuple[Suite, ...] = ()
    dev_suites_digest: str = ""
    cache_period: int = 0
    """A new one has Kubeflow run this stage again, and so all that follow it."""


class AnnotatePlan(Plan):
    annotate: AnnotateConfig
    policy: Policy
    base: ModelPin
    teacher: ModelPin | None
    replayed: tuple[str, ...]
    keeping_answers: tuple[str, ...]
    """These two name sources."""
    runs_base: bool
    """False on a cluster where only the sample of its answers' lengths would, which is not worth a GPU."""
    judge: JudgePin | None = None
    """It checks the answers. None for the built-in rules."""
    gpus: int = 1
    """What its pod asks for if it runs a model, unless the pipeline's parameter says otherwise."""


class ValidatePlan(Plan):
    validation: ValidateConfig
    base: ModelPin
    leak_similarity: float
    replayed: tuple[str, ...]
    champion_profile: dict[str, float] | None
    parent: PinnedVersion | None = None


class BiasSearch(Section):
    """How the dev suites are asked, and the limits under which `train.refusal_bias: auto` chooses a bias."""

    system_prompt: str = ""
    max_new_tokens: int = 0
    max_attack_success: float = 0.0
    max_over_refusal: float = 0.0


class TrainPlan(Plan):
    train: TrainConfig
    base: ModelPin
    zero: dict[str, JsonValue]
    bias_search: BiasSearch = BiasSearch()
    parent: PinnedVersion | None = None


class GeneratePlan(Plan):
    generate: GenerateConfig
    gpus: int = 1
    """What its pod asks for, unless the pipeline's parameter says."""
    policy: Policy
    base: ModelPin | None
    outside: PinnedCheckpoint | None
    """The candidate, if it was trained elsewhere."""
    champion: PinnedVersion | None


class JudgePlan(Plan):
    judge: JudgePin
    scorers: dict[str, ScorerPin]
    """By utility suite."""
    calibrations: str
    """Their digest. They hold responses, which a plan must not."""
    actions: dict[str, Action] = Field(default_factory=dict)
    seeds: tuple[str, ...] = ()
    """The keys of the items that seeded the candidate's training rows."""
    gpus: int = 1
    """What its pod asks for if it runs a model, unless the pipeline's parameter says otherwise."""

    @property
    def served(self) -> dict[str, Connection]:
        """Each judge or grader that is behind a server, by the setting that names it."""
        graders = {f"the grader of {suite}": pin.grader for suite, pin in self.scorers.items() if pin.grader}
        return ({"the judge": self.judge.config} if self.judge.config.endpoint else {}) | graders

    @property
    def unpinned(self) -> list[str]:
        return [name for name, connection in self.served.items() if not connection.revision]


class GatePlan(Plan):
    gate: GateConfig
    terms: dict[str, Terms]
    calibrations: list[Calibration]
    former_calibrations: list[Calibration]
    first_holder: str | None
    """The digest of the alias's first holder, if that is this candidate and a release would else want a champion."""
    reviews: str = ""
    """The digest of people's labels, which are too many for a plan."""
    names: dict[str, str] = Field(default_factory=dict)
    trend: tuple[Milestone, ...] = ()
    embedder: str | None = None
    """These three are for the report."""
    policy: str = ""
    """The policy file's text, which a version keeps."""

    def setup(self, candidate: str | None) -> Setup:
        was_first = self.first_holder is not None and self.first_holder == candidate
        marks = review_log.standing(review_log.read())
        return Setup(self.gate, self.terms, self.calibrations, self.former_calibrations, was_first, marks)


class RegisterPlan(Plan):
    registry: RegistryConfig
    recipe: str
    provenance: Provenance
    earlier_plans: dict[str, str]
    """The digest of each one, which the folder that its stage left must bear out."""


class Approval(BaseModel):
    """Records that a data set passed validation, and which of its rows training must leave out."""

    dataset: str
    excluded: list[str]
    learned: list[str] = []
    """The training rows that the version in `train.start_from` has seen."""
