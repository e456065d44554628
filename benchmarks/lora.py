"""Training steps with the adapter's product added in place, against PEFT's own layer. Run it on an idle machine.

The real SmolVLM-256M's language model takes 500 tokens forward and backward, with the two kinds of layer in turn.
"""

import json
import os
import statistics
import sys
import time

from sure_pipeline.config import ModelConfig, TrainConfig
from sure_pipeline.core.machine import ALLOCATOR

PAIRS, TOKENS = 30, 500


def compare() -> dict[str, float]:
    import torch

    from sure_pipeline.models import loading
    from sure_pipeline.models.pins import pin_model
    from sure_pipeline.training.tuning import make_trainable

    base = pin_model(ModelConfig(name="HuggingFaceTB/SmolVLM-256M-Instruct"))
    stock, ours = (make_trainable(loading.load_base(base), TrainConfig(), sharded=each) for each in (True, False))
    tokens = torch.randint(1000, (1, TOKENS))

    def step(model: torch.nn.Module) -> float:
        started = time.perf_counter()
        model(input_ids=tokens, logits_to_keep=1, use_cache=False).logits.sum().backward()
        return time.perf_counter() - started

    _, *ratios = (step(stock) / step(ours) for _ in range(PAIRS + 1))
    low, middle, high = statistics.quantiles(ratios)
    return {"peft_over_ours": round(middle, 3), "first_quartile": round(low, 3), "third_quartile": round(high, 3)}


if __name__ == "__main__":
    if not ALLOCATOR.items() <= os.environ.items():  # As the training workers have it.
        os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | ALLOCATOR)
    print(json.dumps(compare()))
