"""Settings that hold a credential are refused, and no message or stored file shows one."""

import json
from pathlib import Path

import pytest

from sure_pipeline.config import Config, TrainConfig, params
from sure_pipeline.core.errors import InputError, SureError
from sure_pipeline.training.backend import zero_config
from tests.support.driving import command

SERVED = {"kind": "rubric", "endpoint": "http://127.0.0.1:9/v1", "model": "m"}


def source(url):
    return {"data": {"sources": [{"name": "shared", "dvc": url, "path": "rows.jsonl"}]}}


def remote(url):
    return {"registry": {"data_remote": url}}


def judge(**more):
    return {"judge": SERVED | more}


@pytest.mark.parametrize(
    ("sound", "secret"),
    [
        (source("https://example.com:8443/data.git"), source("https://ci:CANARY@example.com/data.git")),
        (source("git@example.com:ml/data.git"), source("https://CANARY@example.com/data.git")),
        (remote("ssh://dvc@example.com:22/data"), remote("ssh://dvc:CANARY@example.com/data")),
        (remote("s3://bucket/data"), remote("s3://id:CANARY/x@bucket/data")),
        (remote("https://example.com/data?v=2"), remote("https://example.com/data?sv=1&sig=CANARY")),
        (
            {"registry": {"uri": "https://example.com"}},
            {"registry": {"uri": "https://example.com?access_token=CANARY"}},
        ),
        (
            judge(endpoint="https://example.com/v1?api-version=1"),
            judge(endpoint="https://example.com/v1?api-key=CANARY"),
        ),
        (
            judge(extra_body={"max_completion_tokens": 9, "prompt_cache_key": "a"}),
            judge(extra_body={"api_key": "CANARY"}),
        ),
        (judge(extra_body={"h": {"Accept": "*"}}), judge(extra_body={"h": [{"Authorization": "CANARY"}]})),
        (judge(extra_body={"eos_token": "</s>"}), judge(extra_body={"accessToken": "CANARY"})),
        (judge(api_key_env="JUDGE_KEY"), judge(api_key_env="sk-CANARY0123456789abcdefgh")),
        (
            {"model": {"name": "m", "processor": {"max_pixels": 9}}},
            {"model": {"name": "m", "processor": {"token": "CANARY"}}},
        ),
        (
            {"validate": {"expectations": [{"type": "t", "kwargs": {"column": "token"}}]}},
            {"validate": {"expectations": [{"type": "t", "kwargs": {"password": "CANARY"}}]}},
        ),
    ],
)
def test_settings_that_hold_a_credential_are_refused_without_showing_it(sound, secret):
    params.validate_settings(Config, {"model": {"name": "m"}} | sound, "params.yaml")
    with pytest.raises(InputError, match="holds a credential") as refused:
        params.validate_settings(Config, {"model": {"name": "m"}} | secret, "params.yaml")
    assert "CANARY" not in str(refused.value)


def test_a_key_in_deepspeeds_own_settings_is_refused():
    config = TrainConfig(deepspeed_config="zero.json")
    settings = {"zero_optimization": {"stage": 2}}
    Path("zero.json").write_text(json.dumps(settings))
    assert zero_config(config)["zero_optimization"] == {"stage": 2}

    Path("zero.json").write_text(json.dumps(settings | {"comet": {"api_key": "CANARY"}}))
    with pytest.raises(InputError, match=r"comet\.api_key holds a credential"):
        zero_config(config)


@pytest.mark.parametrize("text", ["judge: {extra_body: {api_key: CANARY}", "a: {key: CANARY, key: CANARY}"])
def test_a_syntax_error_does_not_quote_its_line(text):
    Path("params.yaml").write_text(text)
    with pytest.raises(InputError, match=r"(?s)not valid YAML.*line 1") as refused:
        params.load_config()
    assert "CANARY" not in str(refused.value)


def test_no_error_shows_a_credential_in_a_url():
    assert str(SureError("Cannot reach https://me:CANARY@example.com/a.")) == "Cannot reach https://***@example.com/a."


@pytest.mark.slow
def test_a_run_with_a_token_in_its_settings_stores_it_nowhere(workspace):
    settings = json.loads(Path("params.yaml").read_text()) | source("http://ci:CANARY@127.0.0.1:9/data.git")
    Path("params.yaml").write_text(json.dumps(settings))
    result = command(workspace, "sure", "run", "--until", "curate")
    assert result.returncode == 2
    assert "data.sources.0.dvc" in result.stderr
    assert "CANARY" not in result.text
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert [file.name for file in files if b"CANARY" in file.read_bytes()] == ["params.yaml"]
