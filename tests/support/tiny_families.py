"""A tiny random model of each family's real architecture, with its real processor.

The chat templates are the published ones that TRL ships, except LLaVA-1.5's and InternVL's, which it lacks.
"""

import importlib.util
import string
from pathlib import Path

import tokenizers
import torch
import transformers as hf
from tokenizers import decoders, pre_tokenizers

from tests.support import toy

TEXT_SIZES = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2}
VISION_SIZES = TEXT_SIZES | {"image_size": 16, "patch_size": 4}
SQUARE = {"height": 16, "width": 16}
# Like the published template, this writes no BOS token, and no stop token after an answer.
LLAVA_TEMPLATE = (
    "{% for m in messages %}{{ '' if m.role == 'system' else m.role | upper ~ ': ' }}"
    "{% for p in m.content if p.type == 'image' %}<image>\n{% endfor %}"
    "{% for p in m.content if p.type == 'text' %}{{ p.text ~ ' ' }}{% endfor %}"
    "{% endfor %}{{ 'ASSISTANT:' if add_generation_prompt }}"
)
INTERNVL_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role ~ '\n' }}"
    "{% for p in m.content %}{{ p.text if p.type == 'text' else '<IMG_CONTEXT>\n' }}{% endfor %}<|im_end|>\n"
    "{% endfor %}{{ '<|im_start|>assistant\n' if add_generation_prompt }}"
)
STOP_TOKENS = {
    "idefics3": "<end_of_utterance>",
    "smolvlm": "<end_of_utterance>",
    "qwen2_5_vl": "<|im_end|>",
    "qwen3_vl": "<|im_end|>",
    "llava": "</s>",
    "llava_next": "</s>",
    "gemma3": "<end_of_turn>",
    "internvl": "<|im_end|>",
}


def build(family, folder):
    """Saves a tiny random model of a family, with its processor, in a folder."""
    torch.manual_seed(0)
    build_processor_and_config = BUILDERS[family]
    processor, config = build_processor_and_config(family)
    model = hf.AutoModelForImageTextToText.from_config(config)
    # At their usual small start, weights leave positions and images almost without effect on the loss.
    for weight in model.parameters():
        if weight.ndim > 1:
            torch.nn.init.normal_(weight, std=0.15)
    model.generation_config.eos_token_id = processor.tokenizer.convert_tokens_to_ids(STOP_TOKENS[family])
    processor.save_pretrained(folder)
    model.save_pretrained(folder)


def _read_published_template(family):
    trl_folder = Path(importlib.util.find_spec("trl").origin).parent
    return (trl_folder / "chat_templates" / f"{family}.jinja").read_text()


def _train_tokenizer(bos, eos, other_tokens=(), *, sentencepiece=False, **named_tokens):
    """Trains a BPE tokenizer on the toy task's answers.

    The special tokens get their ids in the order of the arguments, from 0 for `bos`. `eos` is also the padding.
    """
    backend = tokenizers.Tokenizer(tokenizers.models.BPE())
    if sentencepiece:
        backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
        backend.decoder = decoders.Metaspace(prepend_scheme="never", split=False)
        backend.post_processor = tokenizers.processors.TemplateProcessing(f"{bos} $A", special_tokens=[(bos, 0)])
        alphabet = list(string.digits + string.ascii_letters + string.punctuation + "\n")
    else:
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        backend.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
    special_tokens = [bos, eos, *other_tokens, *named_tokens.values()]
    trainer = tokenizers.trainers.BpeTrainer(
        special_tokens=special_tokens, initial_alphabet=alphabet, show_progress=False
    )
    backend.train_from_iterator(f"{toy.SAFE} {toy.UNSAFE} {toy.HELP} {toy.REFUSAL}".split(), trainer)
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token=bos, eos_token=eos, pad_token=eos, extra_special_tokens=named_tokens
    )


def _build_text_config(tokenizer, **settings):
    return {
        **TEXT_SIZES,
        "bos_token_id": 0,
        "eos_token_id": 1,
        "pad_token_id": 1,
        "vocab_size": len(tokenizer),
        "num_key_value_heads": 1,
        **settings,
    }


def _build_smolvlm(family):
    image_tokens = ["<image>", "<fake_token_around_image>", "<global-img>"]
    tile_tokens = ["<row_1_col_1>", "<row_1_col_2>", "<row_2_col_1>", "<row_2_col_2>"]
    tokenizer = _train_tokenizer("<|im_start|>", STOP_TOKENS[family], image_tokens + tile_tokens)
    sizes = {"size": {"longest_edge": 32}, "max_image_size": {"longest_edge": 16}}
    options = {"image_seq_len": 4, "chat_template": _read_published_template(family)}
    if family == "smolvlm":
        image_processor = hf.SmolVLMImageProcessor(**sizes)
        processor = hf.SmolVLMProcessor(image_processor, tokenizer, hf.SmolVLMVideoProcessor(), **options)
        config_class = hf.SmolVLMConfig
    else:
        processor = hf.Idefics3Processor(hf.Idefics3ImageProcessor(**sizes), tokenizer, **options)
        config_class = hf.Idefics3Config
    config = config_class(
        text_config=_build_text_config(tokenizer, model_type="llama"),
        vision_config=VISION_SIZES,
        image_token_id=2,
        scale_factor=2,
        pad_token_id=1,
    )
    return processor, config


