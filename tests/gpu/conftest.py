"""`make test-gpu` loads this file alone, since the one above it needs all the test tools."""

import os
import sys
from pathlib import Path

import pytest

os.environ["HF_HUB_OFFLINE"] = "1"
sys.path.insert(0, str(Path(__file__).parents[2]))


@pytest.fixture
def build_tiny_pin(tmp_path, monkeypatch):
    """A function that builds a tiny model of a family, and returns its pin."""
    from sure_pipeline.config import ModelConfig
    from sure_pipeline.models.pins import pin_vision_model
    from tests.support.tiny_families import build

    def build_pin(family):
        if family not in ("llava", "internvl"):
            pytest.importorskip("trl", reason=f"trl, which has the chat template of {family}, is not installed")
        build(family, tmp_path / family)
        return pin_vision_model(ModelConfig(name=str(tmp_path / family)))

    monkeypatch.chdir(tmp_path)
    return build_pin
