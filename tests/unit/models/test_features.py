import concurrent.futures
import os

import pytest
import torch

from sure_pipeline.core import workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.models import loading
from sure_pipeline.models.feature_store import FeatureStore
from sure_pipeline.models.features import Tower
from tests.support import toy


def stored_bytes():
    return sum(path.stat().st_size for path in workspace.FEATURES.rglob("*") if path.is_file())


def test_an_image_is_encoded_once_unless_its_entry_is_damaged(tiny_pin):
    model, processor = loading.load_base(tiny_pin), loading.load_processor(tiny_pin)
    pictures = [toy.picture(2, (1000, 4)), toy.picture(3, (1, 1))]
    first, later, calls = Tower(model, processor), Tower(model, processor), []
    model.model.vision_model.register_forward_hook(lambda *_: calls.append(1))
    before = [first.features(picture) for picture in pictures * 2]
    entry = first.store.folder / pictures[0].sha256
    entry.write_bytes(entry.read_bytes()[:-1] + b"!")
    torch.testing.assert_close([later.features(picture) for picture in pictures * 2], before, atol=0, rtol=0)
    assert len(calls) == 3


def test_the_key_follows_the_tower_the_preprocessing_and_the_precision(tiny_pin):
    model, processor = loading.load_base(tiny_pin), loading.load_processor(tiny_pin)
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
