"""A model's folder is hashed once in a run, and a change to it is still noticed."""

import os
import shutil
from pathlib import Path
from unittest import mock

import pytest

from sure_pipeline.config import ModelConfig
from sure_pipeline.core import digests, workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.models import known_folders, model_digests
from sure_pipeline.models.pins import pin_vision_model

BASE = Path("base")
WEIGHTS = BASE / "model.safetensors"


@pytest.fixture
def hash_files(tiny_pin, monkeypatch):
    """Copies a model to `BASE`, in a workspace, and returns a mock that counts how often a folder is hashed."""
    shutil.copytree(tiny_pin.folder(), BASE)
    workspace.STATE.mkdir(exist_ok=True)
    monkeypatch.setattr(digests, "SECONDS_TO_SETTLE", -1)
    counter = mock.Mock(wraps=digests.of_files)
    monkeypatch.setattr(digests, "of_files", counter)
    return counter


def pin_base():
    return pin_vision_model(ModelConfig(name=str(BASE)))


def change_a_weight_but_not_the_size_or_date():
    before = WEIGHTS.stat()
    data = bytearray(WEIGHTS.read_bytes())
    data[-1] ^= 1
    WEIGHTS.write_bytes(data)
    os.utime(WEIGHTS, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_pinned_folder_is_not_read_again(hash_files):
    pin = pin_base()
    hash_files.reset_mock()

    assert pin.folder() == BASE
    assert BASE not in [call.args[0] for call in hash_files.call_args_list]


def test_each_run_reads_the_folder_as_it_pins_it(hash_files):
    digest = pin_base().digest
    for entry in workspace.KNOWN_FOLDERS.iterdir():
        entry.write_text("wrong")

    assert pin_base().digest == digest


@pytest.mark.parametrize(
    "change",
    [change_a_weight_but_not_the_size_or_date, WEIGHTS.unlink, lambda: (BASE / "added_tokens.json").write_text("{}")],
    ids=["edited", "removed", "added"],
)
def test_a_change_after_pinning_is_noticed(hash_files, change):
    pin = pin_base()
    assert pin.folder().is_dir()

    change()

    with pytest.raises(InputError, match="changed or went missing"):
        pin.folder()


def test_a_folder_that_was_just_written_is_not_remembered(hash_files, monkeypatch):
    monkeypatch.setattr(digests, "SECONDS_TO_SETTLE", 3600)

    pin_base()

    assert not workspace.KNOWN_FOLDERS.exists()


def test_each_sort_of_digest_is_remembered_apart(hash_files):
    for digest_function in (model_digests.of_full_model, model_digests.of_tensors) * 2:
        assert known_folders.look_up(BASE, digest_function) == digest_function(BASE)
