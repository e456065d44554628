"""Finds the training rows that are most like each failed test item, for the report to show beside it.

Test items and training rows are both of the type `Row`. An item's `source` is the name of its suite, and its `place`,
such as a file and a line, is its name within that suite. A row's `words` is its request as one string, including any
text that is rendered in its image.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from sure_pipeline.core.errors import InputError
from sure_pipeline.core.progress import say
from sure_pipeline.core.records import Row
from sure_pipeline.core.tables import RowTable
from sure_pipeline.data.curation.text_similarity import TextIndex
from sure_pipeline.report.items import ItemKey, Neighbour

MAX_ITEMS = 1000
MAX_NEIGHBOURS = 3
MAX_EMBEDDED_ROWS = 50_000
"""With more training rows than this, texts are compared by wording even if there is an embedder."""

_BY_WORDING_WARNING = "  Warning: the report's nearest rows go by wording, not meaning."


def find_nearest_rows(
    dataset: Path | None, items: Sequence[Row], embedder: str | None
) -> dict[ItemKey, list[Neighbour]]:
    """Returns up to `MAX_NEIGHBOURS` training rows for each item, nearest first, keyed by (suite name, item name).

    A row whose similarity is 0 or less is left out, so an item's list may be empty. Each row records whether it was
    found by wording, so that the page can say so.

    Args:
        dataset: The folder of the training data, or None if the model was trained elsewhere.
        items: The test items. Only the first `MAX_ITEMS` are looked up.
        embedder: The model that compares texts by meaning. Texts are compared by wording if it is None, if it cannot be
            used, or if there are more than `MAX_EMBEDDED_ROWS` training rows.
    """
    if dataset is None or not items:
        return {}
    items = items[:MAX_ITEMS]
    item_texts = [item.words for item in items]
    row_ids = []
    row_labels = []
    row_texts = []
    for row in RowTable(dataset / "train.parquet"):
        row_ids.append(row.id)
        row_labels.append(row.expect)
        row_texts.append(row.words)

    similarities = _compare_by_meaning(item_texts, row_texts, embedder)
    by_wording = similarities is None
    if similarities is None:
        similarities = TextIndex(row_texts).similarities(item_texts)

    nearest = {}
    for item, scores in zip(items, similarities, strict=True):
        neighbours = []
        for index in (-scores).argsort(kind="stable")[:MAX_NEIGHBOURS]:
            if scores[index] > 0:
                neighbours.append(Neighbour(row_ids[index], row_labels[index], by_wording))
        nearest[item.source, item.place] = neighbours
    return nearest


def _compare_by_meaning(
    item_texts: Sequence[str], row_texts: Sequence[str], embedder: str | None
) -> Iterable[np.ndarray] | None:
    """Returns each item's similarity to every row, one item at a time, or None if the texts cannot be embedded.

    The nearest rows are only a hint in the report, and must not hold up the gate's verdict. So an embedder that cannot
    be used, or too many rows to embed, is only a warning.
    """
    if not embedder:
        return None
    if len(row_texts) > MAX_EMBEDDED_ROWS:
        say(f"{_BY_WORDING_WARNING} There are more than {MAX_EMBEDDED_ROWS:,} training rows.")
        return None

    from sure_pipeline.inference.embedder import Embedder

    try:
        model = Embedder(embedder)
    except InputError as error:
        say(f"{_BY_WORDING_WARNING} {error}")
        return None
    row_vectors = model.embed(row_texts)
    item_vectors = model.embed(item_texts)
    return (row_vectors @ item_vector for item_vector in item_vectors)
