"""No model that the pipeline loads may fetch kernels from the Hub, as transformers does by default on CUDA."""

import os
import subprocess
import sys
from unittest import mock

import transformers

from sure_pipeline.models import loader


def asks_for_hub_kernels(pin):
    with mock.patch.object(transformers.PreTrainedModel, "set_use_kernels") as set_use_kernels:
        loader.load_base(pin)
    return set_use_kernels.call_args.args[0]


def test_a_model_is_loaded_without_hub_kernels(tiny_pin):
    assert asks_for_hub_kernels(tiny_pin) is False


def test_the_switch_is_what_keeps_them_off(tiny_pin, monkeypatch):
    monkeypatch.delenv("USE_HUB_KERNELS")
    assert asks_for_hub_kernels(tiny_pin) is True


def test_the_environment_cannot_switch_them_on():
    code = "import os, sure_pipeline; print(os.environ['USE_HUB_KERNELS'])"
    printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"USE_HUB_KERNELS": "1"})
    assert printed == b"0\n"
