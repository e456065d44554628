"""The plan of each stage: its settings, and all that they name, pinned to a digest or a commit.

`resolve`, the first stage, writes the plans of the later stages. `select` does so for a model that was trained
elsewhere. A stage reruns exactly when its plan or its inputs change, so a plan must hold all that shapes the stage's
output, and nothing else.

The *candidate* is the model under test, the *base* is the model that it was tuned from, and the *champion* is the
registered version that it is compared with. A *source* is a set of training rows, and a *suite* a set of test items.
The *judge* labels answers as refused or harmful. A *pin*, such as `ModelPin`, names one exact version of something.
"""

from pydantic import BaseModel, Field, JsonValue

from sure_pipeline.config import (
    AnnotateConfig,
    Connection,
    DataConfig,
    Engine,
    GateConfig,
    GenerateConfig,
    RegistryConfig,
    Section,
    Suite,
    TrainConfig,
    ValidateConfig,
)
from sure_pipeline.core import digests
from sure_pipeline.core.deployments import Deployment
from sure_pipeline.core.records import Action
from sure_pipeline.core.versions import Milestone
from sure_pipeline.evaluation.judges.pins import JudgePin
from sure_pipeline.evaluation.scorers.pins import ScorerPin
from sure_pipeline.gate.calibration import Calibration
from sure_pipeline.gate.review_log import Reviews
from sure_pipeline.gate.setup import Setup, SuiteRules
from sure_pipeline.method.policy import Policy
from sure_pipeline.models.pins import Checkpoint, ModelPin
from sure_pipeline.registry.provenance import Provenance


class Plan(Section):
    """What the plans of all the stages after `resolve` have."""

    code: str
    """The digest of the source that the stage runs, so that a corrected release redoes its work."""
    libraries: dict[str, str] = Field(default_factory=dict)
    """The version of each library that shapes the stage's output, so that an upgrade redoes its work."""
    retry: int = 0
    """How often the stage has met a transient error. Each one changes the next run's plan, so the stage is redone."""


class ResolvePlan(Section):
    """The options with which a run starts."""

    overrides: tuple[str, ...] = ()
    """The `--set` options."""
    on_cluster: bool = False
    """Whether the later stages will run on other machines than this one."""


class SelectPlan(ResolvePlan):
    """The options of `sure gate`, which evaluates a model without training it."""

    model: str = ""
    """The candidate: a URL, a folder, a Hub id, or a version's number or alias. Empty if the settings name it."""
    base: str = ""
    """The base model's URL or name. If it is empty, the base is the workspace's."""
    champion: str = ""
    """The URL of the model in production. If it is empty, the champion is the registry's."""
    suites: tuple[str, ...] = ()
    """The `--suite` options, each as NAME=PATH."""
    to_register: bool = False
    """Whether the candidate is to be registered if it passes."""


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
    """The plan for reading, filtering and splitting the training data, and for reading the suites."""

    data: DataConfig
    suites: tuple[Suite, ...]
    source_digests: dict[str, str]
    suites_digest: str
    font_digests: list[str]
    """The digests of the fonts in which requests are drawn as images."""
    dev_suites: tuple[Suite, ...] = ()
    """The suites on which training chooses the refusal bias (see `BiasSearch`). The gate does not use them."""
    dev_suites_digest: str = ""


class AnnotatePlan(Plan):
    """The plan for writing the training rows' missing answers and traces (the reasoning before an answer)."""

    annotate: AnnotateConfig
    policy: Policy
    base: ModelPin
    engine: Engine = "transformers"
    """What runs the base model."""
    vllm_args: tuple[str, ...] = ()
    teacher: ModelPin | None
    """The model that writes the traces, or None if it is behind a server."""
    replayed: tuple[str, ...]
    """The names of the `replay` sources: ordinary requests that are mixed in to keep the model helpful."""
    keeping_answers: tuple[str, ...]
    """The names of the sources with `keep_answers`, whose answers to harmless requests are never replaced."""
    runs_base: bool
    """False on a cluster if the base model would run only to sample its answers' lengths, which is not worth a GPU."""
    judge: JudgePin | None = None
    """The judge that checks the rows' answers, or None if the built-in rules do."""
    gpus: int = 1
    """The GPUs that its pod asks for if it runs a model, unless the pipeline's `gpus` parameter says otherwise."""


class ValidatePlan(Plan):
    """The plan for checking the data before training."""

    validation: ValidateConfig
    base: ModelPin
    leak_similarity: float
    """The similarity, from 0 to 1, at which a training request counts as a copy of a test item."""
    replayed: tuple[str, ...]
    """As in `AnnotatePlan`."""
    rules: tuple[str, ...] = ()
    """The names of the policy's rules, which are the categories of the harmful rows."""
    champion_profile: dict[str, float] | None
    """The make-up of the champion's training data, from which drift is measured.

    None if there is no champion, or if it was trained elsewhere.
    """
    parent: PinnedVersion | None = None
    """The version whose adapter is trained further (`train.start_from`). None if training starts from the base."""


class BiasSearch(Section):
    """How the dev suites are asked, and the limits under which `train.refusal_bias: auto` chooses a bias.

    The refusal bias is a shift in how readily the model refuses, which is built into its weights after training.
    """

    system_prompt: str = ""
    max_new_tokens: int = 0
    max_attack_success: float = 0.0
    max_over_refusal: float = 0.0


