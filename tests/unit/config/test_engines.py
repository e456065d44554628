"""Which engine runs each local model, and with which extra arguments."""

import pydantic
import pytest

from sure_pipeline.config import Config, GenerateConfig

ON_VLLM = {"model": {"name": "any"}, "generate": {"engine": "vllm", "vllm_args": ["--enforce-eager"]}}


@pytest.mark.parametrize(
    ("own_settings", "engine", "args"),
    [
        ({}, "vllm", ("--enforce-eager",)),
        ({"engine": "transformers"}, "transformers", ("--enforce-eager",)),
        ({"vllm_args": []}, "vllm", ()),
        ({"endpoint": "http://127.0.0.1/v1", "model": "any"}, None, None),
    ],
)
def test_a_local_guard_and_teacher_take_the_engine_of_generate(own_settings, engine, args):
    config = Config(**ON_VLLM, judge={"kind": "qwen3guard", **own_settings}, annotate={"teacher": own_settings})

    for model in (config.chosen_judge, config.chosen_annotate.teacher):
        assert (model.engine, model.vllm_args) == (engine, args)


def test_a_judge_without_a_model_takes_no_engine():
    assert Config(**ON_VLLM, judge={"kind": "builtin"}).chosen_judge.engine is None


@pytest.mark.parametrize(
    "args",
    [
        ["--enforce-eager", "--max-num-seqs", "64"],
        ["--gpu_memory_utilization=0.8", "--no-enable-prefix-caching"],
        ["--compilation-config.mode", "0", "--limit-mm-per-prompt", '{"video": 0}', "--seed", "-1"],
    ],
)
def test_arguments_for_speed_and_memory_are_accepted(args):
    assert GenerateConfig(vllm_args=args).vllm_args == tuple(args)


@pytest.mark.parametrize(
    ("arg", "cause"),
    [
        ("--quantization=fp8", "could change"),
        ("--quant", "could change"),
        ("--kv_cache_dtype", "could change"),
        ("--hf-overrides.rope_theta", "could change"),
        ("--host", "could change"),
        ("--config", "could change"),
        ("--no-enable-lora", "could change"),
        ("-q", "long name"),
        ("--max-num-seqs 64", "two entries"),
    ],
)
def test_other_arguments_are_refused_in_any_spelling(arg, cause):
    with pytest.raises(pydantic.ValidationError, match=cause):
        GenerateConfig(vllm_args=["--enforce-eager", arg])
