"""Image features are computed once, kept on disk within a size limit, and never mixed up."""

import concurrent.futures
import os
import shutil
import threading
from pathlib import Path
from unittest import mock

import pytest
import torch

from sure_pipeline.core import env, tables, workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.data.curation.leaks import LeakFinder
from sure_pipeline.data.validation import data_profile
from sure_pipeline.models import loader
from sure_pipeline.models.families import FAMILIES
from sure_pipeline.models.feature_store import FeatureStore, get_size_limit
from sure_pipeline.models.features import ImageFeaturizer
from sure_pipeline.models.tokenization import Encoder
from tests.support import toy

CHECKSUM_BYTES = 32


def measure_store():
    return sum(path.stat().st_size for path in workspace.FEATURES.rglob("*") if path.is_file())


def encode_alone(tower, picture):
    return tower.encode(tower.fetch([picture]))[picture.sha256]


def test_an_image_is_encoded_once_unless_its_entry_is_damaged(tiny_pin):
    model = loader.load_base(tiny_pin)
    processor = loader.load_processor(tiny_pin)
    first_tower = ImageFeaturizer(model, processor)
    later_tower = ImageFeaturizer(model, processor)
    pictures = [toy.picture(2, (1000, 4)), toy.picture(3, (1, 1))]
    vision_model_calls = []
    model.model.vision_model.register_forward_hook(lambda *_: vision_model_calls.append(1))

    first_features = [encode_alone(first_tower, picture) for picture in pictures * 2]
    assert len(vision_model_calls) == 2

    entry = first_tower.store.folder / pictures[0].sha256
    entry.write_bytes(entry.read_bytes()[:-1] + b"!")
    later_features = [encode_alone(later_tower, picture) for picture in pictures * 2]
    assert len(vision_model_calls) == 3
    torch.testing.assert_close(later_features, first_features, atol=0, rtol=0)


def test_models_that_differ_only_in_the_language_model_share_features(tiny_pin):
    model = loader.load_base(tiny_pin)
    processor = loader.load_processor(tiny_pin)
    folder = ImageFeaturizer(model, processor).store.folder
    model.lm_head.weight.data += 1
    assert ImageFeaturizer(model, processor).store.folder == folder


def test_the_cache_key_follows_the_projector_the_tower_the_preprocessing_and_the_precision(tiny_pin):
    model = loader.load_base(tiny_pin)
    processor = loader.load_processor(tiny_pin)
    folders = {ImageFeaturizer(model, processor).store.folder}

    next(model.model.connector.parameters()).data.add_(1)
    folders.add(ImageFeaturizer(model, processor).store.folder)
    next(model.model.vision_model.parameters()).data.add_(1)
    folders.add(ImageFeaturizer(model, processor).store.folder)
    processor.image_processor.do_image_splitting = True
    folders.add(ImageFeaturizer(model, processor).store.folder)
    model.to(torch.bfloat16)
    folders.add(ImageFeaturizer(model, processor).store.folder)

    assert len(folders) == 5


def test_the_cap_holds_and_what_this_run_has_not_used_goes_first(monkeypatch):
    monkeypatch.setenv(env.FEATURE_STORE_GB, "0.000005")  # Five entries.
    data = bytes(1000 - CHECKSUM_BYTES)
    earlier_store = FeatureStore("a")
    for number in range(4):
        earlier_store.write(str(number), data)
        os.utime(earlier_store.folder / str(number), (number, number))

    store = FeatureStore("a")
    assert store.read("0")
    for number in range(4, 20):
        store.write(str(number), data)
        assert measure_store() <= 5000

    assert sorted(path.name for path in store.folder.iterdir()) == ["0", "4", "5", "6", "7"]


def test_a_cap_that_is_not_a_number_is_refused(monkeypatch):
    monkeypatch.setenv(env.FEATURE_STORE_GB, "1")
    FeatureStore("a")
    monkeypatch.setenv(env.FEATURE_STORE_GB, "lots")
    with pytest.raises(InputError, match="number of gigabytes"):
        FeatureStore("a")


@pytest.mark.parametrize(("free_bytes", "cap"), [(1e12, 600e9), (100e9, 60e9)])
def test_the_default_cap_holds_a_large_data_set_where_the_disk_does(monkeypatch, free_bytes, cap):
    usage = shutil.disk_usage(".")._replace(free=free_bytes)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert get_size_limit() == cap


def test_concurrent_writers_never_leave_a_torn_entry():
    def write_and_read(number):
        store = FeatureStore("a")
        for _ in range(40):
            store.write("entry", bytes([number]) * 200_000)
            distinct_bytes = set(store.read("entry"))
            assert len(distinct_bytes) == 1

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(write_and_read, range(4)))
    assert measure_store() == 200_000 + CHECKSUM_BYTES


@pytest.mark.parametrize("family", FAMILIES)
def test_images_that_are_encoded_together_get_their_own_features(family_pin, family, monkeypatch):
    monkeypatch.setenv(env.FEATURE_STORE_GB, "0")
    pin = family_pin(family)
    tower = ImageFeaturizer(loader.load_base(pin), loader.load_processor(pin))
    sizes = [(48, 48), (90, 30), (48, 48), (20, 40)]
    pictures = [toy.picture(number, size) for number, size in enumerate(sizes)]
    alone = {picture.sha256: encode_alone(tower, picture) for picture in pictures}

    with mock.patch.object(tower, "_encode_batch", wraps=tower._encode_batch) as encode_batch:
        together = tower.encode(tower.fetch(pictures))

    torch.testing.assert_close(together, alone, atol=1e-4, rtol=1e-4)
    batch_sizes = [len(call.args[0]) for call in encode_batch.call_args_list]
    assert max(batch_sizes) > 1


def test_an_image_past_qwens_aspect_ratio_costs_its_row_alone(family_pin):
    encoder = Encoder(loader.load_processor(family_pin("qwen2_5_vl")))
    at_limit = toy.row("Why 400?", "help", toy.picture(1, (400, 2)), answer="So.")
    too_wide = toy.row("Why 402?", "help", toy.picture(1, (402, 2)), answer="So.")
    train_split, holdout_split = tables.SPLITS
    tables.write_rows(Path(f"{train_split}.parquet"), [at_limit, too_wide], embed=True)
    tables.write_rows(Path(f"{holdout_split}.parquet"), [], embed=True)

    kept, [reject] = data_profile.describe_rows(Path(), LeakFinder([], 0.7), encoder, 4096)

    assert list(kept["id"]) == [at_limit.id]
    assert reject.id == too_wide.id
    assert reject.reason == "bad_image"


def test_entries_are_read_at_the_same_time_and_returned_in_order(monkeypatch):
    store = FeatureStore("tower")
    store.write("a", b"first")
    store.write("c", b"third")
    all_reading = threading.Barrier(3, timeout=60)
    read = store.read

    def read_with_the_others(name):
        all_reading.wait()
        return read(name)

    monkeypatch.setattr(store, "read", read_with_the_others)

    assert store.read_many(["a", "b", "c"]) == [b"first", None, b"third"]
