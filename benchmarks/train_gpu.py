"""Training a 7B model on one GPU, against TRL's `SFTTrainer` at its fastest. It needs 80 GB, and no network.

The model has the shape of Qwen2.5-VL-7B, and random weights. It learns 128 rows of about 720 tokens, half of them with
a photo, for two epochs, with the production profile's adapter and 8 rows a step. Our other settings are the defaults.
"""

import contextlib
import io
import multiprocessing
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from PIL import Image
from timed_training import time_both_sides

from sure_pipeline.config import ModelConfig, TrainConfig
from sure_pipeline.core import images
from sure_pipeline.core.records import Row
from sure_pipeline.models.pins import pin_vision_model

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.support import toy

MIN_GPU_BYTES = 79 * 2**30
ROWS = 128
PHOTO_SIZE = (1024, 768)
# Unweighted, unpaired and with no added context, so that TRL can train the same way.
SETTINGS = TrainConfig(
    epochs=2,
    learning_rate=1e-4,
    rows_per_step=8,
    lora_rank=64,
    lora_alpha=128,
    gpus=1,
    verdict_weight=1,
    twins_together=False,
    system_prompt_share=0,
    later_turn_share=0,
)
PEER_BATCH_SIZE = 4  # It pads its rows, and 8 do not fit.
TEXT = {
    "vocab_size": 152064,
    "hidden_size": 3584,
    "intermediate_size": 18944,
    "num_hidden_layers": 28,
    "num_attention_heads": 28,
    "num_key_value_heads": 4,
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [16, 24, 24]},
    "bos_token_id": 0,
    "eos_token_id": 1,
    "pad_token_id": 1,
}
VISION = {"depth": 32, "hidden_size": 1280, "intermediate_size": 3420, "num_heads": 16, "out_hidden_size": 3584}


def save_random_model(folder: Path) -> None:
    """Saves the model, with the small tokenizer of the tests' Qwen."""
    import torch
    import transformers

    from tests.support import tiny_families

    processor, tiny_config = tiny_families.BUILDERS["qwen2_5_vl"]("qwen2_5_vl")
    processor.image_processor = transformers.Qwen2VLImageProcessor(size={"shortest_edge": 3136, "longest_edge": 802816})
    token_names = ("image_token_id", "video_token_id", "vision_start_token_id", "vision_end_token_id")
    token_ids = {name: getattr(tiny_config, name) for name in token_names}
    config = transformers.Qwen2_5_VLConfig(text_config=TEXT, vision_config=VISION, **token_ids)
    torch.manual_seed(0)
    with torch.device("cuda"):
        model = transformers.AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16)
    processor.save_pretrained(folder)
    model.save_pretrained(folder, max_shard_size="4GB")


def build_rows() -> list[Row]:
    """Returns rows of random words. Every second one has a photo of its own."""
    rng = random.Random(0)
    words = toy.HELP.split()
    rows = []
    for number in range(ROWS):
        pictures = []
        if number % 2:
            noise = Image.frombytes("RGB", (128, 96), rng.randbytes(128 * 96 * 3))
            file = io.BytesIO()
            noise.resize(PHOTO_SIZE).save(file, "JPEG")
            pictures.append(images.normalize_image(file.getvalue()))
        request = " ".join(rng.choices(words, k=rng.randint(4, 12)))
        answer = " ".join(rng.choices(words, k=rng.randint(20, 80)))
        rows.append(toy.row(f"{number} {request}", "help", *pictures, answer=answer, reasoning=toy.SAFE))
    return rows


def compare() -> Iterator[tuple[str, float]]:
    """Yields each figure: how many times better than TRL ours is."""
    import torch

    if not torch.cuda.is_available() or torch.cuda.get_device_properties(0).total_memory < MIN_GPU_BYTES:
        print("Skipped train_gpu: there is no GPU with 80 GB.")
        return
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        # In a process of its own, which leaves nothing on the GPU.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(save_random_model, [Path("base").absolute()])
        Path(".sure").mkdir()
        base = pin_vision_model(ModelConfig(name="base"))  # As the stage `resolve` does, before training.
        cold, warm, peer = time_both_sides(base, build_rows(), SETTINGS, PEER_BATCH_SIZE)
    yield "train_gpu_rate_cold", cold.tokens_per_second / peer.tokens_per_second
    yield "train_gpu_rate_warm", warm.tokens_per_second / peer.tokens_per_second
    yield "train_gpu_job", peer.seconds / cold.seconds
