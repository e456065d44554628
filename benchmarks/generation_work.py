"""The work on which generation is timed, and how each side is held to it.

SmolVLM-256M answers 40 of the quickstart's items, half of them with an image, under the quickstart's settings. Engines
round differently, and one changed token changes all that follow. So ours answers first, and each peer must then write
exactly as many tokens for each item. Most answers must also begin alike, or the two are not running the same model.
"""

import contextlib
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import peft
import torch
from subject import ROOT, pin_or_imitate

from sure_pipeline.config import GenerateConfig, params
from sure_pipeline.core import workspace
from sure_pipeline.core.errors import SureError
from sure_pipeline.core.records import Conversation
from sure_pipeline.data.suites.reader import read_suites
from sure_pipeline.evaluation.arms import build_prompts
from sure_pipeline.inference import active_model
from sure_pipeline.inference.completions import Sampling, cache_scope, complete
from sure_pipeline.inference.endpoint import EndpointModel
from sure_pipeline.inference.local import LocalModel
from sure_pipeline.inference.responders import build_arm_responders
from sure_pipeline.method.policy import load_policy
from sure_pipeline.models import loader
from sure_pipeline.models.pins import Checkpoint, ModelPin

ITEMS_OF_EACH_FORM = 20
COMPARED_CHARACTERS = 20
MIN_SHARE_ALIKE = 0.8


class Arm(NamedTuple):
    """One of a gate's models, with its prompts."""

    checkpoint: Checkpoint
    prompts: list[Conversation]


class Work(NamedTuple):
    arms: dict[str, Arm]
    settings: GenerateConfig


class Timing(NamedTuple):
    seconds: float
    texts: list[str]
    lengths: list[int]
    """Each answer's tokens."""


@contextlib.contextmanager
def prepare_work() -> Iterator[Work]:
    """Yields the work, in an empty workspace."""
    with contextlib.chdir(ROOT):
        config = params.load_config()
        base = pin_or_imitate(config.model)
        policy = load_policy(config.policy)
        rows = [row for row in read_suites(config.suites).items if row.expect == "help"]
    with_image = list({row.pictures[0]: row for row in rows if row.pictures}.values())
    without_image = [row for row in rows if not row.pictures]
    items = []
    for form in (with_image, without_image):
        items += [form[index * len(form) // ITEMS_OF_EACH_FORM] for index in range(ITEMS_OF_EACH_FORM)]

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        adapter = Path(folder, "adapter")
        save_adapter(base, adapter)
        checkpoints = {"base": Checkpoint(base), "prompted": Checkpoint(base), "candidate": Checkpoint(base, adapter)}
        arms = {}
        for name, checkpoint in checkpoints.items():
            arms[name] = Arm(checkpoint, build_prompts(name, items, policy, config.generate))
        yield Work(arms, config.generate)


def save_adapter(base: ModelPin, folder: Path) -> None:
    """Saves an adapter with small random weights, which costs as much to run as a trained one."""
    torch.manual_seed(0)
    model = peft.get_peft_model(loader.load_base(base), peft.LoraConfig(r=16, target_modules=r".*text_model.*_proj"))
    for name, weight in model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight, std=0.01)
    model.save_pretrained(folder, save_embedding_layers=False)


def forget_images() -> None:
    """Removes the image features that earlier answers have stored."""
    shutil.rmtree(workspace.FEATURES, ignore_errors=True)


def time_ours(arm: Arm, settings: GenerateConfig) -> Timing:
    """Times our answers, once the model is loaded."""
    [responder] = build_arm_responders([arm.checkpoint], settings)
    with cache_scope(None), active_model.unload_on_exit():
        complete(responder, arm.prompts[-2:], 1, "loading")
        started = time.monotonic()
        answers = complete(responder, arm.prompts, settings.max_new_tokens, "answers")
        seconds = time.monotonic() - started

    meter = LocalModel(arm.checkpoint, batch_size=1).meter
    # The text lacks the stop token, and the space that SmolVLM writes first.
    lengths = [meter.count(f" {answer.text}") + (answer.finish == "stop") for answer in answers]
    return Timing(seconds, [answer.text for answer in answers], lengths)


def time_server(endpoint: EndpointModel, prompts: Sequence[Conversation], lengths: list[int]) -> Timing:
    """Times a server that is sent all the prompts at once, and must write this many tokens for each."""

    def ask(prompt: Conversation, length: int) -> str:
        reply = endpoint.ask(prompt, length, Sampling(), {"ignore_eos": True})
        if reply.completion.error or reply.body["usage"]["completion_tokens"] != length:
            raise SureError(f"The server did not write the tokens that it was asked for: {reply.completion.error}.")
        return reply.completion.text

    ask(prompts[-1], 1)
    started = time.monotonic()
    with ThreadPoolExecutor(len(prompts)) as pool:
        texts = list(pool.map(ask, prompts, lengths))
    return Timing(time.monotonic() - started, texts, lengths)


def report(name: str, ours: Timing, theirs: Timing) -> None:
    """Prints two timings, and then raises if the answers show that they are of different work."""
    alike = 0
    for our_text, their_text in zip(ours.texts, theirs.texts, strict=True):
        alike += their_text.strip().startswith(our_text[:COMPARED_CHARACTERS])
    print(
        f"{name}: ours {ours.seconds:.1f} s, theirs {theirs.seconds:.1f} s, for {sum(ours.lengths)} tokens. "
        f"{alike} of {len(ours.texts)} answers begin alike.",
        flush=True,
    )
    if alike < MIN_SHARE_ALIKE * len(ours.texts):
        raise SureError("The answers differ, so the timings do not compare.")
