"""Defines what a registered model version records of the pipeline run that trained it: its `lineage/run.json`."""

from pydantic import BaseModel, JsonValue

from sure_pipeline.models.pins import ModelPin


class SourceRecord(BaseModel, extra="allow"):
    """A data source's settings as they were stored, including any keys that this package has since dropped."""

    name: str
    revision: str | None
    licence: str


class Parent(BaseModel, frozen=True):
    """The version whose adapter was trained further."""

    version: int
    digest: str


class Provenance(BaseModel):
    """The code, settings, base model and data that a version was trained with."""

    code_version: str
    code: dict[str, str]
    """The digest of each stage's source code."""
    params: dict[str, JsonValue]
    """The run's settings, with the defaults filled in."""
    base: ModelPin
    sources: tuple[SourceRecord, ...]
    """The data sources, each pinned to the revision that was read."""
    source_digests: dict[str, str]
    """The digest of each data source, by its name."""
    parent: Parent | None = None
    run_id: str = ""
    image: str = ""
    """The container image of the run. Empty outside a cluster."""
