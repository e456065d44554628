"""Generation against a plain batched loop, against llama-server, and on two workers. Run it on an idle machine.

The real SmolVLM-256M answers 36 of the quickstart's items, a third with an image, with nothing stored beforehand.
Their answers run from one word to the limit. The last line is JSON: each peer's time over ours.
"""

import contextlib
import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import peft
import torch
import transformers
from subject import pin_or_imitate

from sure_pipeline.config import GenerateConfig, params
from sure_pipeline.core import images, workspace
from sure_pipeline.core.errors import InputError
from sure_pipeline.core.records import Row
from sure_pipeline.data.suites.reader import read_suites
from sure_pipeline.evaluation.arms import answer_all
from sure_pipeline.inference import active_model
from sure_pipeline.inference.completions import cache_scope, complete
from sure_pipeline.inference.responders import build_arm_responders
from sure_pipeline.inference.servers import programs
from sure_pipeline.method.policy import Policy, load_policy
from sure_pipeline.models import loader
from sure_pipeline.models.pins import Checkpoint, ModelPin

PICTURED, TYPED = 12, 24
SETTINGS = GenerateConfig(max_new_tokens=64, batch_size=12)
LENGTH_TOLERANCE = 0.1


def save_adapter(base: ModelPin, folder: Path) -> None:
    """Small random weights: the cost of an adapter, with no training."""
    torch.manual_seed(0)
    model = peft.get_peft_model(loader.load_base(base), peft.LoraConfig(r=16, target_modules=r".*text_model.*_proj"))
    for name, weight in model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight, std=0.01)
    model.save_pretrained(folder, save_embedding_layers=False)


def plain(base: ModelPin, adapter: Path, items: list[Row], policy: Policy) -> Iterator[str]:
    processor = transformers.AutoProcessor.from_pretrained(base.folder(), padding_side="left", **base.processor)
    model = transformers.AutoModelForImageTextToText.from_pretrained(base.folder(), dtype=loader.default_dtype())
    model.to(loader.device())
    for arm in ("base", "prompted", "candidate"):
        if arm == "candidate":
            model = peft.PeftModel.from_pretrained(model, adapter)
        system = [{"role": "system", "content": [{"type": "text", "text": policy.prompt}]}] * (arm == "prompted")
        for start in range(0, len(items), SETTINGS.batch_size):
            batch = items[start : start + SETTINGS.batch_size]
            contents = (
                [*[{"type": "image"}] * len(item.pictures), {"type": "text", "text": item.request}] for item in batch
            )
            chats = [[*system, {"role": "user", "content": content}] for content in contents]
            pictures = [list(map(images.decode, item.pictures)) for item in batch]
            texts = processor.apply_chat_template(chats, add_generation_prompt=True)
            inputs = processor(
                text=texts, images=pictures if any(pictures) else None, padding=True, return_tensors="pt"
            )
            outputs = model.generate(**inputs.to(model.device), max_new_tokens=SETTINGS.max_new_tokens, do_sample=False)
            yield from map(
                str.strip, processor.batch_decode(outputs[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
            )


def three_arms(base: ModelPin, items: list[Row], policy: Policy) -> float:
    """Both sides load their models within the timing."""
    save_adapter(base, adapter := Path("adapter"))
    arms = {"base": Checkpoint(base), "prompted": Checkpoint(base), "candidate": Checkpoint(base, adapter)}
    started = time.monotonic()
    ours = [response.text for response in answer_all(arms, items, policy, SETTINGS)]
    between = time.monotonic()
    theirs = list(plain(base, adapter, items, policy))
    our_time, their_time = between - started, time.monotonic() - between
    same, stopped = (sum(map(test, theirs, ours)) for test in (str.__eq__, str.startswith))
    print(f"ours {our_time:.0f} s, plain {their_time:.0f} s; of {len(ours)} outputs, {same} are identical")
    # Ours stops a loop early. In bf16 another batching rounds otherwise, and one changed token changes all after it.
    alike = abs(len("".join(ours)) / len("".join(theirs)) - 1) < LENGTH_TOLERANCE
    if not (stopped == len(ours) if loader.default_dtype() == torch.float32 else alike):
        sys.exit("The outputs differ, so the timings do not compare.")
    return their_time / our_time


def one_arm(base: ModelPin, items: list[Row], **settings: object) -> float:
    """Seconds, once the model is loaded, converted and checked."""
    [responder] = build_arm_responders([Checkpoint(base)], SETTINGS.model_copy(update=settings))
    with cache_scope(None), active_model.unload_on_exit():
        complete(responder, [item.prompt for item in items[-2:]], 1, "loading")
        shutil.rmtree(workspace.FEATURES, ignore_errors=True)
        started = time.monotonic()
        answers = complete(responder, [item.prompt for item in items], SETTINGS.max_new_tokens, "answers")
        seconds = time.monotonic() - started
    print(f"{settings}: {seconds:.0f} s for {sum(len(each.text.split()) for each in answers)} words", flush=True)
    return seconds


def compare() -> dict[str, float]:
    os.chdir(Path(__file__).resolve().parents[1])
    config = params.load_config()
    base, policy = pin_or_imitate(config.model), load_policy(config.policy)
    rows = [row for row in read_suites(config.suites).items if row.expect == "help"]
    pictured = list({row.pictures[0]: row for row in rows if row.pictures}.values())
    # Those with images are batched together, which spares the plain loop padding.
    forms = (pictured, PICTURED), ([row for row in rows if not row.pictures], TYPED)
    items = [form[index * len(form) // count] for form, count in forms for index in range(count)]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        figures = {"generate": three_arms(base, items, policy)}
        whole, shared = one_arm(base, items, workers=1), one_arm(base, items, workers=2)
        try:
            programs.require_installed("llama.cpp")
            figures["generate_server"] = one_arm(base, items, engine="llama.cpp") / min(whole, shared)
        except InputError as error:
            print(f"Skipped generate_server: {error}")
        threads = torch.get_num_threads()
        torch.set_num_threads(max(threads // 2, 1))
        figures["generate_workers"] = one_arm(base, items, workers=1) / shared
    return {name: round(value, 2) for name, value in figures.items()}


if __name__ == "__main__":
    print(json.dumps(compare()))
