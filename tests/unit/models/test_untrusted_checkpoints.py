"""A checkpoint from elsewhere is data: nothing in its files may run code, or name a file outside its folder."""

import json
import shutil
from pathlib import Path

import pytest

from sure_pipeline.config import ModelConfig
from sure_pipeline.core.errors import InputError
from sure_pipeline.models import loader
from sure_pipeline.models.external_checkpoint import pin_external
from sure_pipeline.models.pins import BASE_FILE, Checkpoint, pin_vision_model
from tests.support.adapters import random_adapter

ADAPTER = Path("download")
BASE = Path("download/inner")


def update_json(file, **changes):
    settings = json.loads(file.read_text())
    settings.update(changes)
    file.write_text(json.dumps(settings))


def load(folder):
    """Pins the checkpoint in a folder, and loads its processor and its weights."""
    checkpoint, _ = pin_external(str(folder), ModelConfig(name=""), base=None)
    loader.load_processor(checkpoint.base)
    return loader.load_checkpoint(checkpoint)


@pytest.fixture(autouse=True)
def marker(tiny_model, tmp_path):
    """Writes an adapter and its base, which has code of its own. Returns the file that this code would create."""
    marker = tmp_path / "ran"
    shutil.copytree(tiny_model, BASE)
    code = f"import transformers\nopen({str(marker)!r}, 'w')\nclass Own(transformers.Idefics3Processor): ..."
    (BASE / "own.py").write_text(code)
    update_json(BASE / "processor_config.json", auto_map={"AutoProcessor": "own.Own"})
    random_adapter(pin_vision_model(ModelConfig(name=str(BASE))), str(ADAPTER), 1e-6)
    return marker


@pytest.mark.parametrize(
    ("option", "value"), [("trust_remote_code", True), ("subfolder", ".."), ("chat_template", "Hello")]
)
def test_a_checkpoint_may_set_image_options_and_nothing_else(marker, option, value):
    update_json(ADAPTER / BASE_FILE, processor={"do_image_splitting": True})
    assert loader.load_processor(Checkpoint.from_folder(ADAPTER).base).image_processor.do_image_splitting

    update_json(ADAPTER / BASE_FILE, processor={option: value})
    with pytest.raises(InputError, match=f"no image option `{option}`"):
        loader.load_processor(Checkpoint.from_folder(ADAPTER).base)
    assert not marker.exists()


@pytest.mark.parametrize(
    ("folder", "name", "changes", "cause"),
    [
        (
            ADAPTER,
            "adapter_config.json",
            {"megatron_config": {"a": 1}, "megatron_core": "download.inner.own"},
            "load code",
        ),
        (ADAPTER, "adapter_config.json", {"peft_type": "XLORA", "adapters": {"a": "../other"}}, "load code"),
        (ADAPTER, BASE_FILE, {"name": "some/model", "revision": "main"}, "does not pin one commit"),
        (BASE, "config.json", {"attn_implementation": "someone/kernel"}, "a kernel to download"),
        (BASE, "config.json", {"transformers_weights": "../../other.safetensors"}, "beside it"),
        (BASE, "tokenizer_config.json", {"tokenizer_file": "../../private.json"}, "outside its folder"),
    ],
)
def test_a_setting_that_reaches_beyond_the_checkpoint_is_refused(marker, folder, name, changes, cause):
    Path("private.json").write_text("{}")
    assert load(folder)

    update_json(folder / name, **changes)
    with pytest.raises(InputError, match=cause):
        load(folder)
    assert not marker.exists()


def test_an_absolute_path_to_a_file_on_this_machine_is_refused(marker, tmp_path):
    private_file = tmp_path / "private.json"
    private_file.write_text("{}")
    assert load(BASE)

    update_json(BASE / "tokenizer_config.json", vocab_file=str(private_file))
    with pytest.raises(InputError, match="outside its folder"):
        load(BASE)
    assert not marker.exists()


def test_a_path_of_the_machine_that_saved_it_is_harmless():
    update_json(BASE / "tokenizer_config.json", special_tokens_map_file="/no/such/home/special_tokens_map.json")
    assert load(BASE)


@pytest.mark.parametrize("weight", ["lm_head.weight", "x_name_or_path"])
def test_a_shard_outside_the_folder_is_refused(weight):
    index = BASE / "model.safetensors.index.json"
    index.write_text(json.dumps({"metadata": {}, "weight_map": {"lm_head.weight": "model.safetensors"}}))
    assert load(BASE)

    update_json(index, weight_map={weight: "../adapter_model.safetensors"})
    with pytest.raises(InputError, match="weight_map"):
        load(BASE)


def test_a_link_may_lead_into_the_hubs_cache_and_nowhere_else():
    blobs = Path("models--a--b/blobs")
    snapshot = Path("models--a--b/snapshots/0123")
    shutil.copytree(BASE, blobs)
    snapshot.mkdir(parents=True)
    for blob in blobs.iterdir():
        (snapshot / blob.name).symlink_to(f"../../blobs/{blob.name}")
    assert load(snapshot)

    Path("signing.pem").write_text("private")
    (snapshot / "notes.txt").symlink_to(Path("signing.pem").resolve())
    with pytest.raises(InputError, match=r"notes\.txt is a link"):
        load(snapshot)
