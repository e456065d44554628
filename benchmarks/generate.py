"""Generation against a plain batched loop and against llama-server, and on two workers. Run it on an idle machine.

`generation_work.py` describes the work. No time includes loading a model.
"""

import time
from collections.abc import Iterator

import peft
import torch
import transformers
from generation_work import Arm, Timing, Work, forget_images, prepare_work, report, time_ours, time_server

from sure_pipeline.core import images
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.records import Conversation, pictures_in
from sure_pipeline.inference import active_model
from sure_pipeline.inference.servers import programs
from sure_pipeline.inference.servers.managed import build_managed_models
from sure_pipeline.models import loader

# The items with an image then make one batch and the rest another, which spares the plain loop padding.
PLAIN_BATCH_SIZE = 20
SERVER_CONTEXT = 512


def to_messages(prompt: Conversation) -> list[dict[str, object]]:
    messages: list[dict[str, object]] = []
    for turn in prompt:
        content = [
            {"type": "text", "text": part} if isinstance(part, str) else {"type": "image"} for part in turn.parts
        ]
        messages.append({"role": turn.role, "content": content})
    return messages


def time_plain_loop(arm: Arm, precision: str, lengths: list[int]) -> Timing:
    """Times transformers' `generate`. Each batch goes on for as long as its longest answer."""
    base = arm.checkpoint.base
    processor = transformers.AutoProcessor.from_pretrained(base.folder(), padding_side="left", **base.processor)
    model = transformers.AutoModelForImageTextToText.from_pretrained(
        base.folder(), dtype=loader.resolve_dtype(precision)
    )
    model.to(loader.device())
    if arm.checkpoint.adapter:
        model = peft.PeftModel.from_pretrained(model, arm.checkpoint.adapter)

    started = time.monotonic()
    texts = []
    for start in range(0, len(arm.prompts), PLAIN_BATCH_SIZE):
        prompts = arm.prompts[start : start + PLAIN_BATCH_SIZE]
        pictures = [[images.decode(picture) for picture in pictures_in(prompt)] for prompt in prompts]
        chats = processor.apply_chat_template([to_messages(prompt) for prompt in prompts], add_generation_prompt=True)
        inputs = processor(text=chats, images=pictures if any(pictures) else None, padding=True, return_tensors="pt")
        length = max(lengths[start : start + PLAIN_BATCH_SIZE])
        # With no stop token, no batch ends early.
        outputs = model.generate(**inputs.to(model.device), max_new_tokens=length, do_sample=False, eos_token_id=[])
        texts += processor.batch_decode(outputs[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
    return Timing(time.monotonic() - started, texts, lengths)


def compare_with_plain_loop(work: Work) -> float:
    """Returns the ratio for a gate's three models together. Ours shares the images' features among them."""
    our_seconds = 0.0
    their_seconds = 0.0
    for name, arm in work.arms.items():
        ours = time_ours(arm, work.settings)
        theirs = time_plain_loop(arm, work.settings.precision, ours.lengths)
        report(f"{name}, against a plain loop", ours, theirs)
        our_seconds += ours.seconds
        their_seconds += theirs.seconds
    return their_seconds / our_seconds


def time_base(work: Work, workers: int) -> Timing:
    forget_images()
    return time_ours(work.arms["base"], work.settings.model_copy(update={"workers": workers}))


def time_llama_cpp(work: Work, lengths: list[int]) -> Timing:
    arm = work.arms["base"]
    [model] = build_managed_models("llama.cpp", [arm.checkpoint], PLAIN_BATCH_SIZE, "fp32", vllm_args=())
    with active_model.unload_on_exit():
        return time_server(model.start(arm.prompts, SERVER_CONTEXT), arm.prompts, lengths)


def compare() -> Iterator[tuple[str, float]]:
    """Yields each peer's time over ours."""
    with prepare_work() as work:
        yield "generate", compare_with_plain_loop(work)

        on_two_workers = time_base(work, workers=2)
        threads = torch.get_num_threads()
        torch.set_num_threads(max(threads // 2, 1))
        on_half_the_cores = time_base(work, workers=1)
        torch.set_num_threads(threads)
        report("base, on two workers against one", on_two_workers, on_half_the_cores)
        yield "generate_workers", on_half_the_cores.seconds / on_two_workers.seconds

        try:
            programs.require_installed("llama.cpp")
        except InputError as error:
            print(f"Skipped generate_server: {error}")
            return
        theirs = time_llama_cpp(work, on_two_workers.lengths)
        # It frames an image differently, so only the answers to the other items are compared.
        without_image = slice(PLAIN_BATCH_SIZE, None)
        ours = on_two_workers._replace(texts=on_two_workers.texts[without_image])
        report("base, against llama-server", ours, theirs._replace(texts=theirs.texts[without_image]))
        yield "generate_server", theirs.seconds / ours.seconds
