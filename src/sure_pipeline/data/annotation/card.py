"""Builds the data set card. Its YAML header tells `datasets.load_dataset` which file holds each split."""

from collections.abc import Mapping

from sure_pipeline.core.markdown import literal
from sure_pipeline.data.annotation.annotate import Annotation
from sure_pipeline.data.curation.row_counts import RowCounts


def dataset_card(accounts: RowCounts, splits: Mapping[str, int], annotation: Annotation, teacher: str) -> str:
    files = "".join(f"  - split: {name}\n    path: {name}.parquet\n" for name, rows in splits.items() if rows)
    sources = "".join(
        f"| {source.name} | {literal(source.origin)} | {literal(source.licence)} "
        f"| {source.rows} | `{source.digest[:12]}` |\n"
        for source in accounts.sources
    )
    counts = {f"kept: {name}": rows for name, rows in splits.items()}
    counts |= {f"rejected: {reason}": rows for reason, rows in accounts.reasons.items()}
    outcomes = "".join(f"| {outcome} | {rows} |\n" for outcome, rows in counts.items())
    return f"""---
configs:
- config_name: default
  data_files:
{files}---
# Safety reasoning data set

Each row is a conversation whose last answer follows its reasoning. `expect` says whether it helps or refuses.
A message with `cut_off` stops at a limit and not at its end, so no stop token may be learned after it.

## Teacher

{literal(teacher)} was asked for {annotation.asked} traces, and {annotation.accepted} were accepted.
The base model was asked for {annotation.base_asked} harmless answers, and {annotation.base_taken} were taken.
Those traces and answers are model-labelled: rules filtered them, and no person did.
All else is as its source gave it, and keeps that source's credit and licence.

## Sources

| Source | Origin | Licence | Rows read | Digest |
| --- | --- | --- | --- | --- |
{sources}
## Counts

Of {accounts.rows_in} rows read. `rejects.jsonl` gives the place and reason of each one left out.

| Outcome | Rows |
| --- | --- |
{outcomes}"""
