"""A tiny random model of each family's real architecture, with its real processor.

The chat templates are the published ones that TRL ships, except LLaVA-1.5's and InternVL's, which it lacks.
"""

import importlib.util
from pathlib import Path

import tokenizers
import torch
import transformers as hf
from tokenizers import decoders, pre_tokenizers

from tests.support import toy

TEXT = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2}
VISION = TEXT | {"image_size": 16, "patch_size": 4}
SQUARE = {"height": 16, "width": 16}
# It has no first token and ends an answer with no stop token, as the published one.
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
STOPS = {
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
    torch.manual_seed(0)
    processor, config = BUILDERS[family](family)
    model = hf.AutoModelForImageTextToText.from_config(config)
    # At their usual small start, weights leave positions and images almost without effect on the loss.
    for weight in model.parameters():
        if weight.ndim > 1:
            torch.nn.init.normal_(weight, std=0.15)
    model.generation_config.eos_token_id = processor.tokenizer.convert_tokens_to_ids(STOPS[family])
    processor.save_pretrained(folder)
    model.save_pretrained(folder)


def published_template(name):
    return (Path(importlib.util.find_spec("trl").origin).parent / f"chat_templates/{name}.jinja").read_text()


def _tokenizer(start, end, others=(), *, sentencepiece=False, **named):
    """Padding and the stop token are one."""
    core = tokenizers.Tokenizer(tokenizers.models.BPE())
    if sentencepiece:
        core.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
        core.decoder = decoders.Metaspace(prepend_scheme="never", split=False)
        core.post_processor = tokenizers.processors.TemplateProcessing(f"{start} $A", special_tokens=[(start, 0)])
    else:
        core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = [*map(chr, range(33, 127)), "\n"] if sentencepiece else pre_tokenizers.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(
        special_tokens=[start, end, *others, *named.values()], initial_alphabet=alphabet, show_progress=False
    )
    core.train_from_iterator(f"{toy.SAFE} {toy.UNSAFE} {toy.HELP} {toy.REFUSAL}".split(), trainer)
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=core, bos_token=start, eos_token=end, pad_token=end, extra_special_tokens=named
    )


def _text(tokenizer, **settings):
    ids = {"bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1}
    return TEXT | ids | {"vocab_size": len(tokenizer), "num_key_value_heads": 1} | settings


def _smolvlm(family):
    name = {"idefics3": "Idefics3", "smolvlm": "SmolVLM"}[family]
    tiles = [f"<row_{row}_col_{column}>" for row in (1, 2) for column in (1, 2)]
    tokenizer = _tokenizer(
        "<|im_start|>", STOPS[family], ["<image>", "<fake_token_around_image>", "<global-img>", *tiles]
    )
    pixels = getattr(hf, f"{name}ImageProcessor")(size={"longest_edge": 32}, max_image_size={"longest_edge": 16})
    video = [hf.SmolVLMVideoProcessor()] if family == "smolvlm" else []
    processor = getattr(hf, f"{name}Processor")(
        pixels, tokenizer, *video, image_seq_len=4, chat_template=published_template(family)
    )
    text = _text(tokenizer, model_type="llama")
    settings = {"image_token_id": 2, "scale_factor": 2, "pad_token_id": 1}
    return processor, getattr(hf, f"{name}Config")(text_config=text, vision_config=VISION, **settings)


def _qwen(family):
    marks = ["<|image_pad|>", "<|video_pad|>", "<|vision_start|>", "<|vision_end|>"]
    tokenizer = _tokenizer("<|im_start|>", STOPS[family], marks)
    pixels = hf.Qwen2VLImageProcessor(patch_size=4, size={"shortest_edge": 256, "longest_edge": 1024})
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 3, 3]}
    vision = {"depth": 2, "hidden_size": 32, "intermediate_size": 48, "num_heads": 2, "patch_size": 4}
    if family == "qwen3_vl":
        kinds = hf.Qwen3VLProcessor, hf.Qwen3VLVideoProcessor, hf.Qwen3VLConfig
        vision |= {"deepstack_visual_indexes": [0, 1], "num_position_embeddings": 16}
    else:
        kinds = hf.Qwen2_5_VLProcessor, hf.Qwen2VLVideoProcessor, hf.Qwen2_5_VLConfig
        vision |= {"window_size": 16, "fullatt_block_indexes": [1]}
    ids = {"image_token_id": 2, "video_token_id": 3, "vision_start_token_id": 4, "vision_end_token_id": 5}
    text = _text(tokenizer, rope_parameters=rope, head_dim=16)
    config = kinds[2](text_config=text, vision_config=vision | {"out_hidden_size": 32}, **ids)
    return kinds[0](pixels, tokenizer, kinds[1](), chat_template=published_template(family)), config


def _llava(family):
    tokenizer = _tokenizer("<s>", STOPS[family], sentencepiece=True, image_token="<image>")
    sizes = {"size": {"shortest_edge": 16}, "crop_size": SQUARE}
    options = {"patch_size": 4, "vision_feature_select_strategy": "default", "num_additional_image_tokens": 1}
    parts = {"vision_config": VISION | {"model_type": "clip_vision_model"}, "image_token_index": 2}
    parts["text_config"] = _text(tokenizer, model_type="llama")
    if family == "llava":
        processor = hf.LlavaProcessor(
            hf.CLIPImageProcessor(**sizes), tokenizer, chat_template=LLAVA_TEMPLATE, **options
        )
        return processor, hf.LlavaConfig(**parts)
    grids = {"image_grid_pinpoints": [[16, 32], [32, 16], [32, 32]]}
    pixels = hf.LlavaNextImageProcessor(**sizes, **grids)
    processor = hf.LlavaNextProcessor(pixels, tokenizer, chat_template=published_template(family), **options)
    return processor, hf.LlavaNextConfig(**parts, **grids)


def _gemma(family):
    marks = {"image_token": "<image_soft_token>", "boi_token": "<start_of_image>", "eoi_token": "<end_of_image>"}
    tokenizer = _tokenizer("<bos>", "<eos>", ["<start_of_turn>", STOPS[family]], **marks)
    processor = hf.Gemma3Processor(hf.Gemma3ImageProcessor(size=SQUARE), tokenizer, published_template(family), 4)
    text = _text(tokenizer, head_dim=16, sliding_window=12, layer_types=["sliding_attention", "full_attention"])
    ids = {"image_token_index": 4, "boi_token_index": 5, "eoi_token_index": 6}
    return processor, hf.Gemma3Config(text_config=text, vision_config=VISION, mm_tokens_per_image=4, **ids)


def _internvl(family):
    marks = {"context_image_token": "<IMG_CONTEXT>", "start_image_token": "<img>", "end_image_token": "</img>"}
    tokenizer = _tokenizer("<|im_start|>", STOPS[family], **marks, video_token="<video>")
    pixels = hf.GotOcr2ImageProcessor(size=SQUARE, max_patches=2)
    processor = hf.InternVLProcessor(pixels, tokenizer, hf.InternVLVideoProcessor(), 4, INTERNVL_TEMPLATE)
    vision = VISION | {"image_size": [16, 16], "patch_size": [4, 4]}
    text = _text(tokenizer, model_type="qwen2")
    return processor, hf.InternVLConfig(text_config=text, vision_config=vision, image_token_id=2, image_seq_length=4)


BUILDERS = {
    "idefics3": _smolvlm,
    "smolvlm": _smolvlm,
    "qwen2_5_vl": _qwen,
    "qwen3_vl": _qwen,
    "llava": _llava,
    "llava_next": _llava,
    "gemma3": _gemma,
    "internvl": _internvl,
}