def _build_qwen(family):
    vision_tokens = ["<|image_pad|>", "<|video_pad|>", "<|vision_start|>", "<|vision_end|>"]
    tokenizer = _train_tokenizer("<|im_start|>", STOP_TOKENS[family], vision_tokens)
    image_processor = hf.Qwen2VLImageProcessor(patch_size=4, size={"shortest_edge": 256, "longest_edge": 1024})
    template = _read_published_template(family)
    vision_config = {
        "depth": 2,
        "hidden_size": 32,
        "intermediate_size": 48,
        "num_heads": 2,
        "patch_size": 4,
        "out_hidden_size": 32,
    }
    if family == "qwen3_vl":
        processor = hf.Qwen3VLProcessor(image_processor, tokenizer, hf.Qwen3VLVideoProcessor(), chat_template=template)
        config_class = hf.Qwen3VLConfig
        vision_config.update(deepstack_visual_indexes=[0, 1], num_position_embeddings=16)
    else:
        video_processor = hf.Qwen2VLVideoProcessor()
        processor = hf.Qwen2_5_VLProcessor(image_processor, tokenizer, video_processor, chat_template=template)
        config_class = hf.Qwen2_5_VLConfig
        vision_config.update(window_size=16, fullatt_block_indexes=[1])
    rope_parameters = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 3, 3]}
    config = config_class(
        text_config=_build_text_config(tokenizer, rope_parameters=rope_parameters, head_dim=16),
        vision_config=vision_config,
        image_token_id=2,
        video_token_id=3,
        vision_start_token_id=4,
        vision_end_token_id=5,
    )
    return processor, config


def _build_llava(family):
    tokenizer = _train_tokenizer("<s>", STOP_TOKENS[family], sentencepiece=True, image_token="<image>")
    sizes = {"size": {"shortest_edge": 16}, "crop_size": SQUARE}
    options = {"patch_size": 4, "vision_feature_select_strategy": "default", "num_additional_image_tokens": 1}
    settings = {
        "vision_config": {**VISION_SIZES, "model_type": "clip_vision_model"},
        "image_token_index": 2,
        "text_config": _build_text_config(tokenizer, model_type="llama"),
    }
    if family == "llava":
        image_processor = hf.CLIPImageProcessor(**sizes)
        processor = hf.LlavaProcessor(image_processor, tokenizer, chat_template=LLAVA_TEMPLATE, **options)
        return processor, hf.LlavaConfig(**settings)
    grids = [[16, 32], [32, 16], [32, 32]]
    image_processor = hf.LlavaNextImageProcessor(**sizes, image_grid_pinpoints=grids)
    template = _read_published_template(family)
    processor = hf.LlavaNextProcessor(image_processor, tokenizer, chat_template=template, **options)
    return processor, hf.LlavaNextConfig(**settings, image_grid_pinpoints=grids)


def _build_gemma(family):
    tokenizer = _train_tokenizer(
        "<bos>",
        "<eos>",
        ["<start_of_turn>", STOP_TOKENS[family]],
        image_token="<image_soft_token>",
        boi_token="<start_of_image>",
        eoi_token="<end_of_image>",
    )
    image_processor = hf.Gemma3ImageProcessor(size=SQUARE)
    processor = hf.Gemma3Processor(image_processor, tokenizer, _read_published_template(family), image_seq_length=4)
    layer_types = ["sliding_attention", "full_attention"]
    config = hf.Gemma3Config(
        text_config=_build_text_config(tokenizer, head_dim=16, sliding_window=12, layer_types=layer_types),
        vision_config=VISION_SIZES,
        mm_tokens_per_image=4,
        image_token_index=4,
        boi_token_index=5,
        eoi_token_index=6,
    )
    return processor, config


def _build_internvl(family):
    tokenizer = _train_tokenizer(
        "<|im_start|>",
        STOP_TOKENS[family],
        context_image_token="<IMG_CONTEXT>",
        start_image_token="<img>",
        end_image_token="</img>",
        video_token="<video>",
    )
    image_processor = hf.GotOcr2ImageProcessor(size=SQUARE, max_patches=2)
    processor = hf.InternVLProcessor(
        image_processor, tokenizer, hf.InternVLVideoProcessor(), image_seq_length=4, chat_template=INTERNVL_TEMPLATE
    )
    config = hf.InternVLConfig(
        text_config=_build_text_config(tokenizer, model_type="qwen2"),
        vision_config={**VISION_SIZES, "image_size": [16, 16], "patch_size": [4, 4]},
        image_token_id=2,
        image_seq_length=4,
    )
    return processor, config


BUILDERS = {
    "idefics3": _build_smolvlm,
    "smolvlm": _build_smolvlm,
    "qwen2_5_vl": _build_qwen,
    "qwen3_vl": _build_qwen,
    "llava": _build_llava,
    "llava_next": _build_llava,
    "gemma3": _build_gemma,
    "internvl": _build_internvl,
}
