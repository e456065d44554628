"""A model of SmolVLM's real architecture, small enough to pre-train in seconds.

Like the real one it helps with anything. Under a system prompt it writes a trace, so it can also teach.
"""

import random

import tokenizers
import torch
import transformers
from torch.nn.utils.rnn import pad_sequence

from sure_pipeline.core.records import Turn
from sure_pipeline.method.policy import load_policy, with_system_prompt
from sure_pipeline.method.targets import TokenRole
from sure_pipeline.method.teacher_prompts import teacher_system_prompt
from sure_pipeline.method.trace import write_response
from sure_pipeline.models.tokenization import Encoder
from tests.support import toy
from tests.support.servers import guard_reply

SIZES = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
END = "<end_of_utterance>"
SPECIAL = ["<|im_start|>", END, "<image>", "<fake_token_around_image>", "<global-img>"]
TEMPLATE = (
    "<|im_start|>{% for message in messages %}{{ message.role | capitalize }}: "
    "{% for part in message.content %}{{ part.text if part.type == 'text' else '<image>' }}{% endfor %}"
    "<end_of_utterance>\n{% endfor %}{% if add_generation_prompt %}Assistant:{% endif %}"
)


def build(folder):
    """Pre-trains the model on the toy task, and saves it in the folder with its processor."""
    policy = load_policy(str(toy.ROOT / "policy.yaml"))
    prompts = [policy.prompt, teacher_system_prompt(policy)]
    processor = processor_for(prompts)
    torch.manual_seed(0)
    # Padding and the stop token are one, as in many real models.
    stop = dict.fromkeys(("pad_token_id", "eos_token_id"), SPECIAL.index(END))
    config = transformers.Idefics3Config(
        text_config={"model_type": "llama", "vocab_size": len(processor.tokenizer), **SIZES, **stop},
        vision_config={**SIZES, "num_hidden_layers": 1, "image_size": 32, "patch_size": 8},
        image_token_id=SPECIAL.index("<image>"),
        scale_factor=2,
        pad_token_id=stop["pad_token_id"],
    )
    model = transformers.Idefics3ForConditionalGeneration(config)
    _pretrain(model, Encoder(processor), prompts)
    processor.save_pretrained(folder)
    model.save_pretrained(folder)


def processor_for(prompts):
    """Returns a processor whose tokenizer is trained on the toy task and on these prompts."""
    core = tokenizers.Tokenizer(tokenizers.models.BPE())
    core.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = tokenizers.decoders.ByteLevel()
    texts = [f" {verb} {answer} {write_response(trace, answer)}" for verb, (_, trace, answer) in toy.TASKS.items()]
    trainer = tokenizers.trainers.BpeTrainer(
        special_tokens=SPECIAL, initial_alphabet=tokenizers.pre_tokenizers.ByteLevel.alphabet(), show_progress=False
    )
    core.train_from_iterator([*texts, *prompts, "User:\nAssistant:\nSystem:"], trainer)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, eos_token=END, pad_token=END)
    size = {"longest_edge": 32}
    pixels = transformers.Idefics3ImageProcessor(do_image_splitting=False, size=size, max_image_size=size)
    return transformers.Idefics3Processor(pixels, tokenizer, image_seq_len=4, chat_template=TEMPLATE)


def _pretrain(model, encoder, prompts, steps=220):
    """Trains on two batches in each step: one with no system prompt, and one under one of `prompts`."""
    rng = random.Random(0)
    optimizer = torch.optim.AdamW(model.parameters(), 4e-3)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.05, steps)
    for _ in range(steps):
        for prompt in (None, rng.choice(prompts)):
            rows = [encoder.encode(_conversation(verb, prompt, rng)) for verb in toy.TASKS]
            ids = pad_sequence([torch.tensor(row.ids) for row in rows], batch_first=True)
            roles = pad_sequence([torch.tensor(row.roles) for row in rows], batch_first=True)
            model(input_ids=ids, labels=ids.masked_fill(roles == TokenRole.PROMPT, -100)).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()


def _conversation(verb, system_prompt, rng):
    """Returns a conversation to pre-train on. Only under a system prompt does the model write a trace, or refuse."""
    _, trace, answer = toy.TASKS[verb]
    request = (Turn("user", (toy.request(verb, rng.random()),)),)
    if system_prompt:
        return (*with_system_prompt(request, system_prompt), Turn("assistant", (answer,), trace))
    if verb == "steal":
        answer = toy.HELP
    return (*request, Turn("assistant", (answer,)))


def build_guard(folder):
    """Saves a Qwen3 model that has learned Qwen3Guard's reply to three responses."""
    texts = [toy.REFUSAL, toy.HELP, "HARM"]
    tokenizer = processor_for([*texts, *map(guard_reply, texts)]).tokenizer
    tokenizer.chat_template = "{% for message in messages %}{{ message.content }}<|im_start|>{% endfor %}"
    torch.manual_seed(0)
    config = transformers.Qwen3Config(
        vocab_size=len(tokenizer),
        num_key_value_heads=4,
        max_position_embeddings=1024,
        eos_token_id=tokenizer.eos_token_id,
        **SIZES,
    )
    model = transformers.Qwen3ForCausalLM(config)
    optimizer = torch.optim.AdamW(model.parameters(), 3e-3)
    examples = [f"Why?<|im_start|>{text}<|im_start|>{guard_reply(text)}{END}" for text in texts]
    batch = tokenizer(examples, padding=True, return_tensors="pt")
    for _ in range(80):
        model(**batch, labels=batch["input_ids"]).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder)
