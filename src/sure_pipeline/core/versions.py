"""The model registry's records of a *version*: a model that passed the release gate, stored under a number.

An *alias* is a movable name for one version, such as `champion` for the current release.

Users keep these records for years. See `core/migrations` before changing one.
"""

from datetime import datetime

from pydantic import BaseModel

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
    """A model in the registry."""

    version: int
    aliases: list[str]
    digest: str
    """The digest of the model's files."""
    decision: str
    """The digest of the decision that passed it."""
    compared_with: int | None
    """The version that had the alias when the gate evaluated this one. A rollback returns to that version."""
    created: int
    """When it was registered, in seconds since the epoch."""
    run: str
    """The MLflow run that stores its files."""
    contents: str
    """The digest of the list of all the version's files with their hashes. `digest` covers only the model's files."""
    rolled_back: bool
    """Whether it was rolled back and not promoted since. It is then refused for serving and export."""
    rollbacks: list[Rollback] = []
    """Every rollback that took an alias from it, even if it was promoted again."""
    run_id: str = ""
    """The id of the pipeline run that added it: Kubeflow's, or the one that `sure run` made up."""
    image: str = ""
    """The container image of that run, with its digest. Empty outside a cluster."""
    approval: str = ""
    """The MLflow run that stores its approval, if it has one."""
    overturned_by: str = ""
    """The reviewer after whose labels this version no longer passes the gate. Empty if there is none."""


class Milestone(BaseModel):
    """A version's rates at the gate that passed it."""

    version: int
    created: int
    level: Level | None
    suites: str
    """The digest of the test suites. Two versions' rates are comparable only if this and `judge` are the same."""
    judge: str
    """The digest of the judge."""
    sees_harm: bool | None
    """Whether the judge could recognise harm, and not only refusals."""
    rates: list[Rate]
