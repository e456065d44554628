"""The model that the speed benchmarks time: the quickstart's or, with no network, one of its shape."""

import sys
from pathlib import Path

from sure_pipeline.config import ModelConfig
from sure_pipeline.core.errors import InputError
from sure_pipeline.models.pins import ModelPin, pin_vision_model

ROOT = Path(__file__).resolve().parents[1]
STAND_IN = ROOT / ".sure/cache/benchmark-model"
TEXT = {"hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 30, "num_attention_heads": 9}
VISION = {"hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12, "num_attention_heads": 12}


def pin_or_imitate(model: ModelConfig) -> ModelPin:
    try:
        return pin_vision_model(model)
    except InputError:
        print(f"{model.name} cannot be had, so a model of its layers is timed, with random weights and a small head.")
    import transformers

    sys.path.insert(0, str(ROOT))
    from tests.support import tiny_model

    size = {"longest_edge": 512}
    processor = transformers.Idefics3Processor(
        transformers.Idefics3ImageProcessor(do_image_splitting=False, size=size, max_image_size=size),
        tiny_model.processor_for([(ROOT / "data/starter/train.jsonl").read_text()]).tokenizer,
        image_seq_len=64,
        chat_template=tiny_model.TEMPLATE,
    )
    stop = dict.fromkeys(("pad_token_id", "eos_token_id"), processor.tokenizer.eos_token_id)
    config = transformers.Idefics3Config(
        text_config={"model_type": "llama", "vocab_size": len(processor.tokenizer), "num_key_value_heads": 3}
        | TEXT
        | stop,
        vision_config=VISION | {"image_size": 512, "patch_size": 16},
        image_token_id=tiny_model.SPECIAL.index("<image>"),
        scale_factor=4,
        pad_token_id=stop["pad_token_id"],
    )
    transformers.set_seed(0)
    for part in (processor, transformers.Idefics3ForConditionalGeneration(config)):
        part.save_pretrained(STAND_IN)
    return pin_vision_model(ModelConfig(name=str(STAND_IN)))
