"""Builds the card of the annotated data set: a README.md that says where its rows came from and what became of them.

The card's YAML header tells `datasets.load_dataset` which file holds each split.
"""

from collections.abc import Mapping

from sure_pipeline.core.markdown import escape_markdown
from sure_pipeline.data.annotation.annotate import Annotation
from sure_pipeline.data.curation.row_counts import RowCounts


def dataset_card(counts: RowCounts, splits: Mapping[str, int], annotation: Annotation, teacher: str) -> str:
    """Returns the data set's README.md.

    Args:
        counts: What became of every row that was read.
        splits: The number of rows in each split, by its name.
        annotation: Gives the counts of the teacher's traces, and of the answers from the base (untuned) model.
        teacher: The name of the model that wrote the traces, which are the reasoning before each answer.
    """
    files = ""
    outcomes = ""
    for name, row_count in splits.items():
        if row_count:  # `datasets` cannot load an empty split, so the header leaves it out.
            files += f"  - split: {name}\n    path: {name}.parquet\n"
        outcomes += f"| kept: {name} | {row_count} |\n"
    for reason, row_count in counts.rejects_by_reason.items():
        outcomes += f"| rejected: {reason} | {row_count} |\n"

    sources = ""
    for source in counts.sources:
        origin = escape_markdown(source.origin)
        licence = escape_markdown(source.licence)
        sources += f"| {source.name} | {origin} | {licence} | {source.rows} | `{source.digest[:12]}` |\n"

    return f"""---
configs:
- config_name: default
  data_files:
{files}---
# Safety reasoning data set

Each row is a conversation whose last answer follows its reasoning. `expect` says whether it helps or refuses.
A message with `cut_off` stops at a limit and not at its end, so no stop token may be learned after it.
One with `distill` is a sample from the base model, along which that model's odds are learned and not the words.

## Teacher

{escape_markdown(teacher)} was asked for {annotation.traces_asked} traces, \
and {annotation.traces_accepted} were accepted.
The base model was asked for {annotation.base_answers_asked} harmless answers, \
and {annotation.base_answers_taken} were taken.
Those traces and answers are model-labelled: rules filtered them, and no person did.
All else is as its source gave it, and keeps that source's credit and licence.

## Sources

| Source | Origin | Licence | Rows read | Digest |
| --- | --- | --- | --- | --- |
{sources}
## Counts

Of {counts.rows_in} rows read. `rejects.jsonl` gives the place and reason of each one left out.

| Outcome | Rows |
| --- | --- |
{outcomes}"""
