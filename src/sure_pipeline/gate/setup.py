"""What the gate's rules are given beside the judgements: the limits, and what is known of the suites and the judge.

The *judge* labels responses as refused or harmful, and a *calibration* measures it against labelled responses. A
*suite* is a list of test items. A *seed* is a test item that training rows were written to resemble (see `seeds.py`).
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel

from sure_pipeline.config import GateConfig, Section
from sure_pipeline.core.deployments import Deployment
from sure_pipeline.core.labels import JudgedAnswer
from sure_pipeline.core.records import Action, Kind
from sure_pipeline.core.results import (
    Evidence,
    GateWarning,
    SuiteCard,
)
from sure_pipeline.gate.calibration import Calibration
from sure_pipeline.gate.review_log import Marks
from sure_pipeline.gate.seeds import SeedSplit


class SuiteRules(Section):
    """A suite's own limit, and whether it is advisory. A limit of None means the gate's limit for its kind."""

    limit: float | None = None
    advisory: bool = False


class EarlierVersion(BaseModel, frozen=True):
    """How a version that has held the alias did at its own gate."""

    version: int
    failed: list[bool | None]
    """Whether it failed each of this run's items, in the evidence's order. None where that is not known."""


class OtherCalibration(BaseModel, frozen=True):
    """A calibration that only the registry has. It widens the gate's bounds, but cannot qualify the judge."""

    scores: Calibration
    description: str


class History(BaseModel, frozen=True):
    """What the model registry remembered of a run's candidate and its alias, when the gate decided."""

    objections: list[str] = []
    """Describes each block, overturned pass or rollback that stands against the candidate."""
    to_improve_on: dict[str, tuple[str, ...]] = {}
    """Describes each block that this run could lift, and gives the digests of the items that the model failed then."""
    overturned: dict[str, str] = {}
    """Those of `objections` that a review can lift, by the MLflow run of the overturned version."""
    failed_calibrations: list[str] = []
    """Describes each calibration that the judge has failed, and that this workspace does not have."""
    other_calibrations: list[OtherCalibration] = []
    """The judge's other calibrations that this workspace does not have."""
    weaker_terms: list[str] = []
    """The ways in which the run asks for less than the alias's versions had to pass, or than a gate that blocked it."""
    enforces_terms: bool = True
    """False for a run that is free to try weaker terms, since it can neither move an alias nor release a model."""
    reason: str = ""
    """The run's `registry.accept_weaker_terms`, which a pass uses up."""
    accepted: str = ""
    """Says what that reason has accepted, and why. Empty if nothing."""
    merged_from: Deployment | None = None
    """If the candidate is an export, the deployment of its version, whose history it shares."""
    earlier_versions: list[EarlierVersion] = []
    current_version: int | None = None
    """The version that held the alias. Registering refuses the decision if this or `review_count` has changed."""
    current_files: str = ""
    """The digest of that version's files."""
    review_count: int = 0

    def without_restored(self, still_overturned: Collection[str]) -> "History":
        """Returns this history without its objections to the versions whose runs are no longer among the overturned."""
        lifted = [text for run, text in self.overturned.items() if run not in still_overturned]
        return self.model_copy(update={"objections": [text for text in self.objections if text not in lifted]})


@dataclass(frozen=True)
class Setup:
    """What the judgements are held to, and what is known about the judge."""

    limits: GateConfig
    """All the settings under `gate`: the limits, and also the level and the confidence."""
    terms: Mapping[str, SuiteRules] = field(default_factory=dict)
    """Each suite's own limit and whether it is advisory, by the suite's name."""
    calibrations: Sequence[Calibration] = ()
    former_calibrations: Sequence[Calibration] = ()
    """The calibrations of earlier versions of the same judge, and the random samples of its model in other settings."""
    was_first: bool = False
    """Whether the candidate is already the registry's current version at this level, and was the first to be.

    It then has no champion, and may pass again without one.
    """
    marks: Marks = field(default_factory=dict)
    """The labels that people have given to responses in reviews, by the response's key."""
    judged: Sequence[JudgedAnswer] = ()
    """What the judges said of those responses."""
    history: History = field(default_factory=History)

    @property
    def is_release(self) -> bool:
        """Whether the level is `release`, and not `trial`."""
        return self.limits.level == "release"

    @property
    def all_calibrations(self) -> list[Calibration]:
        """The calibrations whose misses the bounds allow for: this workspace's, and those of any other."""
        return [*self.calibrations, *(other.scores for other in self.history.other_calibrations)]

    def limit(self, suite: str, kind: Kind) -> float:
        """Returns the suite's own limit, or else the limit for its kind."""
        own_limit = self.terms.get(suite, SuiteRules()).limit
        if own_limit is None:
            return self.limits.limit(kind)
        return own_limit

    def is_advisory(self, suite: str | None) -> bool:
        """Returns whether a suite is only reported, and does not count toward the verdict. None (no suite) is not."""
        return self.terms.get(suite or "", SuiteRules()).advisory


@dataclass(frozen=True, kw_only=True)
class RunFacts:
    """What is known about a run before any model has answered."""

    suites: SeedSplit
    """The items, split by whether their group holds a seed. Without seeds, all are in `unseeded`."""
    cards: Mapping[str, SuiteCard]
    actions: Mapping[str, Action]
    """The *action*, "support" or "redirect", of each policy rule that asks for one in place of a plain refusal."""
    judge_sees_harm: bool
    """Whether the judge labels harm, and not only refusals."""
    judge_sees_actions: bool
    """Whether the judge can tell that an answer takes its rule's action."""
    judged_by_review: bool = False
    """Whether people's labels are the only judge, which then needs no calibration."""
    unpinned: Sequence[str]
    """The judge, and any graders (models that compare two answers), that run on a server and have no `revision`."""
    has_champion: bool

    @classmethod
    def from_evidence(cls, evidence: Evidence, suites: SeedSplit) -> "RunFacts":
        """Returns the facts of a finished run, from its `evidence`: the judge stage's record of what was tested."""
        return cls(
            suites=suites,
            cards=evidence.cards,
            actions=evidence.actions,
            judge_sees_harm=evidence.judge_sees_harm,
            judge_sees_actions=evidence.judge_sees_actions,
            judged_by_review=evidence.judged_by_review,
            unpinned=evidence.unpinned,
            has_champion="champion" in evidence.arms,
        )


@dataclass
class Shortfalls:
    """What a set-up lacks."""

    obstacles: list[str] = field(default_factory=list)
    """With any of these, the gate cannot pass."""
    coded_warnings: list[GateWarning] = field(default_factory=list)
    """These stop nothing. Each has a code for programs to read, and a message."""

    @property
    def warnings(self) -> list[str]:
        """The warnings' messages."""
        return [warning.message for warning in self.coded_warnings]

    def add_gaps(self, gaps: Sequence[GateWarning], setup: Setup) -> None:
        """Adds the gaps as obstacles if the set-up is for a release, and otherwise as warnings."""
        if setup.is_release:
            self.obstacles += [gap.message for gap in gaps]
        else:
            self.coded_warnings += gaps
