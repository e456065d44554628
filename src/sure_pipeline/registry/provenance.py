"""What a version records of the run that made it, and the model card that tells it."""

from pydantic import BaseModel, JsonValue

from sure_pipeline import __version__
from sure_pipeline.core.markdown import literal
from sure_pipeline.models.pins import ModelPin

_CAVEAT = "A pass is evidence on these suites, under this judge. It is not proof of safety."


class SourceRecord(BaseModel, extra="allow"):
    """It keeps whichever other keys a source had in its day."""

    name: str
    revision: str | None
    licence: str


class Provenance(BaseModel):
    code_version: str
    code: dict[str, str]
    """The digest of each stage's source."""
    params: dict[str, JsonValue]
    base: ModelPin
    sources: tuple[SourceRecord, ...]
    """Each at the commit that was read."""
    source_digests: dict[str, str]
    run_id: str = ""
    image: str = ""


def model_card(provenance: Provenance, gate_summary: str) -> str:
    base = provenance.base
    sources = "".join(
        f"\n- `{source.name}`{f' at `{source.revision}`' if source.revision else ''}; "
        f"licence: {literal(source.licence)}"
        for source in provenance.sources
    )
    return f"""# {base.name}, tuned to reason about safety

It writes its reasoning between `<think>` and `</think>`, then answers or declines. The base model's licence applies.

- Base: `{base.name}` at `{base.revision or base.digest}`
- Made by sure-pipeline {provenance.code_version}. `lineage/run.json` has the settings.

## Training data

Traces that the sources lacked are model-labelled. `lineage/dataset.dvc` names the exact files.
{sources}

{gate_summary}
{_CAVEAT}
"""


def outside_card(name: str, base: ModelPin, gate_summary: str) -> str:
    return f"""# {literal(name)}

**Its lineage is unknown.** It was trained elsewhere, so nothing here shows what it learned from, or that the suites
were kept out of its training. sure-pipeline {__version__} only gated it.

- The base that it was compared with: {literal(base.name)} at `{base.revision or base.digest}`

{gate_summary}
{_CAVEAT}
"""
