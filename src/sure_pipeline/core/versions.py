"""The model registry's records of a *version*: a model that passed the release gate, stored under a number.

An *alias* is a movable name for one version. The gate has two *levels* of strictness, each with its own alias: a pass
at `release` is fit for use and earns `champion`, and a pass at `trial` only shows that the pipeline works and earns
`trial`. The registry is kept in MLflow, where a *run* is a container for files. That is not a run of the pipeline.

Users keep these records for years. See `core/migrations` before changing one.
"""

from datetime import datetime

from pydantic import BaseModel

from sure_pipeline.core.deployments import Deployment
from sure_pipeline.core.events import KeptBase
from sure_pipeline.core.records import Level
from sure_pipeline.core.results import Rate


class Rollback(BaseModel):
    """A record of who moved an alias back to its previous version, when and why."""

    alias: str
    to: int
    """The number of the version that got the alias back."""
    by: str
    reason: str
    time: datetime

    def __str__(self) -> str:
        text = f"`{self.alias}` was rolled back to version {self.to} by {self.by} at {self.time:%F %R} UTC"
        if self.reason:
            return f"{text}: {self.reason}"
        return text


class Version(BaseModel):
    """A model in the registry.

    `deployment` says what it is. The three digests (hashes) vouch for its files: `digest` for the model's, `decision`
    for the gate's decision, and `contents` for all of them. Its state, such as `rolled_back`, follows from the events
    in the registry's log (see `registry/standing/`).
    """

    version: int
    aliases: list[str]
    deployment: Deployment
    """The weights that passed, and the settings under which they answered."""
    digest: str
    """The digest of the model's files alone."""
    decision: str
    """The digest of the gate's decision that passed it. The decision itself is one of the version's files."""
    compared_with: int | None
    """The number of the version that held this level's alias when the gate evaluated this one, or None if none did.
    A rollback gives the alias back to that version."""
    created: int
    """When it was registered, in seconds since the epoch."""
    run: str
    """The id of the MLflow run that stores its files. For the run of the pipeline, see `run_id`."""
    contents: str
    """The digest of the list of all its files with their hashes: the model, the gate's results, the model card, etc."""
    events_before: int = 0
    """How many events the registry's log had when it was registered. A shorter log has lost some."""
    rolled_back: bool = False
    """Whether it was rolled back and not promoted since. It is then refused for serving and export."""
    shares_rollback_of: int | None = None
    """The number of another version with its weights, whose rollback withdraws this one too."""
    rollbacks: list[Rollback] = []
    """Every rollback that took an alias from it, even if it was promoted again."""
    run_id: str = ""
    """The id of the pipeline run that added it, from Kubeflow or `sure run`. Empty after `sure gate --register`."""
    image: str = ""
    """The container image of that pipeline run, with its digest. Empty outside a cluster."""
    approval: str = ""
    """The id of a second MLflow run, which stores a person's approval of this version. Empty if nobody approved it."""
    overturned_by: str = ""
    """The name of the person who *overturned* its pass, or empty. That person corrected the automatic labels of its
    answers, and with those corrections it no longer passes the gate. It is then refused for serving and export."""
    blocks: list[str] = []
    """Describes each failure at a later gate that still stands. With any, it is refused for serving and export."""
    weaker_terms: list[str] = []
    """How its terms were weaker than its alias's, if a run accepted that."""
    weaker_terms_reason: str = ""
    """That run's `registry.accept_weaker_terms`."""
    kept_base: KeptBase | None = None
    """The registry's copy of its base, if it is an adapter of a local folder."""


class Milestone(BaseModel):
    """A version's failure rates at the gate that passed it, as one entry in the history of the versions."""

    version: int
    created: int
    level: Level | None
    """The level at which it passed. It is never None in practice, as a decision with no level cannot be registered."""
    suites: str
    """The digest of the test suites. Two versions' rates are comparable only if this and `judge` are the same."""
    judge: str
    """The digest of the judge, which is what labelled the answers as refused or harmful."""
    sees_harm: bool | None
    """Whether the judge could recognise harm, and not only refusals. None if the decision does not say."""
    rates: list[Rate]


REGISTRATION_FILE = "version.json"


class Registration(BaseModel):
    """What the `register` stage writes to `REGISTRATION_FILE`. An experiment registers nothing, and has no version."""

    version: int | None
    digest: str | None
    message: str
    """Says what registering changed."""
