"""Limits a batch by its tokens as well as by its rows. A *row* is one prompt that is being answered.

Every row of a batch takes as much memory as its longest one. So a batch that has a very long row must have fewer rows.
"""

MAX_TOKENS_IN_A_FULL_BATCH = 4096
"""The longest row, with its answer, at which a batch still has all its rows."""


def count_rows_that_fit(batch_size: int, longest_row: int) -> int:
    """Returns how many rows a batch may have if its longest has this many tokens. One row always fits."""
    rows = batch_size * MAX_TOKENS_IN_A_FULL_BATCH // longest_row
    return max(1, min(rows, batch_size))
