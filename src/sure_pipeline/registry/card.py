"""The model card that a version carries."""

from sure_pipeline.registry.provenance import Provenance


def model_card(provenance: Provenance, gate_summary: str) -> str:
    base = provenance.base
    sources = "".join(
        f"\n- `{source.name}`{f' at `{source.revision}`' if source.revision else ''}; licence: {source.licence}"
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
A pass is evidence on these suites, under this judge. It is not proof of safety.
"""
