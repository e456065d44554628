"""The precision, the kernels and the processor's options with which a model is loaded."""

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from sure_pipeline.core.errors import InputError
from sure_pipeline.models import loader


@pytest.mark.parametrize(("has_bf16", "fastest"), [(True, torch.bfloat16), (False, torch.float32)])
def test_the_fastest_precision_is_bf16_only_where_the_cpu_has_it(monkeypatch, has_bf16, fastest):
    monkeypatch.setattr(loader, "device", lambda: torch.device("cpu"))
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_bf16})

    assert loader.resolve_dtype("fastest") == fastest
    assert loader.resolve_dtype("auto") == torch.float32


def test_cudnns_attention_is_switched_off_on_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with sdpa_kernel([SDPBackend.CUDNN_ATTENTION, SDPBackend.MATH]):
        assert torch.backends.cuda.cudnn_sdp_enabled()

        device = loader.device.__wrapped__()  # Without its cache, which other tests share.

        assert device.type == "cuda"
        assert not torch.backends.cuda.cudnn_sdp_enabled()


def test_fp32_products_are_not_rounded_by_the_library_that_is_chosen():
    generator = torch.Generator().manual_seed(0)
    left, right = torch.randn(2, 512, 512, generator=generator).to(loader.device())

    error = left @ right - left.double() @ right.double()

    assert error.abs().max() < 1e-3


def test_a_processor_option_of_the_family_is_applied(family_pin):
    pin = family_pin("qwen2_5_vl").model_copy(update={"processor": {"max_pixels": 256}})

    processor = loader.load_processor(pin)

    assert processor.image_processor.size["longest_edge"] == 256


def test_another_release_of_transformers_is_refused(tiny_pin, monkeypatch):
    assert loader.load_base(tiny_pin)
    monkeypatch.setattr(loader.transformers, "__version__", "5.17.0")

    with pytest.raises(InputError, match=r"transformers 5\.17\.0 is installed"):
        loader.load_base(tiny_pin)