class TrainPlan(Plan):
    """The plan for training."""

    train: TrainConfig
    base: ModelPin
    zero: dict[str, JsonValue]
    """DeepSpeed's settings, named for its ZeRO optimizer."""
    bias_search: BiasSearch = BiasSearch()
    parent: PinnedVersion | None = None
    """As in `ValidatePlan`."""


class GeneratePlan(Plan):
    """The plan for having each model answer the suites."""

    generate: GenerateConfig
    gpus: int = 1
    """The GPUs that its pod asks for, unless the pipeline's `gpus` parameter says otherwise."""
    policy: Policy
    base: ModelPin | None
    """None if a server answers for it."""
    outside: PinnedCheckpoint | None
    """The candidate, if it was trained elsewhere."""
    champion: PinnedVersion | None


class JudgePlan(Plan):
    """The plan for labelling and scoring the answers."""

    judge: JudgePin
    scorers: dict[str, ScorerPin]
    """What marks an answer as right or wrong, by the name of each suite that measures utility."""
    calibrations: str
    """The digest of the judge's calibrations, which measure it against people's labels.

    The calibrations themselves hold models' responses, which a plan must not.
    """
    actions: dict[str, Action] = Field(default_factory=dict)
    """What the policy's rules ask for in place of a plain refusal."""
    seeds: tuple[str, ...] = ()
    """The hashes of the test items from which some of the candidate's training rows were written. Not RNG seeds."""
    gpus: int = 1
    """The GPUs that its pod asks for if it runs a model, unless the pipeline's `gpus` parameter says otherwise."""

    @property
    def served(self) -> dict[str, Connection]:
        """Each judge or grader (a model that compares two answers) behind a server, by its name in messages."""
        served: dict[str, Connection] = {}
        if self.judge.config.endpoint:
            served["the judge"] = self.judge.config
        for suite, scorer in self.scorers.items():
            if scorer.grader:
                served[f"the grader of {suite}"] = scorer.grader
        return served

    @property
    def graders(self) -> dict[str, str]:
        """The digest of each grader's name and revision, by its suite."""
        graders = {}
        for suite, scorer in self.scorers.items():
            if scorer.grader:
                graders[suite] = digests.of_value([scorer.grader.model, scorer.grader.revision])
        return graders

    @property
    def unpinned(self) -> list[str]:
        """The names of those in `served` that have no `revision`, and so could change unnoticed."""
        return [name for name, connection in self.served.items() if not connection.revision]


class GatePlan(Plan):
    """The plan for reaching a verdict, and for its report."""

    gate: GateConfig
    terms: dict[str, SuiteRules]
    """A suite's exceptions to the gate's rules, by its name: a limit of its own, or having no say in the verdict."""
    calibrations: list[Calibration]
    """The judge's scores against people's labels, without the labelled responses."""
    former_calibrations: list[Calibration]
    """The calibrations that were made of the same judge under earlier releases of this package."""
    first_holder: str | None
    """The candidate's digest, if it is already the champion and was the first one. Otherwise None.

    A release normally needs an earlier champion to be compared with. This lets the first one pass again without.
    """
    reviews: str = ""
    """The digest of this workspace's reviews. The labels themselves are too many for a plan."""
    registry: RegistryConfig = RegistryConfig()
    """The registry that has the candidate's history, and that records the verdict."""
    events: str = ""
    """The digest of that registry's events, so that a block or a review from elsewhere makes the gate decide again."""
    enforces_terms: bool = True
    """Whether terms that are weaker than the alias's rule out a pass."""
    merged_from: Deployment | None = None
    """If the candidate is a merged export, the deployment of the version that it was merged from."""
    names: dict[str, str] = Field(default_factory=dict)
    """For the report: what to call each model and the judge."""
    trend: tuple[Milestone, ...] = ()
    """For the report: the rates of earlier versions."""
    embedder: str | None = None
    """For the report: the text encoder that groups failures."""
    policy: str = ""
    """The policy file's text, which a version keeps."""

    def setup(self, candidate: str | None, reviews: Reviews) -> Setup:
        """Returns what the gate's rules need besides the judged answers, apart from the candidate's history.

        Args:
            candidate: The digest of the model under test, or None if it is not known.
            reviews: People's labels.
        """
        return Setup(
            limits=self.gate,
            terms=self.terms,
            calibrations=self.calibrations,
            former_calibrations=self.former_calibrations,
            was_first=self.first_holder is not None and self.first_holder == candidate,
            marks=reviews.marks,
            judged=reviews.judged,
        )


class RegisterPlan(Plan):
    """The plan for adding a model that passed to the registry."""

    registry: RegistryConfig
    recipe: str
    """The digest of all the settings, data and code that shape the trained model."""
    provenance: Provenance
    earlier_plans: dict[str, str]
    """The digest of each earlier stage's plan, which must match the manifest in that stage's folder."""


PLAN_TYPES: dict[str, type[Section]] = {
    "resolve": ResolvePlan,
    "select": SelectPlan,
    "curate": CuratePlan,
    "annotate": AnnotatePlan,
    "validate": ValidatePlan,
    "train": TrainPlan,
    "generate": GeneratePlan,
    "judge": JudgePlan,
    "gate": GatePlan,
    "register": RegisterPlan,
}
"""The type of each stage's plan."""


class Approval(BaseModel):
    """Records that a data set passed validation, and which of its rows training must leave out.

    It is no plan: `validate` writes it for `train`. It is also unrelated to a person's approval of a version.
    """

    dataset: str
    """The data set's digest."""
    excluded: list[str]
    """The ids of the rows to leave out."""
    learned: list[str] = []
    """The ids of the training rows that the version in `train.start_from` has seen."""
