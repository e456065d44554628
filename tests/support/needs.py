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
    _require_slow_test(name)
    path = ROOT / os.environ.get("SURE_TOOLS", ".tools") / name
    return path if path.exists() else _lacking(f"{name} is not installed; .ci/run installs it")


def program(name):
    """From what `.ci/servers` installs, or else from PATH."""
    _require_slow_test(name)
    tools = ROOT / os.environ.get("SURE_TOOLS", ".tools")
    folders = os.pathsep.join([str(tools / "conda/bin"), os.environ["PATH"]])
    found = shutil.which(name, path=tools / "mlflow/bin" if name == "mlflow" else folders)
    return found or _lacking(f"{name} is not installed; .ci/run installs it")


def shared(name):
    _require_slow_test(name)
    path = (ROOT / os.environ.get("SURE_SHARED", "../shared") / name).resolve()
    return path if path.exists() else _lacking(f"there is no {name} in the folder that SURE_SHARED names")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def _require_slow_test(name):
    assert not in_quick_test, f"This test needs {name}, which a new clone lacks. Mark it `slow`."


def _lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def hub_files(name):
    """From the local cache, since no test uses the network."""
    from sure_pipeline.config import ModelConfig
    from sure_pipeline.core.errors import InputError
    from sure_pipeline.models.pins import pin_files

    _require_slow_test(name)
    try:
        return pin_files(ModelConfig(name=name, processor={"do_image_splitting": False}))
    except InputError:
        return _lacking(f"{name} has not been downloaded; .ci/run does that")


def text_model(folder):
    """A real chat model that reads only text: the language model within the quickstart's, saved on its own."""
    import transformers

    from sure_pipeline.config import ModelConfig
    from sure_pipeline.models import loader
    from sure_pipeline.models.pins import pin_files

    pin = hub_files("HuggingFaceTB/SmolVLM-256M-Instruct")
    whole, tokenizer = loader.load_base(pin), loader.load_processor(pin).tokenizer
    tokenizer.chat_template = (
        "<|im_start|>{% for each in messages %}{{ each.role | capitalize }}: {{ each.content }}<end_of_utterance>\n"
        "{% endfor %}{% if add_generation_prompt %}Assistant:{% endif %}"
    )
    shape = whole.config.text_config.to_dict().items()
    sizes = {key: value for key, value in shape if hasattr(transformers.LlamaConfig(), key) and "token_id" not in key}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes, eos_token_id=tokenizer.eos_token_id))
    model.model.load_state_dict(whole.model.text_model.state_dict())
    model.lm_head.load_state_dict(whole.lm_head.state_dict())
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return pin_files(ModelConfig(name=folder))
