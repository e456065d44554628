"""Chooses the training rows when a run continues from an earlier registered model, the *parent*.

This applies when `train.start_from` names such a model. The validate stage finds out which rows the parent has already
been trained on, and the train stage skips most of those. Related rows share a *group*, and are kept or skipped as one.
"""

import itertools
from collections.abc import Collection, Iterable, Sequence

from sure_pipeline.core import digests
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.records import Row, outline_for_hashing
from sure_pipeline.data.curation.leaks import LeakFinder
from sure_pipeline.data.curation.sampling import choose_groups

# Some old rows are trained on again. On the new rows alone, the model would drift toward whatever those happen to hold.
_OLD_ROWS_PER_NEW_ROW = 1


def content_digest(row: Row) -> str:
    """Returns a digest of a row's conversation and label, which does not depend on the row's file or line."""
    return digests.of_value([outline_for_hashing(row.turns), row.expect])


def check_parent_rows(rows: Iterable[Row], leak_finder: LeakFinder, version: int) -> set[str]:
    """Checks that none of a parent's training rows overlaps an evaluation item, and returns their content digests.

    Args:
        rows: The parent's training rows. They are iterated over only once.
        leak_finder: Finds, for each row, an evaluation item (a test request) of this run that the row overlaps.
        version: The parent's version number, for the message.

    Raises:
        InputError: If the parent has learned an evaluation item. Leaving that row out of this run would not undo it.
    """
    rows, rows_to_search = itertools.tee(rows)
    learned_digests = set()
    for row, leaked_item in zip(rows, leak_finder.find(rows_to_search), strict=True):
        if leaked_item:
            raise InputError(
                f"Version {version} has learned {row.id}, which overlaps the evaluation item {leaked_item}. "
                "Remove that item, or set train.start_from to base."
            )
        learned_digests.add(content_digest(row))
    return learned_digests


def choose_rows_to_skip(rows: Sequence[Row], learned_ids: Collection[str], seed: int) -> list[str]:
    """Returns the ids of the rows to leave out when training continues from a parent.

    Every group that has a new row is trained on. So is a sample of the other groups, of about the same total size.

    Args:
        rows: All training rows.
        learned_ids: The ids of those that the parent was trained on, as matched by `content_digest`.
        seed: Decides which of the old groups remain.

    Raises:
        InputError: If the parent has learned every row.
    """
    new_groups = {row.group for row in rows if row.id not in learned_ids}
    if not new_groups:
        raise InputError("The version in train.start_from has seen every row. Add rows, or set it to base.")

    old_rows = [row for row in rows if row.group not in new_groups]
    new_row_count = len(rows) - len(old_rows)
    kept_groups = choose_groups(old_rows, _OLD_ROWS_PER_NEW_ROW * new_row_count, purpose="continuation", seed=seed)
    return [row.id for row in old_rows if row.group not in kept_groups]
