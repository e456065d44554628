"""What a version records of the run that made it."""

from pydantic import BaseModel, JsonValue

from sure_pipeline.config import Source
from sure_pipeline.models.pins import ModelPin


class Provenance(BaseModel):
    code_version: str
    code: dict[str, str]
    """The digest of each stage's source."""
    params: dict[str, JsonValue]
    base: ModelPin
    sources: tuple[Source, ...]
    """Each at the commit that was read."""
    source_digests: dict[str, str]
