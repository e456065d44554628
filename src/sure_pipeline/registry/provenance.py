"""Defines what a registered model version records of the pipeline run that trained it: its `lineage/run.json`."""

from pydantic import BaseModel, JsonValue

from sure_pipeline.core.git import GitState
from sure_pipeline.models.pins import ModelPin


class SourceRecord(BaseModel, extra="allow"):
    """A data source's settings as they were stored, including any keys that this package has since dropped."""

    name: str
    revision: str | None
    """The commit that was read, for a source on the Hub or in a DVC repository. None for a local path."""
    licence: str


class Parent(BaseModel, frozen=True):
    """The registered version whose adapter was the starting point of training: its number, and its model's digest."""

    version: int
    digest: str


class Provenance(BaseModel):
    """The code, settings, base model and data that a version was trained with."""

    code_version: str
    """The version of this package."""
    code: dict[str, str]
    """The digest of each stage's source code."""
    params: dict[str, JsonValue]
    """The run's settings, with the defaults filled in."""
    base: ModelPin
    """The model that was fine-tuned, at an exact commit or digest."""
    sources: tuple[SourceRecord, ...]
    """The data sources, each pinned to the revision that was read."""
    source_digests: dict[str, str]
    """The digest of each data source, by its name."""
    parent: Parent | None = None
    """None unless `train.start_from` named a version to continue from."""
    run_id: str = ""
    """The id of the pipeline run, not of an MLflow run. It and the fields below are filled in at registration."""
    image: str = ""
    """The container image of the run. Empty outside a cluster."""
    git: GitState | None = None
    """The workspace's commit. None outside git, or if an earlier release of this package registered the version."""
    started_by: str = ""
    """Who or what started the run: a login, a CI job, or a Kubeflow run. Nothing checks it."""
    row_digests: dict[str, str] = {}
    """The digests of the rows' content (see `row_digests.py`). Earlier releases of this package recorded none."""
