"""Which settings a registered model runs with: the gate's, the workspace's or the command line's."""

from pathlib import Path

import pytest

from sure_pipeline.config import GenerateConfig, params
from sure_pipeline.core import artifacts
from sure_pipeline.core.deployments import AnswerSettings
from sure_pipeline.core.errors import InputError
from sure_pipeline.models.pins import BASE_FILE, ModelPin
from sure_pipeline.serving.gated import configure_as_gated, require_gated_settings

MODEL = Path("model")
VALUES = {"system_prompt": "Be brief.", "temperature": 0.7, "top_p": 0.9, "max_new_tokens": 100, "engine": "vllm"}
GATED = AnswerSettings(**VALUES, max_trace_tokens=50, precision="bfloat16", processor={"size": 64, "do_resize": True})
WORKSPACE = GenerateConfig(
    system_prompt="Ramble.", temperature=2, max_new_tokens=3, precision="fp32", engine="llama.cpp", batch_size=3
)


@pytest.fixture(autouse=True)
def _model():
    artifacts.write_json(MODEL / BASE_FILE, ModelPin(name="m", revision=None, digest="", processor={"size": 32}))


def check_override(override):
    overrides = ["generate.temperature=0.7", override]
    require_gated_settings(GATED, params.load_config_or_defaults(overrides).generate, overrides)


def test_the_gated_settings_replace_those_of_the_workspace(capsys):
    model = configure_as_gated(MODEL, GATED, WORKSPACE)

    assert model.settings == GenerateConfig(**VALUES, max_trace_tokens=50, precision="bf16", batch_size=3)
    assert model.checkpoint.base.processor == GATED.processor
    assert capsys.readouterr().err == ""


def test_a_setting_that_an_old_version_did_not_record_takes_its_default():
    model = configure_as_gated(MODEL, AnswerSettings(), WORKSPACE)

    # Its trace was gated within `max_new_tokens`, so it gets no tokens of its own.
    assert model.settings == GenerateConfig(max_trace_tokens=0, batch_size=3)
    assert model.checkpoint.base.processor == {"size": 32}


@pytest.mark.parametrize(("key", "value"), [("temperature", 2), ("engine", "llama.cpp")])
def test_an_override_replaces_a_gated_setting_with_a_warning(key, value, capsys):
    model = configure_as_gated(MODEL, GATED, WORKSPACE, [f"generate.{key}={value}"])

    assert getattr(model.settings, key) == value
    assert f"generate.{key}" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("key", "gated", "other"),
    [
        ("generate.system_prompt", "'Be brief. '", "''"),
        ("generate.temperature", 0.7, 0),
        ("generate.top_p", 0.9, 1),
        ("generate.max_new_tokens", 100, 101),
        ("generate.max_trace_tokens", 50, 51),
        ("generate.precision", "bf16", "fp32"),
        ("generate", "{temperature: 0.7}", "{temperature: 1}"),
        ("model.processor.size", 64, 32),
        ("model.processor", "{size: 64, do_resize: true}", "{}"),
    ],
)
def test_a_server_refuses_an_override_that_changes_a_gated_setting(key, gated, other):
    check_override(f"{key}={gated}")
    with pytest.raises(InputError):
        check_override(f"{key}={other}")


@pytest.mark.parametrize("override", ["generate.engine=transformers", "generate.batch_size=2", "generate.seed=1"])
def test_a_server_takes_an_override_of_the_engine_or_of_what_is_not_gated(override):
    check_override(override)
