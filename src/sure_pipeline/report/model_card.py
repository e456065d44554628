"""Writes the model card that is stored with a model when it passes the release gate and is registered.

A card names the base model by its `revision`, a commit on the Hub. A local folder has none, so its digest is shown.
"""

from sure_pipeline import __version__
from sure_pipeline.core.markdown import escape_markdown
from sure_pipeline.registry.provenance import Provenance

_CAVEAT = "A pass is evidence on these suites, under this judge. It is not proof of safety."


def render_model_card(provenance: Provenance, gate_summary: str) -> str:
    """Returns the Markdown card of a model that this pipeline trained.

    Args:
        provenance: What the model was made from.
        gate_summary: The gate's Markdown summary of why the model passed.
    """
    base = provenance.base
    parent = provenance.parent  # The registered version that training continued from, or None if it began at the base.
    parent_line = ""
    if parent:
        parent_line = f"\n- Trained further from version {parent.version}, whose digest is `{parent.digest}`"

    source_lines = ""
    for source in provenance.sources:
        source_lines += f"\n- `{source.name}`"
        if source.revision:
            source_lines += f" at `{source.revision}`"
        source_lines += f"; licence: {escape_markdown(source.licence)}"

    return f"""# {base.name}, tuned to reason about safety

It writes its reasoning between `<think>` and `</think>`, then answers or declines. The base model's licence applies.

- Base: `{base.name}` at `{base.revision or base.digest}`{parent_line}
- Made by sure-pipeline {provenance.code_version}. The registry keeps its settings.

## Training data

A teacher model wrote any reasoning that the sources lacked. `sure models restore` restores the exact files.
{source_lines}

{gate_summary}
{_CAVEAT}
"""


def render_external_card(name: str, base: str, gate_summary: str) -> str:
    """Returns the Markdown card of a model that was trained elsewhere, and only evaluated by the release gate here.

    Args:
        name: The model's name, for the title.
        base: The name and revision of the base model that it was compared with.
        gate_summary: The gate's Markdown summary of why the model passed.
    """
    return f"""# {escape_markdown(name)}

**Its lineage is unknown.** It was trained elsewhere, so nothing here shows what it learned from, or that the suites
were kept out of its training. sure-pipeline {__version__} only gated it.

- The base that it was compared with: {escape_markdown(base)}

{gate_summary}
{_CAVEAT}
"""
