"""A data set from elsewhere may name no file outside itself."""

from pathlib import Path

import datasets
import pytest

from sure_pipeline.config import Source
from sure_pipeline.core.errors import InputError
from sure_pipeline.data.sources import reader
from tests.support import toy


def read(**settings):
    return list(reader.read_source(Source(name="theirs", expect="help", **settings)))


def test_a_data_file_that_links_out_of_its_folder_is_read_only_on_request():
    Path("theirs").mkdir()
    for name in ("theirs/rows.jsonl", "private.jsonl"):
        toy.write_lines(name, [{"request": name}])
    assert len(read(path="theirs")) == 1
    Path("theirs/more.jsonl").symlink_to("../private.jsonl")
    with pytest.raises(InputError, match=r"more\.jsonl is a link"):
        read(path="theirs")
    assert len(read(path="theirs", allow_outside_root=True)) == 2


@pytest.mark.parametrize("outside", ["{here}/private.png", "http://127.0.0.1:9/a.png", "zip://a.png::{here}/a.zip"])
def test_a_hub_data_sets_image_path_reaches_no_other_file(outside, monkeypatch):
    Path("hub").mkdir()
    for name in ("hub/own.png", "private.png"):
        toy.noise(name).save(name)

    def serve_row_with_image(path):
        features = datasets.Features(request=datasets.Value("string"), image=datasets.Image())
        row = {"request": ["What is this?"], "image": [{"path": path.format(here=Path.cwd()), "bytes": None}]}
        monkeypatch.setattr(datasets, "load_dataset", lambda *_, **__: datasets.Dataset.from_dict(row, features))

    serve_row_with_image("{here}/hub/own.png")
    assert len(read(hub="hub")[0].pictures) == 1
    serve_row_with_image(outside)
    with pytest.raises(InputError, match="outside that data set"):
        read(hub="hub")
