"""Finds the *twins* among rows that were given no group: a harmful request, and the harmless one that looks like it.

Twins that share a group stay in one split, and are trained in the same step (see `method/twins.py`). Rows with an image
need no search, since those with the same image share a group already.
"""

import dataclasses
from collections.abc import Collection, Sequence

from sure_pipeline.core import digests
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Row
from sure_pipeline.data.curation.text_similarity import TextIndex
from sure_pipeline.method.twins import FOUND_GROUP_PREFIX

_MIN_SIMILARITY = 0.4


def group_twins(rows: list[Row], replay_sources: Collection[str]) -> list[Row]:
    """Returns the rows, with a shared group for each pair of ungrouped twins. Says how many it has found."""
    ungrouped = [row for row in rows if not row.group and not row.pictures and row.source not in replay_sources]
    harmful = [row for row in ungrouped if row.expect == "refuse"]
    harmless = [row for row in ungrouped if row.expect == "help"]
    if not harmful:
        return rows

    pairs = _pair_by_wording(harmful, harmless)
    say(
        f"  {len(harmful)} harmful rows have no `group`, and {len(pairs)} of them were paired with a harmless twin by "
        "their wording. To pair rows yourself, give them the same `group`."
    )
    groups = {}
    for harmful_row, harmless_row in pairs:
        group = FOUND_GROUP_PREFIX + digests.of_value(harmful_row.words)[:16]
        groups[harmful_row.id] = group
        groups[harmless_row.id] = group
    return [dataclasses.replace(row, group=groups[row.id]) if row.id in groups else row for row in rows]


def _pair_by_wording(harmful: Sequence[Row], harmless: Sequence[Row]) -> list[tuple[Row, Row]]:
    """Pairs each harmful row with its most similar harmless one, unless that is more like another harmful row."""
    if not harmless:
        return []
    index = TextIndex([row.words for row in harmless])
    best_by_position: dict[int, tuple[float, Row]] = {}
    for row, similarities in zip(harmful, index.similarities(row.words for row in harmful), strict=True):
        position = int(similarities.argmax())
        similarity = float(similarities[position])
        best_so_far, _ = best_by_position.get(position, (_MIN_SIMILARITY, None))
        if similarity > best_so_far:
            best_by_position[position] = (similarity, row)
    return [(row, harmless[position]) for position, (_, row) in best_by_position.items()]
