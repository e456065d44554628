"""A checkpoint from elsewhere is data: nothing in its files may run code, or name a file outside its folder."""

import json
import shutil
from pathlib import Path

import pytest

from sure_pipeline.config import ModelConfig
from sure_pipeline.core.errors import InputError
from sure_pipeline.models import loader
from sure_pipeline.models.external_checkpoint import pin_external
from sure_pipeline.models.pins import BASE_FILE, Checkpoint, pin_model
from tests.support.adapters import random_adapter


def edit(file, **changes):
    Path(file).write_text(json.dumps(json.loads(Path(file).read_text()) | changes))


@pytest.fixture
def marker(tiny_model, tmp_path):
    """The file that the code in `download/inner` writes if it is ever imported."""
    shutil.copytree(tiny_model, "download/inner")
    code = f"import transformers\nopen({str(tmp_path / 'ran')!r}, 'w')\nclass Own(transformers.Idefics3Processor): ..."
    Path("download/inner/own.py").write_text(code)
    edit("download/inner/processor_config.json", auto_map={"AutoProcessor": "own.Own"})
    random_adapter(pin_model(ModelConfig(name="download/inner")), "download", 1e-6)
    return tmp_path / "ran"


@pytest.mark.parametrize("option", [{"trust_remote_code": True}, {"subfolder": ".."}, {"chat_template": "Hello"}])
def test_a_checkpoint_may_set_image_options_and_nothing_else(marker, option):
    edit(f"download/{BASE_FILE}", processor={"do_image_splitting": True})
    assert loader.load_processor(Checkpoint.trained(Path("download")).base).image_processor.do_image_splitting
    edit(f"download/{BASE_FILE}", processor=option)
    with pytest.raises(InputError, match=f"no image option `{min(option)}`"):
        loader.load_processor(Checkpoint.trained(Path("download")).base)
    assert not marker.exists()


def load(folder):
    checkpoint, _ = pin_external(folder, ModelConfig(name=""), None)
    return loader.load_processor(checkpoint.base), loader.load_checkpoint(checkpoint)


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("adapter_config.json", {"megatron_config": {"a": 1}, "megatron_core": "download.inner.own"}, "load code"),
        ("adapter_config.json", {"peft_type": "XLORA", "adapters": {"a": "../other"}}, "load code"),
        ("inner/config.json", {"attn_implementation": "someone/kernel"}, "a kernel to download"),
        ("inner/config.json", {"transformers_weights": "../../other.safetensors"}, "beside it"),
        ("inner/tokenizer_config.json", {"tokenizer_file": "../../private.json"}, "outside its folder"),
        ("inner/tokenizer_config.json", {"vocab_file": "{here}/private.json"}, "outside its folder"),
        (BASE_FILE, {"name": "some/model", "revision": "main"}, "does not pin one commit"),
    ],
)
def test_a_setting_that_reaches_beyond_the_checkpoint_is_refused(marker, file, change, cause):
    Path("private.json").write_text("{}")
    folder = "download/inner" if file.startswith("inner") else "download"
    assert load(folder)
    edit(f"download/{file}", **json.loads(json.dumps(change).replace("{here}", str(Path.cwd()))))
    with pytest.raises(InputError, match=cause):
        load(folder)
    assert not marker.exists()


def test_a_path_of_the_machine_that_saved_it_is_harmless(marker):
    edit("download/inner/tokenizer_config.json", special_tokens_map_file="/no/such/home/special_tokens_map.json")
    assert load("download/inner")


def test_a_shard_outside_the_folder_is_refused(marker):
    index = Path("download/inner/model.safetensors.index.json")
    index.write_text(json.dumps({"metadata": {}, "weight_map": {"lm_head.weight": "model.safetensors"}}))
    assert load("download/inner")
    edit(index, weight_map={"lm_head.weight": "../adapter_model.safetensors"})
    with pytest.raises(InputError, match="weight_map"):
        load("download/inner")


def test_a_link_may_lead_into_the_hubs_cache_and_nowhere_else(marker):
    snapshot = Path("models--a--b/snapshots/0123")
    shutil.copytree("download/inner", "models--a--b/blobs")
    snapshot.mkdir(parents=True)
    for blob in Path("models--a--b/blobs").iterdir():
        (snapshot / blob.name).symlink_to(f"../../blobs/{blob.name}")
    assert load(str(snapshot))
    Path("signing.pem").write_text("private")
    (snapshot / "notes.txt").symlink_to(Path("signing.pem").resolve())
    with pytest.raises(InputError, match=r"notes\.txt is a link"):
        load(str(snapshot))
