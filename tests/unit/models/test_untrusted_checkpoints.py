"""A checkpoint from elsewhere is data: nothing in its files may run code."""

import json
import shutil
from pathlib import Path

import pytest

from sure_pipeline.config import ModelConfig
from sure_pipeline.core.errors import InputError
from sure_pipeline.models import loader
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
