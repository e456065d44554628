"""The checks of `wide_model.py`, on a CPU. `make test-gpu` has them too."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from tests.support import wide_model

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("wide model")]


class ProductsThroughFp32(TorchDispatchMode):
    """Computes each product of bf16 matrices in fp32, and rounds the result, as hardware for bf16 does.

    On a processor without such instructions, PyTorch's own kernel takes over half an hour for this backward pass.
    """

    def __torch_dispatch__(self, function, _types, args=(), kwargs=None):
        if function == torch.ops.aten.mm.default and args[0].dtype == torch.bfloat16:
            return function(args[0].float(), args[1].float()).bfloat16()
        return function(*args, **(kwargs or {}))


@pytest.fixture(scope="module")
def wide_pin(tmp_path_factory):
    return wide_model.build(tmp_path_factory.mktemp("wide"))


@pytest.mark.parametrize("shares_prefix", [False, True])
def test_decoding_gives_the_logits_of_transformers(wide_pin, shares_prefix):
    wide_model.assert_decodes_like_transformers(wide_pin, shares_prefix=shares_prefix)


def test_a_packed_batch_gives_the_loss_and_gradients_of_transformers(wide_pin):
    with ProductsThroughFp32():
        wide_model.assert_trains_like_transformers(wide_pin)
