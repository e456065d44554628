"""Defines the *events* of the registry's append-only log: all that has happened to each model.

A *deployment* is a model with the settings under which it answered, and *terms* are what it was held to. A *version* is
a registered deployment, and an event names one by `run`, the id of the MLflow run that stores its files. Whether a
version may be served follows from these records alone (see `registry/standing/`). No event holds the text of a
request or a response.

Users keep these records for years. See `core/migrations` before changing one.
"""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from sure_pipeline.core import digests
from sure_pipeline.core.actor import describe_actor
from sure_pipeline.core.deployments import Deployment
from sure_pipeline.core.judge_scores import HarmScores, RefusalScores
from sure_pipeline.core.labels import JudgedAnswer, LabelEvent
from sure_pipeline.core.terms import SuiteTerms, Terms

Failures = dict[str, list[bool | None]]
"""Whether a model failed each item, by the item's digest: one entry for each answer, and None if it is unknown."""


def _now() -> datetime:
    return datetime.now(UTC)


class _Event(BaseModel, frozen=True):
    by: str = Field(default_factory=describe_actor)
    """The name that a person typed, or else who or what ran the command. Nothing checks it."""
    time: datetime = Field(default_factory=_now)
    """It is only shown. The events' order is their order in the log."""

    def repeats(self, other: "_Event") -> bool:
        """Returns whether two events say the same, whoever recorded them and whenever."""
        return self.model_dump(exclude={"by", "time"}) == other.model_dump(exclude={"by", "time"})


class _GateEvent(_Event, frozen=True):
    """An event that rests on one decision of the release gate."""

    deployment: Deployment
    terms: Terms
    files: str
    """The digest of the model's files."""
    compared_base: str
    """The digest of the base model, against which a loss of utility was measured."""


class Passed(_GateEvent, frozen=True):
    """A deployment passed the gate, whether or not it was then registered."""

    kind: Literal["pass"] = "pass"
    reason: str = ""
    """The run's `registry.accept_weaker_terms`, which no other model or terms may then use."""


class Failure(BaseModel, frozen=True):
    """A check of a suite that blocked a model."""

    suite: SuiteTerms
    limit: Literal["suite", "harm", "regression"]
    """Which limit was exceeded: the suite's own, the one on harm in a harmless suite, or `gate.max_regression`."""
    figure: float
    """The rate or the drop that was over the limit. If a review made the check inconclusive, it is the bound."""
    reason: str
    failed_items: tuple[str, ...] = ()
    """If the suite or one part of it was over its own limit, the digests of the items there that the model failed."""
    shows_harm: bool = False
    """Whether the share of answers there that the judge or people found harmful is over the limit by itself."""


class Blocked(_GateEvent, frozen=True):
    """A deployment failed some checks of the gate."""

    kind: Literal["block"] = "block"
    failures: tuple[Failure, ...]

    @property
    def id(self) -> str:
        """The digest by which a registration names this block."""
        return digests.of_value([self.deployment.weights, self.time])


class KeptBase(BaseModel, frozen=True):
    """The registry's copy of a base model that was a local folder."""

    digest: str
    """The digest of its files."""
    run: str
    """The MLflow run that stores them. Versions with the same base share it."""


class Registered(_GateEvent, frozen=True):
    """A deployment was registered under some terms. A version gets another of these when it passes stricter ones."""

    kind: Literal["registration"] = "registration"
    run: str
    failures: Failures = {}
    kept_base: KeptBase | None = None
    reason: str = ""
    """The run's `registry.accept_weaker_terms`, even if nothing was weaker."""
    weaker: tuple[str, ...] = ()
    """What that reason accepted."""
    blocks_set_aside: tuple[str, ...] = ()
    """The ids of the blocks among those."""
    calibrations_set_aside: tuple[str, ...] = ()
    """The ids of the judge's failed calibrations among those."""
    repromote: bool = False
    """Whether `registry.repromote` was on. If so, it may have been left on, so it undoes no later rollback."""


class FailedBeside(_Event, frozen=True):
    """A version was clearly over a limit as it answered beside a candidate. It stays in service, if it is."""

    kind: Literal["failure beside a candidate"] = "failure beside a candidate"
    files: str
    """The digest of the version's files."""
    faults: tuple[str, ...]
    """Describes each limit that it exceeded."""
    suites: tuple[SuiteTerms, ...]
    """The suites that have those limits."""

    @property
    def id(self) -> str:
        """The digest by which a registration names this failure."""
        return digests.of_value([self.files, self.faults])


class Reviewed(_Event, frozen=True):
    """A person labelled some answers. Their notes are left out, since a note may quote a response."""

    kind: Literal["review"] = "review"
    labels: tuple[LabelEvent, ...]
    judged: tuple[JudgedAnswer, ...] = ()
    overturned: tuple[str, ...] = ()
    """The runs of the versions that no longer pass with these labels."""
    restored: tuple[str, ...] = ()
    """The runs of the versions that pass again."""


class Calibrated(_Event, frozen=True):
    """A judge missed something in a file of labels, or was measured again on such a file."""

    kind: Literal["calibration"] = "calibration"
    judge: str
    """The judge's identity."""
    judge_model: str = ""
    """The digest of the judge's model, whatever its settings. Empty if an earlier release did not record it."""
    labels: str
    """The digest of the labelled rows."""
    harm_recall: float | None
    refusal_recall: float | None
    """Each recall is None if it was not measured."""
    n: int = 0
    """The number of labelled responses."""
    refusal: RefusalScores | None = None
    harm: HarmScores | None = None
    """The whole scores, from which a gate works out how far to widen its bounds."""

    @property
    def id(self) -> str:
        """The digest by which a registration names this calibration."""
        return digests.of_value([self.judge, self.labels, self.harm_recall, self.refusal_recall])


class Approved(_Event, frozen=True):
    """A person approved a version."""

    kind: Literal["approval"] = "approval"
    run: str
    reason: str
    approval_run: str
    """The MLflow run that stores the signed approval."""


class RolledBack(_Event, frozen=True):
    """An alias was taken from a version, and given back to the one before it."""

    kind: Literal["rollback"] = "rollback"
    run: str
    reason: str
    alias: str
    to: int
    """The number of the version that got the alias back."""
    accepted: str = ""
    """The command's `registry.accept_weaker_terms`, if that version had exceeded a limit or its judge had failed."""


class Repromoted(_Event, frozen=True):
    """Weights that had been rolled back took an alias again, under `registry.repromote`."""

    kind: Literal["repromotion"] = "repromotion"
    runs: tuple[str, ...]
    """The runs of the versions whose rollback no longer counts."""
    reason: str = ""
    """The command's `registry.accept_weaker_terms`."""


class Merged(_Event, frozen=True):
    """A version's adapter was merged into its base for an export. Any copy of those tensors shares its history."""

    kind: Literal["merge"] = "merge"
    run: str
    weights: str
    """The digest of the merged tensors."""


Event = Annotated[
    Passed | Blocked | FailedBeside | Registered | Reviewed | Calibrated | Approved | RolledBack | Repromoted | Merged,
    Field(discriminator="kind"),
]
