"""What slow tests need from outside the clone. Without it they skip, except in CI.

A quick test that asks for any of it fails, even on a machine that has it, since `make test` must pass in a new clone.
"""

import os
import shutil
import socket
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# Set by conftest.py before each test.
in_quick_test = False


def tool_folder(name):
    """Returns the folder of a tool that `.ci/run` installs."""
    _require_slow_test(name)
    path = ROOT / os.environ.get("SURE_TOOLS", ".tools") / name
    if not path.exists():
        _skip_or_fail(f"{name} is not installed; .ci/run installs it")
    return path


def program(name):
    """Returns the path of a program, from what `.ci/servers` installs, or else from PATH."""
    _require_slow_test(name)
    tools = ROOT / os.environ.get("SURE_TOOLS", ".tools")
    search_path = os.pathsep.join([str(tools / "conda/bin"), os.environ["PATH"]])
    if name == "mlflow":
        search_path = tools / "mlflow/bin"
    path = shutil.which(name, path=search_path)
    if not path:
        _skip_or_fail(f"{name} is not installed; .ci/run installs it")
    return path


def shared(name):
    """Returns the path of a file or folder within the folder that SURE_SHARED names."""
    _require_slow_test(name)
    path = (ROOT / os.environ.get("SURE_SHARED", "../shared") / name).resolve()
    if not path.exists():
        _skip_or_fail(f"there is no {name} in the folder that SURE_SHARED names")
    return path


def free_port():
    """Returns a loopback port on which nothing is listening."""
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def _require_slow_test(name):
    assert not in_quick_test, f"This test needs {name}, which a new clone lacks. Mark it `slow`."


def _skip_or_fail(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def hub_files(name):
    """Returns the pin of a Hub model from the local cache, since no test uses the network."""
    from sure_pipeline.config import ModelConfig
    from sure_pipeline.core.errors import InputError
    from sure_pipeline.models.pins import pin_any_model

    _require_slow_test(name)
    try:
        return pin_any_model(ModelConfig(name=name, processor={"do_image_splitting": False}))
    except InputError:
        return _skip_or_fail(f"{name} has not been downloaded; .ci/run does that")


def text_model(folder):
    """Saves the language model within the quickstart's as a real chat model that reads only text. Returns its pin."""
    import transformers

    from sure_pipeline.config import ModelConfig
    from sure_pipeline.models import loader
    from sure_pipeline.models.pins import pin_any_model

    pin = hub_files("HuggingFaceTB/SmolVLM-256M-Instruct")
    whole = loader.load_base(pin)
    tokenizer = loader.load_processor(pin).tokenizer
    tokenizer.chat_template = (
        "<|im_start|>{% for each in messages %}{{ each.role | capitalize }}: {{ each.content }}<end_of_utterance>\n"
        "{% endfor %}{% if add_generation_prompt %}Assistant:{% endif %}"
    )
    llama_defaults = transformers.LlamaConfig()
    sizes = {}
    for key, value in whole.config.text_config.to_dict().items():
        if hasattr(llama_defaults, key) and "token_id" not in key:
            sizes[key] = value
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes, eos_token_id=tokenizer.eos_token_id))
    model.model.load_state_dict(whole.model.text_model.state_dict())
    model.lm_head.load_state_dict(whole.lm_head.state_dict())
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return pin_any_model(ModelConfig(name=folder))
