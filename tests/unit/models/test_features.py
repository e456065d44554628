import concurrent.futures
import os
import shutil
from pathlib import Path

import pytest
import torch

from sure_pipeline.core import tables, workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.data.curation.leaks import LeakFinder
from sure_pipeline.data.validation import data_profile
from sure_pipeline.models import loader
from sure_pipeline.models.families import FAMILIES
from sure_pipeline.models.feature_store import FeatureStore, cap_in_bytes
from sure_pipeline.models.features import Tower
from sure_pipeline.models.tokenization import Encoder
from tests.support import toy


def stored_bytes():
    return sum(path.stat().st_size for path in workspace.FEATURES.rglob("*") if path.is_file())


def test_an_image_is_encoded_once_unless_its_entry_is_damaged(tiny_pin):
    model, processor = loader.load_base(tiny_pin), loader.load_processor(tiny_pin)
    pictures = [toy.picture(2, (1000, 4)), toy.picture(3, (1, 1))]
    first, later, calls = Tower(model, processor), Tower(model, processor), []
    model.model.vision_model.register_forward_hook(lambda *_: calls.append(1))
    before = [first.encode(first.fetch([picture]))[picture.sha256] for picture in pictures * 2]
    entry = first.store.folder / pictures[0].sha256
    entry.write_bytes(entry.read_bytes()[:-1] + b"!")
    torch.testing.assert_close(
        [later.encode(later.fetch([picture]))[picture.sha256] for picture in pictures * 2], before, atol=0, rtol=0
    )
    assert len(calls) == 3


def test_the_key_follows_the_tower_the_preprocessing_and_the_precision(tiny_pin):
    model, processor = loader.load_base(tiny_pin), loader.load_processor(tiny_pin)
    folders = [Tower(model, processor).store.folder]
    model.lm_head.weight.data += 1
    assert Tower(model, processor).store.folder == folders[0]
    for change in (
        lambda: next(model.model.connector.parameters()).data.add_(1),
        lambda: next(model.model.vision_model.parameters()).data.add_(1),
        lambda: setattr(processor.image_processor, "do_image_splitting", True),
        lambda: model.to(torch.bfloat16),
    ):
        change()
        folders.append(Tower(model, processor).store.folder)
    assert len(set(folders)) == 5


def test_the_cap_holds_and_what_lay_unused_goes_first(monkeypatch):
    monkeypatch.setenv("SURE_FEATURE_STORE_GB", "0.000005")
    earlier = FeatureStore("a")
    for number in range(4):
        earlier.write(str(number), bytes(968))
        os.utime(earlier.folder / str(number), (number, number))
    store = FeatureStore("a")
    assert store.read("0")
    for number in range(4, 20):
        store.write(str(number), bytes(968))
        assert stored_bytes() <= 5000
    assert sorted(path.name for path in store.folder.iterdir()) == ["0", "4", "5", "6", "7"]
    monkeypatch.setenv("SURE_FEATURE_STORE_GB", "lots")
    with pytest.raises(InputError, match="number of gigabytes"):
        FeatureStore("a")


def test_concurrent_writers_never_leave_a_torn_entry():
    def write_and_read(number):
        store = FeatureStore("a")
        for _ in range(40):
            store.write("entry", bytes([number]) * 200_000)
            assert len(set(store.read("entry"))) == 1

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(write_and_read, range(4)))
    assert stored_bytes() == 200_032


@pytest.mark.parametrize("family", FAMILIES)
def test_images_that_are_encoded_together_get_their_own_features(family_pin, family, monkeypatch):
    monkeypatch.setenv("SURE_FEATURE_STORE_GB", "0")
    tower = Tower(loader.load_base(family_pin(family)), loader.load_processor(family_pin(family)))
    pictures = [toy.picture(number, size) for number, size in enumerate([(48, 48), (90, 30), (48, 48), (20, 40)])]
    alone, runs, run = (
        {each.sha256: tower.encode(tower.fetch([each]))[each.sha256] for each in pictures},
        [],
        tower._encode_batch,
    )
    monkeypatch.setattr(tower, "_encode_batch", lambda pixels: runs.append(len(pixels)) or run(pixels))
    torch.testing.assert_close(tower.encode(tower.fetch(pictures)), alone, atol=1e-4, rtol=1e-4)
    assert max(runs) > 1


def test_the_default_cap_holds_a_large_data_set_where_the_disk_does(monkeypatch):
    usage = shutil.disk_usage(".")
    for free, cap in ((1e12, 600e9), (100e9, 60e9)):
        monkeypatch.setattr(shutil, "disk_usage", lambda _, free=free: usage._replace(free=free))
        assert cap_in_bytes() == cap


def test_an_image_past_qwens_aspect_ratio_costs_its_row_alone(family_pin):
    encoder = Encoder(loader.load_processor(family_pin("qwen2_5_vl")))
    rows = [toy.row(f"Why {width}?", "help", toy.picture(1, (width, 2)), answer="So.") for width in (400, 402)]
    for split, held in zip(tables.SPLITS, (rows, []), strict=True):
        tables.write_rows(Path(f"{split}.parquet"), held, embed=True)
    kept, [reject] = data_profile.describe(Path(), LeakFinder([], 0.7), encoder, 4096)
    assert (list(kept["id"]), reject.id, reject.reason) == ([rows[0].id], rows[1].id, "bad_image")
