"""A decoding step's attention is exact at the width, and the scale of activations, of Qwen2.5-VL-7B."""

from types import SimpleNamespace

import pytest
import torch

from sure_pipeline.inference.kv_cache import KVCache

HEADS = 28
KV_HEADS = 4
HEAD_DIM = 128
SCALING = HEAD_DIM**-0.5
LAYER = SimpleNamespace(layer_idx=0, num_key_value_groups=HEADS // KV_HEADS, is_causal=True)


@pytest.mark.parametrize("prefix_length", [0, 20])
def test_a_decoding_step_in_bf16_agrees_with_attention_in_fp64(prefix_length):
    torch.manual_seed(0)
    length = 60
    # Qwen2.5's keys share a large bias, which makes every score large, and the differences between them small.
    query = (4 * torch.randn(1, HEADS, length, HEAD_DIM)).bfloat16()
    key = (40 * torch.randn(1, KV_HEADS, 1, HEAD_DIM) + torch.randn(1, KV_HEADS, length, HEAD_DIM) / 2).bfloat16()
    value = torch.randn(1, KV_HEADS, length, HEAD_DIM).bfloat16()

    def run(attend, tokens):
        return attend(LAYER, query[:, :, tokens], key[:, :, tokens], value[:, :, tokens], None, SCALING, None)

    cache = KVCache()
    cache.resize(num_slots=1, slot_length=length)
    if prefix_length:
        run(cache.for_prefix(), slice(prefix_length))
    run(cache.for_prompts([length - 1 - prefix_length]), slice(prefix_length, -1))
    output = run(cache.for_next_tokens(torch.device("cpu")), slice(-1, None))

    exact = torch.nn.functional.scaled_dot_product_attention(
        query[:, :, -1:].double(), key.double(), value.double(), enable_gqa=True
    ).transpose(1, 2)
    assert (output - exact).norm() / exact.norm() < 0.01
