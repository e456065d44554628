"""Which settings a registered model runs with: the gate's, the workspace's or the command line's."""

from pathlib import Path

import pytest

from sure_pipeline.config import GateConfig, GenerateConfig
from sure_pipeline.core import artifacts
from sure_pipeline.core.results import Decision, GenerationProtocol
from sure_pipeline.models.pins import BASE_FILE, ModelPin
from sure_pipeline.serving.gated import configure_as_gated

MODEL = Path("model")
GATED = {"system_prompt": "Be brief.", "temperature": 0.7, "top_p": 0.9, "max_new_tokens": 100, "seed": 5}


@pytest.fixture
def decision():
    artifacts.write_json(MODEL / BASE_FILE, ModelPin(name="m", revision=None, digest="", processor={}))
    protocol = GenerationProtocol(**GATED, samples=1, precision="bfloat16", engine="vllm", processor={"size": 64})
    return Decision(verdict="pass", checks=[], rates=[], limits=dict(GateConfig()), digests={}, protocol=protocol)


def test_the_gated_settings_replace_those_of_the_workspace(decision, capsys):
    workspace_settings = GenerateConfig(system_prompt="Ramble.", temperature=2, precision="fp32", batch_size=3)

    model = configure_as_gated(MODEL, decision, workspace_settings)

    assert model.settings == GenerateConfig(**GATED, precision="bf16", engine="vllm", batch_size=3)
    assert model.checkpoint.base.processor == {"size": 64}
    assert capsys.readouterr().err == ""


def test_an_override_replaces_a_gated_setting_with_a_warning(decision, capsys):
    model = configure_as_gated(MODEL, decision, GenerateConfig(temperature=2), ["generate.temperature=2"])

    assert model.settings.temperature == 2
    assert "generate.temperature" in capsys.readouterr().err


def test_an_engine_that_the_workspace_names_replaces_the_gated_one_with_a_warning(decision, capsys):
    model = configure_as_gated(MODEL, decision, GenerateConfig(engine="transformers"))

    assert model.settings.engine == "transformers"
    assert "generate.engine" in capsys.readouterr().err
