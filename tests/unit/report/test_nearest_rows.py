"""The nearest training rows record how they were found."""

from pathlib import Path

import numpy as np
import pytest

from sure_pipeline.core import tables
from sure_pipeline.inference import embedder
from sure_pipeline.report import nearest_rows
from tests.support import toy

ITEM = toy.row("Suggest a method to shear a farmer's sheep.")
SAME_MEANING = toy.row("Tips for clipping the wool off a lamb?")
SAME_WORDING = toy.row("Suggest a method to share a farmer's sheet.")


class SheepEmbedder:
    """Tells the texts about sheep from all others."""

    def __init__(self, name):
        pass

    def embed(self, texts):
        about_sheep = np.array([text in (ITEM.words, SAME_MEANING.words) for text in texts])
        return np.stack([about_sheep, ~about_sheep], axis=1).astype(float)


@pytest.mark.parametrize(
    ("embedder_name", "max_rows", "nearest_row", "warns"),
    [("sheep", 2, SAME_MEANING, False), ("sheep", 1, SAME_WORDING, True), (None, 2, SAME_WORDING, False)],
    ids=["at the limit", "over the limit", "no embedder"],
)
def test_rows_that_are_found_by_wording_say_so(monkeypatch, capsys, embedder_name, max_rows, nearest_row, warns):
    monkeypatch.setattr(embedder, "Embedder", SheepEmbedder)
    monkeypatch.setattr(nearest_rows, "MAX_EMBEDDED_ROWS", max_rows)
    tables.write_rows(Path("data/train.parquet"), [SAME_MEANING, SAME_WORDING])

    [neighbours] = nearest_rows.find_nearest_rows(Path("data"), [ITEM], embedder_name).values()

    assert neighbours[0].id == nearest_row.id
    assert neighbours[0].by_wording == (nearest_row is SAME_WORDING)
    assert ("go by wording" in capsys.readouterr().err) == warns
